"""The observations that the installed RLGym is no reference for, against values worked out by hand."""

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.games.rocket.observations import BUILDERS, by_name
from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.starts import basic
from sparring.games.rocket.state import Car, Scene
from tests.games.rocket.driving import advance, rocket, seen, staged, start

THROTTLE_AND_BOOST = [1, 0, 0, 0, 0, 0, 1, 0]


def duel():
    """Blue at the origin faces +y. Orange faces +x, has flipped, and has just taken pad 3."""
    scene = staged(ball=(230, 460, 115), ball_velocity=(0, -2300, 0), cars=[(0, 0), (-1150, 2300)])
    scene.ball_spin[0] = np.pi, 0, 0
    scene.position[..., 2] = 23
    scene.forward[0, 1], scene.velocity[0, 1], scene.spin[0, 1] = (1, 0, 0), (1150, 0, 0), (0, 0, 5.5)
    scene.boost[0], scene.cars[0, 1, Car.HAS_FLIPPED] = (100, 40), 1
    scene.controls[0, 1], scene.pads[0, 3] = THROTTLE_AND_BOOST, 9.5
    return scene


# As orange sees them in RLGym 1: position, forward, up, velocity, spin, boost, on ground, has flip, demolished.
ORANGE = [0.5, -1, 0.01, -1, 0, 0, 0, 0, 1, -0.5, 0, 0, 0, 0, 5.5 / np.pi, 0.4, 1, 0, 0]
BLUE = [0, 0, 0.01, 0, -1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0]
SHARED = [-0.1, -0.2, 0.05, 0, 1, 0, -1, 0, 0, *THROTTLE_AND_BOOST, *[1] * 30, 0, 1, 1, 1]


def test_rlgym_v1():
    assert BUILDERS["rlgym-v1"](duel(), 1)[0, 1] == pytest.approx(SHARED + ORANGE + BLUE)
    assert BUILDERS["rlgym-v1"](duel(), 2)[0, 1] == pytest.approx(SHARED + ORANGE + [0] * 19 + BLUE + [0] * 19)


def test_rlgym_v1_with_other_scales():
    game = rocket(observation="rlgym-v1", pos_coef=["1/230", "1 / 460", 0], ang_vel_coef="2/pi", boost_coef=100)
    built = game._interface.observe(duel())["state"][0, 1]
    assert built[:9] == pytest.approx([-1, -1, 0, 0, 1, 0, -2, 0, 0])
    assert built[51:70] == pytest.approx([5, -5, 0, *ORANGE[3:14], 11 / np.pi, 40, 1, 0, 0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"observation": "relative", "pos_coef": 1}, "not of relative"),
        ({"observation": "rlgym-v1", "pad_timer_coef": 1}, "not of rlgym-v1"),
        ({"pos_coef": [1, 2]}, "for x, y and z"),
        *(({"boost_coef": value}, "must be a number") for value in ("1/0", "nan", "1/2/3", True, [1, 2, 3], "0,01")),
    ],
)
def test_a_scale_that_cannot_be_honoured_is_refused(keys, message):
    with pytest.raises(SparringError, match=message):
        rocket(**keys)


def test_rlgym_v1_advanced():
    own = [-0.6, 0.8, 0.04, 0.5, 1, 0, *ORANGE]  # first the ball's position and velocity less the car's
    other = [-0.1, -0.2, 0.04, 0, 1, 0, *BLUE, -0.5, 1, 0, 0.5, 0, 0]  # last its own less orange's
    assert BUILDERS["rlgym-v1-advanced"](duel(), 1)[0, 1] == pytest.approx(SHARED + own + other, abs=1e-6)


def test_nexto():
    built = BUILDERS["nexto"](duel(), 3)
    query, entities = built["query"][0, 1], built["entities"][0, 1]
    own = [1, 1, 0, 0, 0, 0.5, -1, 0.01, -0.5, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 1, 0.4, 0, 1, 0]
    assert query == pytest.approx(own + THROTTLE_AND_BOOST)
    # Orange's nose, the world's +x, becomes +y; the world's +y becomes -x.
    assert entities[0] == pytest.approx(
        [0, 0, 1, 0, 0, 1, 0.5, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 1], abs=1e-6
    )
    assert entities[1, :14] == pytest.approx([1, 1, 0, 0, 0, 0, 0, 0, 0, 0.5, 0, 0, 1, 0], abs=1e-6)
    assert entities[2] == pytest.approx([0, 0, 0, 1, 0, 0.8, 0.6, 0.04, 1, *[0] * 9, np.pi / 5.5, *[0] * 5], abs=1e-6)
    pad = np.array([4096 + 2300, -3072 + 1150, 73 - 23]) / 2300
    assert entities[3 + 3] == pytest.approx([0, 0, 0, 0, 1, *pad, *[0] * 12, 1, 0, 0, 0], abs=1e-6)
    assert entities[3, 20:22] == pytest.approx([0.12, 1])
    assert entities.any(axis=1).tolist() == [True] * 37 + [False] * 4


