import io
import pickle

import numpy as np
import pytest
import RocketSim
from hypothesis import given
from hypothesis import strategies as st

from sparring.core.errors import SparringError
from sparring.games.rocket.settings import GameSettings
from sparring.games.rocket.starts.mix import StartMix
from sparring.games.rocket.state import angles_of, axes_of
from tests.games.rocket.driving import rocket, start

BALL = [100, 200, 300, 10, 20, 30, 1, 2, 3]
FLYING = [-1000, -2000, 500, 0.3, 1.1, -2.0, 400, 500, 600, 0.1, 0.2, 0.3, 0.25]
PARKED = [1000, 2000, 17, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]
DUEL = np.array([BALL + FLYING + PARKED], np.float64)


def table(*files):
    return {"replays": {"mine": [str(file) for file in files]}, "starts": {"kickoff": 0, "mine": 1}}


def draw(*files, cars=2, count=1, **more):
    return StartMix(GameSettings(**table(*files), **more)).draw(np.arange(count), np.zeros(count, bool), cars)


@pytest.fixture
def save(tmp_path):
    def write(array, name="states.npy"):
        np.save(tmp_path / name, array)
        return tmp_path / name

    return write


def with_ball_x(*xs):
    rows = DUEL.repeat(len(xs), axis=0)
    rows[:, 0] = xs
    return rows


@pytest.mark.parametrize("form", [np.asarray, np.float32, np.asfortranarray, lambda array: array.astype(">f8")])
def test_a_row_becomes_the_engines_state(save, form):
    game = rocket(**table(save(form(DUEL.repeat(3, axis=0)))))
    start(game, [0])
    scene, matrix = game._arenas[0].scene, RocketSim.Angle(pitch=0.3, yaw=1.1, roll=-2.0).as_rot_mat()
    assert scene.ball[0] == pytest.approx(BALL)
    expected = [*FLYING[:3], *matrix.forward.as_numpy(), *matrix.up.as_numpy(), *FLYING[6:12], 25]
    assert scene.cars[0, 0, :16] == pytest.approx(expected, abs=1e-4)
    assert scene.on_ground[0].tolist() == [0, 1]


def test_every_state_of_every_file_is_as_likely(save):
    scene = draw(save(with_ball_x(1), "a.npy"), save(with_ball_x(2, 3, 4), "b.npy"), count=2000)
    assert np.bincount(scene.ball[:, 0].astype(int))[1:] == pytest.approx([500] * 4, abs=70)


def test_illegal_states_are_skipped_with_a_warning(save, caplog):
    assert set(draw(save(with_ball_x(1, np.nan, 2, 9000, 3)), count=200).ball[:, 0]) == {1, 2, 3}
    assert "40.0% of the states are skipped" in caplog.text


def test_a_mode_with_no_array_gets_random_starts(save, caplog):
    assert len(set(draw(save(DUEL), cars=4, count=20, modes=["1v1", "2v2"]).ball[:, 0])) == 20
    assert "no array for 2v2" in caplog.text
    assert len(set(draw(count=20).ball[:, 0])) == 20


def test_rated_matches_need_no_files():
    game = rocket(**table("gone.npy"))
    start(game, [0], rated=True)
    with pytest.raises(SparringError, match=r"game\.replays\.mine: gone\.npy cannot be read"):
        start(game, [0])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (DUEL[:, :-1], "35 for 1v1"),
        (DUEL[0], r"shape \[35\]"),
        (DUEL[:0], r"shape \[0, 35\]"),
        (DUEL.astype(str), "a row of numbers"),
        (DUEL * ([1] * 34 + [100]), "100% of the states a car's boost"),
    ],
)
def test_a_wrong_array_is_named(save, array, message):
    with pytest.raises(SparringError, match=message):
        draw(save(array))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(save, tmp_path):
    trap, pickled = Trap(tmp_path / "sprung"), tmp_path / "pickled.npy"
    pickled.write_bytes(pickle.dumps(trap))
    for file in (pickled, save(np.array([[trap]], object))):
        with pytest.raises(SparringError, match=r"not a whole \.npy"):
            draw(file)
    assert not trap.path.exists()


