import numpy as np
import pytest

from sparring.core.game import NO_BOT
from sparring.games.rocket.state import Events, Transition
from sparring.games.rocket.stats import PooledStats
from tests.games.rocket.driving import STRAIGHT_BOOST, advance, demolition, play_out, rocket, staged, start

BOTH, BLUE = np.array([[True, True]]), np.array([[True, False]])


def reported(stats):
    step = rocket().poll(0)
    step = type(step)(**vars(step) | {"matches": np.arange(2), "stats": {}})
    stats.report(step, 1)
    assert all(np.isnan(figures[0]) for figures in step.stats.values())
    return {name: (pytest.approx(figures[1]), step.stat_weights[name][1]) for name, figures in step.stats.items()}


def transition(scene, touches=(0, 0), demos=(0, 0)):
    return Transition(scene, scene, Events(np.array([touches]), np.array([demos]), np.zeros((1, 2)), None), 1 / 15)


def test_statistics_are_means_over_car_steps_steps_and_touches():
    low = staged(ball=(0, 0, 17), ball_velocity=(300, 400, 0), cars=[(0, -100), (0, -300)])
    low.velocity[0], low.boost[0] = [(600, 800, 0), (0, 0, 0)], (30, 60)
    high = staged(ball=(0, 0, 517), cars=[(0, 0), (0, 900)])
    high.on_ground[:], high.boost[:] = 0, 200
    stats = PooledStats(1 / 15, {}, 1)
    stats.add_step(transition(low, touches=(2, 0), demos=(1, 0)), np.arange(1), BOTH)
    stats.add_step(transition(high, touches=(1, 1), demos=(0, 1)), np.arange(1), BLUE)
    assert reported(stats) == {
        "speed": (1000 / 3, 3),
        "ball_distance": (300, 3),  # 100, 300 and 500
        "on_ground": (2 / 3, 3),
        "behind_ball": (1 / 3, 3),
        "touch_rate": (2 / 3, 3),
        "air_touch_rate": (1 / 3, 3),
        "demos_per_minute": (300, 3),  # one in three fifteenths of a second
        "boost": (45, 2),  # infinite boost does not count
        "ball_speed": (250, 2),
        "ball_height": (267, 2),
        "touch_height": (267, 2),
        "high_touch_height": (517, 1),
    }
    assert reported(stats) == {}


def test_the_fastest_goals_are_those_of_the_latest_200():
    stats = PooledStats(1 / 15, {}, 1)
    for kph in [500, *range(1, 201)]:
        last = staged(ball=(0, 5300, 100), ball_velocity=(0, kph * 1000 / 36, 0))
        stats.add_endings(last, np.array([False]), BOTH, np.array([[1, 0]]), np.array([[0, 0.5]]))
    stats.add_endings(staged(), np.array([True]), BLUE, np.zeros((1, 2)), np.zeros((1, 2)))
    assert reported(stats) == {
        "goal_speed_max_kph": (200, 1),
        "goal_speed_top_kph": (195.5, 1),  # the mean of 191 to 200
        "timeout": (1 / 202, 202),
        "shots": (201 / 403, 403),
        "saves": (100.5 / 403, 403),
    }


def test_a_real_shot_and_a_real_save_are_counted(stage):
    game = rocket(time_limit_s=3)
    scene = staged(ball=(0, 2500, 93.15), ball_velocity=(0, 1900, 0), cars=[(0, 2340), (0, 4900)])
    scene.velocity[0, 0], scene.forward[0, 1] = (0, 2000, 0), (0, -1, 0)
    scene.velocity[0, 1] = 0, -1200, 0
    stage(scene)
    for _ in range(2):  # the second match has the first one's arena
        start(game, [0])
        stats = play_out(game)[-1].stats
        assert (stats["shots"][0], stats["saves"][0], stats["timeout"][0]) == (0.5, 0.5, 1)


def test_only_the_policys_cars_in_training_matches_are_tracked(stage):
    game = rocket(time_limit_s=2, match_s=2, zero_sum=1)
    stage(demolition())
    start(game, [0], bots=[NO_BOT, 0])
    stats = play_out(game, STRAIGHT_BOOST)[-1].stats
    assert (stats["demos_per_minute"][0], stats["demos"][0]) == (pytest.approx(30), 0.5)
    assert stats["unshared/demo"][0] == pytest.approx(1 / 30)
    start(game, [0], rated=True)
    assert "demos_per_minute" not in play_out(game, STRAIGHT_BOOST)[-1].stats


def test_every_step_is_reported_once():
    game = rocket(8, no_touch_s=1, starts={"kickoff": 0, "near_ball": 1})
    start(game, range(8))
    step, played, counted = game.poll(0), 0, 0
    for count in range(200):
        step = advance(game, step, STRAIGHT_BOOST)
        played += 2 * int(step.rewards.any(axis=(1, 2)).sum())
        if "speed" in step.stats:
            counted += step.stat_weights["speed"][np.isfinite(step.stats["speed"]) & (step.status != 0)].sum()
        if count < 100 and step.status.any():
            start(game, [count] * np.count_nonzero(step.status), slots=step.matches[step.status != 0])
    assert counted == played > 1000
