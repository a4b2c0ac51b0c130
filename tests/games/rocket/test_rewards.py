import numpy as np
import pytest

from sparring.games.rocket.rewards import TERMS, Rewards, sharing_matrix
from sparring.games.rocket.state import Ball, Car, Events, Transition
from tests.games.rocket.driving import (
    STRAIGHT_BOOST,
    advance,
    begun,
    demolition,
    play_out,
    rocket,
    seen,
    staged,
    start,
    term,
)


def rewards(after, before=None, touches=0, since_touch_s=np.inf, tick_skip=8):
    """Each term's value for each car."""
    events = Events(*(np.broadcast_to(values, after.boost.shape) for values in (touches, 0, 0, since_touch_s)))
    values = Rewards({}, 1).compute(Transition(before or after, after, events, tick_skip / 120), np.arange(1))[0]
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


def test_only_a_touch_of_the_ball_on_its_spot_wins_the_kickoff():
    moved = staged(ball=(0, 40, 93.15))
    assert rewards(moved, staged(), touches=(0, 2))["kickoff_touch"] == [0, 1]
    assert rewards(moved, moved, touches=(0, 2))["kickoff_touch"] == [0, 0]


def test_an_own_term_replaces_a_built_in_one_of_its_name(stage):
    scene = staged()
    scene.velocity[..., 1] = 1000
    game, step = begun(stage, scene, terms={"speed": "examples.rocket_reward:dribble"})
    assert term(game, advance(game, step), "speed").tolist() == [[0, 0]]


def test_goal_side():
    scene = staged(ball=(0, 0, 321), cars=[(-300, -400), (0, -1000)])  # orange is between the ball and blue's net
    scene.cars[..., 2] = 321
    assert rewards(scene)["goal_side"] == [0.8, -1]
    scene.ball[0, :2], scene.position[0, :, :2] = (2500, 0), [(1250, -3000), (1250, 3000)]
    assert rewards(scene)["goal_side"] == [1, 1]


def test_speed_and_boost_kept_are_not_paid_to_a_demolished_car():
    scene = staged()
    scene.velocity[:], scene.boost[:], scene.cars[0, 1, Car.RESPAWN_S] = (690, 920, 0), 49, 1
    assert rewards(scene)["speed"] == [0.5, 0]
    assert rewards(scene)["boost_kept"] == [0.7, 0]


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


FOUR = [(-3000, -3000), (-2000, -3000), (2000, 3000), (3000, 3000)]
NEVER = np.inf


@pytest.mark.parametrize(
    ("since_touch_s", "goal_speed", "team_goal_speed", "concede", "own_goal"),
    [
        ((3, 2, 1, NEVER), [0, 0.8, 0, 0], [0.8, 0.8, 0, 0], [0, 0, 1, 1], [0] * 4),  # 2300 / 2875
        ((8, NEVER, NEVER, NEVER), [0.8, 0, 0, 0], [0.8, 0.8, 0, 0], [0, 0, 1, 1], [0] * 4),
        ((9, NEVER, 1, NEVER), [0] * 4, [0] * 4, [0, 0, 1, 1], [0, 0, 1, 1]),
        ((9, NEVER, 8.1, NEVER), [0] * 4, [0] * 4, [0] * 4, [0] * 4),
    ],
    ids=["deflected", "just in time", "own goal", "nobody's"],
)
def test_a_goal_is_credited_by_the_touches_of_the_last_8_s(
    since_touch_s, goal_speed, team_goal_speed, concede, own_goal
):
    before = staged(ball=(0, 5100, 100), ball_velocity=(1380, 1840, 0), cars=FOUR)
    terms = rewards(staged(ball=(0, 5220, 100), cars=FOUR), before, since_touch_s=since_touch_s)
    names = ("goal_speed", "team_goal_speed", "concede", "own_goal")
    assert [terms[name] for name in names] == [goal_speed, team_goal_speed, concede, own_goal]
    assert [rewards(before, since_touch_s=since_touch_s)[name] for name in names] == [[0] * 4] * 4


def test_a_real_shot_pays_its_scorer(stage):
    game = rocket(modes=["2v2"])
    scene = staged(ball=(0, -4000, 93.15), cars=[*FOUR[:3], (0, -3500)])
    scene.forward[0, 3], scene.velocity[0, 3] = (0, -1, 0), (0, -1500, 0)
    stage(scene)
    start(game, [0])
    *_, before, last = play_out(game)
    speed = np.linalg.norm(seen(before)[0, 0, 3:6]) * 2300
    assert term(game, last, "goal_speed")[0] == pytest.approx([0, 0, 0, speed / 2875])
    assert term(game, last, "concede")[0].tolist() == [1, 1, 0, 0]


