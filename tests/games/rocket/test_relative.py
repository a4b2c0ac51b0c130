import numpy as np
import pytest

from sparring.games.rocket.observations.relative import observation_size, observe
from sparring.games.rocket.state import Car, Scene
from tests.games.rocket.driving import staged


def test_vectors_are_in_the_cars_own_frame():
    # Blue faces +y, so its right is -x. The ball is 400 ahead and 300 to the right; orange is 2300 behind.
    scene = staged(ball=(-300, 400, 17), ball_velocity=(0, 230, 0), cars=((0, 0), (0, -2300)))
    scene.cars[0, 0, Car.VELOCITY] = 0, 1150, 0
    blue = observe(scene, 1)[0, 0]
    assert blue[15:18] == pytest.approx([0.5, 0, 0])  # its own velocity
    assert blue[21:24] == pytest.approx([0.8, 0.6, 0])  # the way to the ball
    assert blue[27:30] == pytest.approx([0.1, 0, 0])  # the ball's velocity
    assert blue[39:41] == pytest.approx([500 / 2300, 300 / 800])  # distance and nearness
    assert blue[43] == pytest.approx(0.8 * (0.5 - 0.1))  # closing speed
    assert blue[52:55] == pytest.approx([-1, 0, 0])  # where orange is


@pytest.mark.parametrize("cars", [2, 4, 6])
def test_a_mirrored_scene_gives_the_other_side_the_same_observation(cars):
    rng = np.random.default_rng(0)
    scene = Scene(
        *(rng.normal(size=shape).astype(np.float32) for shape in [(5, 9), (5, cars, 28), (5, 34), (5, cars, 8)])
    )
    turn = np.array([-1, -1, 1] * 5 + [1] * 13, np.float32)
    mirrored = Scene(scene.ball * turn[:9], np.roll(scene.cars * turn, cars // 2, axis=1), scene.pads, scene.controls)
    np.testing.assert_allclose(np.roll(observe(mirrored, 3), cars // 2, axis=1), observe(scene, 3), atol=1e-6)


def test_an_opponent_keeps_its_place_whatever_the_teams_size():
    padded, plain = observe(staged(), 3)[0, 0], observe(staged(), 1)[0, 0]
    assert (len(plain), len(padded)) == (64, 112) == (observation_size(1), observation_size(3))
    others = padded[52:].reshape(5, 12)  # two mates, then three opponents
    assert others.any(axis=1).tolist() == [False, False, True, False, False]
    assert others[2].tolist() == plain[52:].tolist()
