"""`sparring tool rocket starts`. No replay is in the repository, so `benchmarks.rocket_replays` checks a real one."""

import numpy as np
import pytest

from tests.games.rocket.test_replays import draw

subtr_actor = pytest.importorskip("subtr_actor")
FACING_Y = [0, 1, 0, 0, 0, 1]


def sample(x, *, hit=1, ball_speed=100, orange_x=None, behind=50):
    """In the parser's units: spins in hundredths of a radian a second, and boost up to 255."""
    ball = [x, 0, 200, *FACING_Y, ball_speed, 0, 0, 0, 0, 600, hit, x + behind, 0, 200, 0, 0, 0, 1]
    places = (x, -999, 17), (orange_x or x, 999, 17)
    blue, orange = ([*place, *FACING_Y, 0, 900, 0, 0, 0, 150, 51, *place, 0, 0, 0, 1] for place in places)
    return [*ball, *blue, *orange]


@pytest.fixture
def parsed(monkeypatch):
    def parse(path, *features, fps):
        columns = subtr_actor.get_column_headers(*features)
        assert len(columns["global_headers"]) + 2 * len(columns["player_headers"]) == len(samples[0])
        if "broken" in path:
            return real(path)
        field = "HoopsStadium_P" if "hoops" in path else "Park_P"
        replay = {"team_zero": [{}], "team_one": [{}] * (1 + ("uneven" in path)), "all_headers": [["MapName", field]]}
        return {"replay_meta": replay}, np.float32(samples)

    # A second of each: a kickoff, play, a demolished car, play, a goal, and a ball outside the field.
    seconds = [{"hit": 0}, {}, {"orange_x": 7}, {}, {"ball_speed": 0}]
    samples = [sample(x, behind=abs(x % 30 - 12), **seconds[x // 30]) for x in range(150)] + [sample(9999)] * 30
    real = subtr_actor.get_ndarray_with_info_from_replay_filepath
    monkeypatch.setattr(subtr_actor, "get_ndarray_with_info_from_replay_filepath", parse)


def test_moments_of_live_play_become_starts_and_other_replays_are_skipped_by_name(parsed, tmp_path, cli):
    for name in ("a.replay", "B.REPLAY", "broken.replay", "hoops.replay", "uneven.replay", "notes.txt"):
        (tmp_path / name).write_bytes(b"no replay")
    result = cli("tool", "rocket", "starts", tmp_path, "--out", tmp_path / "starts.npz", "--json")
    assert (result["replays"], result["states"]) == (2, {"1v1": 4})
    for reason, words in zip(
        result["skipped"], ["broken.replay is cut off", "not a standard field", "1v2"], strict=True
    ):
        assert words in reason
    scene = draw(tmp_path / "starts.npz", count=20)
    assert set(scene.ball[:, 0]) == {42, 102}
    np.testing.assert_allclose(scene.ball[0, 1:], [0, 200, 100, 0, 0, 0, 0, 6], atol=1e-5)
    np.testing.assert_allclose(scene.cars[0, 1, 1:16], [999, 17, *FACING_Y, 0, 900, 0, 0, 0, 1.5, 20], atol=1e-5)
    assert "--force" in cli("tool", "rocket", "starts", tmp_path, "--out", tmp_path / "starts.npz", code=2)


def test_nothing_is_written_if_no_replay_can_be_read(tmp_path, cli):
    out = "--out", tmp_path / "starts.npz"
    assert "no .replay file" in cli("tool", "rocket", "starts", tmp_path, *out, code=2)
    assert "cannot be read" in cli("tool", "rocket", "starts", tmp_path / "gone.replay", *out, code=2)
    assert "--every" in cli("tool", "rocket", "starts", tmp_path, "--every=0", *out, code=2)
    assert not any(tmp_path.iterdir())
