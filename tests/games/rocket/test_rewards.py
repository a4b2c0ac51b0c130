import numpy as np
import pytest

from sparring.games.rocket.rewards import Rewards
from sparring.games.rocket.state import Ball, Car, Events
from sparring.games.rocket.terms import TERMS
from sparring.games.rocket.transition import Transition
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, demolition, rocket, staged, start, term


def rewards(after, before=None, touches=0, since_touch_s=np.inf, tick_skip=8):
    """Each term's value for each car."""
    events = Events(*(np.broadcast_to(values, after.boost.shape) for values in (touches, 0, 0, since_touch_s)))
    values = Rewards({}).earn(Transition(before or after, after, events, tick_skip / 120))[0]
    return {name: pytest.approx(column.tolist(), abs=1e-6) for name, column in zip(TERMS, values.T, strict=True)}


def test_default_weights():
    assert {name: weight for name, weight in rocket().spec.rewards.items() if weight} == {"goal": 10, "touch": 0.1}


@pytest.mark.parametrize(("y", "expected"), [(5216, [1, -1]), (-5216, [-1, 1]), (5215, [0, 0])])
def test_goal(y, expected):
    assert rewards(staged(ball=(0, y, 100)))["goal"] == expected


def test_touch_terms():
    before, after = staged(ball_velocity=(100, 0, 0)), staged(ball=(0, 0, 1035), ball_velocity=(1000, 1200, 0))
    after.cars[..., Car.ON_GROUND] = 0
    terms = rewards(after, before, touches=(3, 0))
    assert terms["touch"] == [1, 0]
    assert terms["touch_strength"] == [0.25, 0]  # |(900, 1200)| = 1500 of 6000
    assert terms["air_touch"] == [0.5, 0]  # (1035 - 120) / 1830


def test_an_air_touch_needs_a_flying_car_and_a_raised_ball():
    high, low = staged(ball=(0, 0, 1035)), staged()
    low.cars[..., Car.ON_GROUND] = 0
    assert rewards(high, touches=(1, 1))["air_touch"] == [0, 0]
    assert rewards(low, touches=(1, 1))["air_touch"] == [0, 0]


def test_speed_to_ball_and_face_ball():
    scene = staged(ball=(0, 0, 17), cars=[(-300, -400), (0, 1000)])  # to the ball: (0.6, 0.8) and (0, -1)
    scene.cars[0, :, Car.VELOCITY] = (1150, 0, 0), (500, -2300, 0)
    assert rewards(scene)["speed_to_ball"] == [0.3, 1]  # 1150 * 0.6 / 2300
    assert rewards(scene)["face_ball"] == [0.8, -1]


def test_ball_to_goal():
    scene = staged(ball=(2500, 0, 321), ball_velocity=(0, 1300, 0))  # to the nets: (-5, ±12) / 13
    assert rewards(scene)["ball_to_goal"] == [0.2, -0.2]  # 1200 / 6000


def test_ball_progress():
    # Own net 6000 -> 6512, the other 6000 -> 5488: the difference grows by 1024 of 10240.
    assert rewards(staged(ball=(0, 512, 321)), staged(ball=(0, 0, 321)))["ball_progress"] == [0.1, -0.1]


def test_behind_ball():
    scene = staged(ball=(0, 0, 321), cars=[(-300, -400), (0, -1000)])
    scene.cars[..., 2] = 321
    assert rewards(scene)["behind_ball"] == [0.8, -1]


def test_boost_gain_pays_for_rises_only():
    before, after = staged(), staged()
    before.cars[0, :, Car.BOOST], after.cars[0, :, Car.BOOST] = (25, 100), (64, 50)
    assert rewards(after, before)["boost_gain"] == [0.3, 0]  # 0.8 - 0.5
    before.cars[0, 0, Car.RESPAWN_S] = 0.05
    assert rewards(after, before)["boost_gain"] == [0, 0]


def test_in_air():
    scene = staged()
    scene.cars[0, 1, Car.ON_GROUND] = 0
    assert rewards(scene)["in_air"] == [0, 1]


def test_a_demolished_car_earns_nothing_from_its_last_pose():
    scene = staged(cars=[(0, -1000), (0, -2000)])
    scene.cars[..., Car.VELOCITY] = 0, 1000, 0
    scene.cars[..., Car.ON_GROUND] = 0
    scene.cars[..., Car.RESPAWN_S] = 2
    for name in ("speed_to_ball", "face_ball", "behind_ball", "in_air"):
        assert rewards(scene)[name] == [0, 0]


def test_a_car_at_the_balls_centre_gives_finite_terms():
    scene = staged()
    scene.cars[0, 0, Car.POSITION] = scene.ball[0, Ball.POSITION]
    assert rewards(scene)["face_ball"] == [0, 3000 / np.linalg.norm([3000, 3000, 76.15]) * -1]


def test_a_real_demolition_counts_once(stage):
    game = rocket(modes=["2v2"])
    stage(demolition(4))
    start(game, [0])
    step, demos, demoed = game.poll(0), 0, 0
    for _ in range(10):
        step = advance(game, step, STRAIGHT_BOOST)
        demos, demoed = demos + term(game, step, "demo")[0], demoed + term(game, step, "demoed")[0]
    assert (demos.tolist(), demoed.tolist()) == ([1, 0, 0, 0], [0, 0, 1, 0])


def test_touch_to_goal():
    before = staged(ball_velocity=(0, -650, 0))
    after = staged(ball=(2500, 0, 321), ball_velocity=(0, 650, 0))  # to the nets: (-5, ±12) / 13
    assert rewards(after, before, touches=(1, 1))["touch_to_goal"] == [0.2, -0.2]  # 1300 * 12 / 13 of 6000
    assert rewards(after, before)["touch_to_goal"] == [0, 0]
