"""A user's terms, end conditions and statistics, and the state that they keep for each match."""

import numpy as np
import pytest

from examples import rocket_state
from sparring import SparringError, Status
from sparring.games.registry import options_of
from sparring.games.rocket.own_steps import StepFunction
from sparring.games.rocket.state import Car, Events, Transition
from tests.driving import latest, train_inline
from tests.games.rocket.driving import advance, play_out, rocket, staged, start, term

HERE = __name__
EXAMPLES = {
    "terms": {"reset_goal": "examples.rocket_state:reset_goal"},
    "truncations": {"stalled": "examples.rocket_state:stalled"},
    "stats": {"airtime": "examples.rocket_state:airtime"},
}


def count_in_place(step):
    step.state["steps"] += 1
    return step.state["steps"]


def first_place(step):
    place = step.state["place", 3]
    place[step.elapsed_s <= step.seconds] = step.before.position[step.elapsed_s <= step.seconds]
    return place[..., 0]


def by_match(step):
    step.state["x"] = step.after.position[:, 0, 0]
    return step.state["x"]


def third_step(step):
    return count_in_place(step)[:, 0] == 3


def odd_steps(step):
    return np.where(count_in_place(step) % 2, step.state["steps"], np.nan)


def test_state_lasts_for_one_match_and_belongs_to_one_function():
    game = rocket(2, modes=["1v1", "2v2"], terms=dict.fromkeys("ab", f"{HERE}:count_in_place"))
    start(game, [0, 1], mode=[0, 1])
    step = advance(game, advance(game, game.poll(0)))
    assert term(game, step, "a").tolist() == term(game, step, "b").tolist() == [[2, 2, 0, 0], [2, 2, 2, 2]]
    start(game, [2], slots=[0])
    game.send(np.array([1]), {"default": {"controls": np.zeros((1, 4), int)}})
    assert term(game, advance(game, game.poll(0)), "a")[:, 0].tolist() == [1, 4]


def test_state_takes_further_axes_and_values_by_match():
    game = rocket(2, terms={"first": f"{HERE}:first_place", "blue": f"{HERE}:by_match"})
    start(game, [0, 3])
    step, spots = game.poll(0), game._arenas[0].scene.position[..., 0].copy()
    for _ in range(10):
        step = advance(game, step, 18)
    now = game._arenas[0].scene.position[..., 0]
    assert (term(game, step, "first") == spots).all() and (now != spots).any()
    assert (term(game, step, "blue") == now[:, :1]).all() and now[0, 0] != now[1, 0]


@pytest.mark.parametrize(("table", "status"), [("terminations", Status.TERMINATED), ("truncations", Status.TRUNCATED)])
def test_an_own_condition_ends_a_training_match_as_a_draw_and_no_rated_one(table, status):
    game = rocket(match_s=1, **{table: {"third": f"{HERE}:third_step"}})
    for rated, steps, ending in [(False, 3, status), (False, 3, status), (True, 15, Status.TRUNCATED)]:
        start(game, [0], rated=rated)
        *earlier, last = play_out(game)
        assert (len(earlier), last.status[0], last.ranks[0].tolist()) == (steps, ending, [0, 0])


def test_an_own_statistic_is_the_mean_of_the_numbers_that_it_gives():
    game = rocket(time_limit_s=0.39, stats={"odd": f"{HERE}:odd_steps"})
    start(game, [0])
    last = play_out(game)[-1]
    assert (last.stats["own/odd"][0], last.stat_weights["own/odd"][0]) == (3, 6)  # 1, 3 and 5, for two cars


def test_a_condition_by_car_is_refused_by_its_key():
    game = rocket(truncations={"wrong": f"{HERE}:count_in_place"})
    start(game, [0])
    with pytest.raises(SparringError, match=r"game.truncations.wrong .* must be \[matches\]"):
        play_out(game)


def test_the_example_pays_for_a_goal_after_a_flip_reset_unless_an_opponent_has_touched():
    def step(touches, *, spent=False, ball_y=0):
        before, after = staged(), staged(ball=(0, ball_y, 500))
        before.cars[0, 0, Car.HAS_FLIPPED], after.position[0, 0, 2] = spent, 600
        return Transition(before, after, Events(np.array([touches]), *np.zeros((3, 1, 2))), 1 / 15)

    reset, goal = step([1, 0], spent=True), step([0, 0], ball_y=5300)
    function = StepFunction("terms.x", f"{rocket_state.__name__}:reset_goal", 1)
    for steps, paid in [([reset, goal], [1, 0]), ([goal], [0, 0]), ([reset, step([0, 1]), goal], [0, 0])]:
        function.start(np.arange(1))
        assert [function.values(one, np.arange(1)) for one in steps][-1].tolist() == [paid]


def test_the_examples_train_together(tmp_path):
    assert len(options_of({"name": "rocket", **EXAMPLES}).user_code()) == 3
    settings = {f"game.{key}": value for key, value in EXAMPLES.items()} | {"game.time_limit_s": 4}
    settings |= {"rewards.reset_goal": 10, "acting.matches": 8, "league.evaluation": 0}
    run = train_inline("rocket", tmp_path / "run", 3000, settings).run
    assert 0.1 < latest(run, "game/own/airtime") < 4
    assert latest(run, "reward/reset_goal") == 0