def test_played_ball_to_goal_waits_for_a_touch_and_goes_by_time():
    scene = staged(ball=(2500, 0, 321), ball_velocity=(0, 1300, 0))  # as for ball_to_goal: 0.2 in 8 ticks
    assert rewards(scene)["played_ball_to_goal"] == [0, 0]
    assert rewards(scene, since_touch_s=(NEVER, 20), tick_skip=4)["played_ball_to_goal"] == [0.1, -0.1]


def test_speed_to_opponent():
    scene = staged(cars=[(0, 0), (100, 0), (300, 400), (100, -1000)])
    scene.velocity[0] = (1150, 0, 0), (0, 0, 0), (0, 0, 0), (0, 2300, 0)
    assert rewards(scene)["speed_to_opponent"] == [0.3, 0, 0, 5]  # 1150 * 0.6 / 2300; 2300 / 2300 * 5
    scene.velocity[0, 0] = -1150, 0, 0
    assert rewards(scene)["speed_to_opponent"] == [-0.003, 0, 0, 5]
    scene.cars[0, 2:, Car.RESPAWN_S] = 1
    assert rewards(scene)["speed_to_opponent"] == [0] * 4


def test_boost_terms():
    before, after = staged(cars=FOUR), staged(cars=FOUR)
    before.boost[0], after.boost[0] = (25, 25, 100, 100), (64, 64, 49, 33)
    after.position[0, 1, 2] = 183  # over two radii of the ball
    before.cars[0, 3, Car.RESPAWN_S] = 0.05
    terms = rewards(after, before)
    assert terms["boost_pickup"] == [0.39, 0, 0, 0]
    assert terms["boost_spend"] == [0, 0, 0.51, 0]
    assert terms["boost_change"] == [0.3, 0.3, -0.3, 0]  # 0.8 - 0.5; 0.7 - 1


@pytest.mark.parametrize(
    ("tilt", "had_flip", "touches", "expected"), [(44, 0, 1, 1), (46, 0, 1, 0), (0, 1, 1, 0), (0, 0, 0, 0)]
)
def test_flip_reset(tilt, had_flip, touches, expected):
    before, after = staged(), staged(ball=(0, 0, 1000))
    before.cars[0, 0, Car.HAS_FLIPPED] = not had_flip
    after.position[0, 0] = 0, 0, 890  # upside down under the ball
    after.up[0, 0] = np.sin(np.radians(tilt)), 0, -np.cos(np.radians(tilt))
    assert rewards(after, before, touches=(touches, 0))["flip_reset"] == [expected, 0]


@pytest.mark.parametrize(
    ("team_spirit", "zero_sum", "expected"),
    [
        (0.5, 0, [3, 1, 1.5, 0.5]),  # the teams' means are 2 and 1
        (0, 1, [1.5, -0.5, 0, -1]),  # 0.5 * 4 - 0.5 * 1, ...
        (1, 1, [0.5, 0.5, -0.5, -0.5]),
        (0, 0.25, [3, -0.2, 1.2, -0.4]),  # (4 - 0.25 * 1) / 1.25, ...
    ],
)
def test_team_spirit_and_zero_sum(team_spirit, zero_sum, expected):
    matrix = sharing_matrix(4, team_spirit, zero_sum)
    assert matrix @ (4, 0, 2, 0) == pytest.approx(expected)
    assert matrix @ (1, 1, -1, -1) == pytest.approx([1, 1, -1, -1])
    assert sharing_matrix(1, team_spirit, zero_sum).tolist() == [[1]]


@pytest.mark.parametrize("team_spirit", [0, 0.3])
def test_fully_zero_sum_terms_add_up_to_0_in_play(team_spirit):
    starts = {"kickoff": 0, "near_ball": 1, "goalie": 1}
    game = rocket(12, modes=["1v1", "2v2", "3v3"], starts=starts, zero_sum=1, team_spirit=team_spirit)
    start(game, range(12), mode=np.arange(12) % 3, bots=0)
    step, paid = game.poll(0), 0
    for _ in range(60):
        step = advance(game, step)
        np.testing.assert_allclose(step.rewards.sum(axis=1), 0, atol=1e-5)
        paid = paid + np.abs(step.rewards).sum(axis=(0, 1))
    assert np.count_nonzero(paid) >= 15


def test_only_needed_terms_are_worked_out():
    steps = []
    for needed in (list(TERMS), ["face_ball"]):
        game = rocket()
        game.read_weights(np.isin(list(TERMS), needed))
        start(game, [0])
        steps.append(advance(game, game.poll(0), STRAIGHT_BOOST).rewards[0])
    assert steps[0].any(axis=0).sum() > 1
    np.testing.assert_array_equal(steps[1], steps[0] * (np.array(list(TERMS)) == "face_ball"))
