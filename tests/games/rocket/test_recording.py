import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.games.registry import without_local_keys
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, play_out, rocket, seen, staged, start


def recording(folder, slots=1, **record):
    return rocket(slots, time_limit_s=0.2, match_s=0.2, record={"folder": str(folder), **record})


def play_all(game, count, **setups):
    start(game, range(count), **setups)
    step = game.poll(0)
    while len(step.matches):
        step = advance(game, step)


def test_a_saved_match_has_every_state_and_needs_no_pickle(tmp_path, stage):
    game = rocket(record={"folder": str(tmp_path / "new")})
    stage(staged(ball=(0, 4000, 93.15), cars=[(0, 3000), (3000, 0)]))
    start(game, [7], rated=True)
    steps = play_out(game, STRAIGHT_BOOST)
    (file,) = (tmp_path / "new").iterdir()
    with np.load(file, allow_pickle=False) as saved:
        match = dict(saved)
    notes = [match[name].item() for name in ("format", "mode", "seed", "rated", "goal", "tick_skip", "action_delay")]
    assert notes == [1, "1v1", 7, True, 1, 8, 1]
    assert match["tick"].tolist() == list(range(0, 8 * len(steps), 8))
    blue = np.array([seen(step)[0, 0] for step in steps])
    np.testing.assert_allclose(match["ball_position"], blue[:, :3] * 2300, atol=0.01)
    np.testing.assert_allclose(match["velocity"][:, 0], blue[:, 61:64] * 2300, atol=0.01)
    np.testing.assert_allclose(match["pads"], blue[:, 9:43] * 10, atol=1e-5)
    assert match["controls"][:2, 1].tolist() == [[0] * 8, [1, 0, 0, 0, 0, 0, 1, 0]]
    assert match["touched"].any(axis=0).tolist() == [True, False]
    assert match["since_jump_s"].shape == (len(steps), 2)


@pytest.mark.parametrize(
    ("record", "least", "most"),
    [
        ({}, 10, 10),
        ({"matches": "training"}, 30, 30),
        ({"matches": "all", "share": 0.5}, 12, 28),
        ({"matches": "all", "goals_only": True}, 0, 0),
    ],
    ids=str,
)
def test_matches_are_chosen(tmp_path, record, least, most):
    play_all(recording(tmp_path, 40, **record), 40, rated=np.arange(40) < 10)
    assert least <= len(list(tmp_path.iterdir())) <= most


def test_saving_stops_at_the_limit_says_so_and_deletes_nothing(tmp_path, caplog):
    (tmp_path / "states-mine.npz").write_bytes(b"x" * 100_000)
    (earlier := tmp_path / "states-20200101-000000-000000-1v1-00000000.npz").write_bytes(b"x" * 20_000)
    game = recording(tmp_path, most_mb=0.05)
    for seed in range(20):
        start(game, [seed], rated=True)
        play_out(game)
    first, *saved = sorted(tmp_path.glob("states-2*"))
    sizes = [file.stat().st_size for file in saved]
    assert first == earlier and 30_000 - 1.1 * max(sizes) < sum(sizes) <= 30_000  # 50,000 less the earlier one
    assert [np.load(file)["seed"] for file in saved] == list(range(len(saved)))
    assert (tmp_path / "states-mine.npz").exists()
    assert caplog.text.count("has reached game.record.most_mb (0.05)") == 1


def test_a_long_match_keeps_its_end_and_an_aborted_one_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("sparring.games.rocket.recording.MOST_STATES", 2)
    game = recording(tmp_path, 2)
    start(game, [0, 1], rated=True)
    game.abort(np.array([1]))
    play_out(game)
    assert [np.load(file)["tick"].tolist() for file in tmp_path.iterdir()] == [[16, 24]]


def test_the_folder_is_a_local_key_and_a_bad_one_is_named(tmp_path):
    assert without_local_keys({"name": "rocket", "record": {"folder": "x"}}) == {"name": "rocket"}
    (tmp_path / "file").touch()
    with pytest.raises(SparringError, match=r"game\.record\.folder: cannot make"):
        play_all(recording(tmp_path / "file" / "states"), 1, rated=True)