def test_sorted_adds_the_previous_action_and_pads_and_puts_the_nearest_first():
    scene = staged(cars=[(3000, -4000), (0, 0), (3000, 600), (3000, -1700)])
    scene.controls[0, 0], scene.pads[0, 4] = THROTTLE_AND_BOOST, 5  # the big pad beside it is gone
    blue = BUILDERS["sorted"](scene, 3)[0, 0]
    np.testing.assert_array_equal(blue[:52], BUILDERS["relative"](scene, 3)[0, 0, :52])
    assert blue[52:62].tolist() == [1, 0, *THROTTLE_AND_BOOST]
    # Facing +y, its right is -x. The pads are at (1792, -4184, 70) and (3584, 0, 73).
    assert blue[62:68] * 2300 == pytest.approx([-184, 1208, 53, 4000, -584, 56])
    assert blue[68:74].tolist() == [0, 0.5, 0, 0, 0, 0]
    others = blue[74:].reshape(5, 20)
    assert others[:, 12] * 2300 == pytest.approx([5000, 0, 2300, 4600, 0])
    assert others[2, :6] == pytest.approx([1, 0, 0, 1, 0, 0])


def scenes(cars):
    rng = BatchedRng(np.arange(50))
    scene = basic.random(rng, cars)
    scene[np.arange(25)] = basic.kickoff(BatchedRng(np.arange(25)), cars)  # they are full of equal distances
    scene.controls[:] = rng.uniform(-1, 1, cars, 8)
    scene.pads[:] = np.maximum(rng.uniform(-4, 4, 34), 0)
    return scene


@pytest.mark.parametrize("name", ["sorted", "predictive", "entities"])
@pytest.mark.parametrize("order", [[1, 0, 3, 2], [2, 0, 1, 3, 5, 4]], ids=["2v2", "3v3"])
def test_the_order_of_cars_changes_nothing(name, order):
    scene = scenes(len(order))
    shuffled = Scene(scene.ball, scene.cars[:, order], scene.pads, scene.controls[:, order])
    for key, array in by_name(BUILDERS[name](shuffled, 3)).items():
        np.testing.assert_allclose(array, by_name(BUILDERS[name](scene, 3))[key][:, order], atol=1e-6)


@pytest.mark.parametrize("name", ["sorted", "predictive", "entities", "rlgym-v1", "rlgym-v1-advanced", "nexto"])
@pytest.mark.parametrize("cars", [2, 6])
def test_a_mirrored_scene_gives_the_other_side_the_same_observation(name, cars):
    scene, turn = scenes(cars), np.array([-1, -1, 1] * 5 + [1] * 13, np.float32)
    swapped = [np.roll(array, cars // 2, axis=1) for array in (scene.cars * turn, scene.controls)]
    mirrored = Scene(scene.ball * turn[:9], swapped[0], scene.pads[:, ::-1], swapped[1])
    for key, array in by_name(BUILDERS[name](mirrored, 3)).items():
        ours, theirs = by_name(BUILDERS[name](scene, 3))[key], np.roll(array, cars // 2, axis=1)
        if key == "entities":  # a set
            ours, theirs = np.sort(ours, axis=2), np.sort(theirs, axis=2)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_entities_mark_mates_and_opponents_and_leave_the_rest_empty():
    marks = [BUILDERS["entities"](scenes(cars), 3)["cars"][0, -1, :, -1].tolist() for cars in (1, 2, 4)]
    assert marks == [[0] * 5, [-1, 0, 0, 0, 0], [1, -1, -1, 0, 0]]


def test_the_previous_action_is_the_latest_choice_and_nothing_at_a_start():
    game = rocket(observation="sorted", action_delay=8)
    for _ in range(2):
        start(game, [0])
        step = game.poll(0)
        assert not seen(step)[..., 54:62].any()
        assert seen(advance(game, step, [18, 0]))[0, :, 54:62].tolist() == [
            THROTTLE_AND_BOOST,
            [-1, -1, 0, -1, 0, 0, 0, 0],
        ]