@given(place=st.integers(0, 400), byte=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_file_gives_a_start_or_a_message(tmp_path_factory, place, byte, cut):
    buffer = io.BytesIO()
    np.save(buffer, DUEL)
    data, file = buffer.getvalue(), tmp_path_factory.getbasetemp() / f"damaged-{place}-{byte}-{cut}.npy"
    file.write_bytes(data[:place] + (b"" if cut else bytes([byte]) + data[place + 1 :]))
    try:
        assert np.isfinite(draw(file).cars).all()
    except SparringError as error:
        assert "game.replays.mine" in str(error)


@given(st.lists(st.floats(-3.14, 3.14) | st.sampled_from([0, np.pi / 2, -np.pi / 2]), min_size=3, max_size=3))
def test_angles_give_back_the_same_axes_even_straight_up_a_wall(angles):
    axes = axes_of(np.array(angles))
    np.testing.assert_allclose(axes_of(angles_of(*axes)), axes, atol=1e-6)


def frame_of(ball_x, *cars):
    """A row of rlgym-tools 2, with room for four players. Each car is its team, its x and its respawn timer."""
    state = [0] * 5 + [ball_x, *BALL[1:], *np.eye(3).ravel()] + [0] * 34
    for number, (team, x, respawn_s) in enumerate(cars):
        rotation = [0, -1, 0, 1, 0, 0, 0, 0, 1]  # by rows; its columns are forward, right and up
        state += [number, team, 0, 0, -1, respawn_s, *[0] * 5, 40, *[0] * 16, x, 2000, 17, 5, 6, 0, 0, 0, 1, *rotation]
    row = [0] * 9 + [len(cars)] + [0] * 10 * len(cars) + state
    return row + [0] * (67 + 56 * 4 - len(row))


FRAMES = np.float32(
    [
        frame_of(1, (1, 500, 0), (0, -500, 0)),
        frame_of(2, (0, -500, 0), (1, 500, 0)),
        frame_of(3, (0, -500, 2), (1, 500, 0)),  # one is demolished
        frame_of(4, (0, -500, 0), (0, 500, 0)),  # both are blue
        frame_of(5, (0, -500, 0), (1, 500, 0), (0, -1000, 0), (1, 1000, 0)),
    ]
)


def test_the_npz_of_rlgym_tools_2_is_read_as_it_is(tmp_path):
    np.savez_compressed(tmp_path / "frames.npz", replay_frames=FRAMES)
    duels, doubles = (draw(tmp_path / "frames.npz", cars=cars, count=50, modes=["1v1", "2v2"]) for cars in (2, 4))
    assert (set(duels.ball[:, 0]), set(doubles.ball[:, 0])) == ({1, 2}, {5})
    assert doubles.position[0, :, 0].tolist() == [-500, -1000, 500, 1000]
    expected = [-500, 2000, 17, 0, 1, 0, 0, 0, 1, 5, 6, 0, 0, 0, 1, 40]
    np.testing.assert_allclose(duels.cars[:, 0, :16], [expected] * 50, atol=1e-5)


def test_its_probabilities_weigh_the_states(tmp_path):
    np.savez(tmp_path / "frames.npz", replay_frames=FRAMES, probabilities=[0.1, 0.3, 0.3, 0.3, 0])
    assert np.bincount(draw(tmp_path / "frames.npz", count=2000).ball[:, 0].astype(int)) == pytest.approx(
        [0, 500, 1500], abs=70
    )
    np.savez(tmp_path / "frames.npz", replay_frames=FRAMES, probabilities=[1, -1, 0, 0, 1])
    with pytest.raises(SparringError, match="none below 0"):
        draw(tmp_path / "frames.npz")
