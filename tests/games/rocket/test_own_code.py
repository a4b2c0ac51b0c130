"""The worked examples, and what a user is told about code of their own that goes wrong."""

import sys
import types

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.core.spec import DEFAULT, Entities, Vector
from sparring.games.registry import options_of
from tests.games.rocket.driving import advance, rocket, staged, start, term

EXAMPLES = {
    "terms": {"dribble": "examples.rocket_reward:dribble"},
    "setters": {"carry": "examples.rocket_setter:carry"},
    "starts": {"kickoff": 0, "carry": 1},
    "observation": "examples.rocket_observation:offsets",
    "actions": "examples.rocket_actions:fine_steering",
}
STRAIGHT, HALF_RIGHT, FULL_RIGHT = 12, 13, 14  # at full throttle, in the example's table


def test_own_code_is_declared_without_being_imported():
    table = {"name": "rocket", **EXAMPLES, "terms": {"a": "no_such:thing"}}
    names = {name.partition(":")[2] for name in options_of(table).user_code()}
    assert names == {"thing", "carry", "offsets", "fine_steering"}
    assert options_of({"name": "rocket"}).user_code() == ()


def test_the_example_setter_puts_the_ball_where_the_example_term_pays():
    game = rocket(20, modes=["2v2"], **EXAMPLES)
    start(game, range(20))
    step = advance(game, game.poll(0), STRAIGHT)
    assert game.spec.rewards["dribble"] == 0
    assert term(game, step, "dribble").tolist() == [[1, 0, 0, 0]] * 20
    assert len(set(game._arenas[0].scene.ball[:, 0])) == 20


def test_the_example_observation(stage):
    game = rocket(modes=["1v1", "2v2", "1v0"], **EXAMPLES)
    stage(staged(ball=(0, 0, 247), cars=[(0, -2300), (1150, 0)]))
    start(game, [0])
    seen = game.poll(0).observations[DEFAULT]
    assert game.spec.views[DEFAULT].observations == {"me": Vector(24), "others": Entities(4, 4)}
    assert seen["me"][0, 1, 9:12] == pytest.approx([0.5, 0, 0.1])
    assert seen["others"][0, 1] == pytest.approx(np.array([[0.5, 1, 0, -1], [0] * 4, [0] * 4, [0] * 4]))


def test_the_example_table_steers_by_halves(stage):
    game = rocket(3, actions=EXAMPLES["actions"])
    stage(staged()[np.zeros(3, int)])
    start(game, range(3))
    step = game.poll(0)
    for _ in range(10):
        step = advance(game, step, [[STRAIGHT], [HALF_RIGHT], [FULL_RIGHT]])
    turning = game._arenas[0].scene.spin[:, 0, 2]
    assert game.spec.views[DEFAULT].actions["controls"].size == 25
    assert turning / turning[2] == pytest.approx([0, 0.5, 1], abs=0.08)


def bury(scene, dice):
    scene.ball_position[:, 2] = -50


@pytest.mark.parametrize(
    ("key", "function", "message"),
    [
        ("terms", lambda step: step.touched[:, 0], r"game.terms.x \(mine:f\) gave the shape \[3\] for 3 matches of 2"),
        ("terms", lambda step: step.since_touch_s, "not finite"),
        ("terms", lambda step: step.goal, r"raised AttributeError at test_own_code.py:\d+"),
        ("terms", lambda step: None, "gave NoneType"),
        ("setters", bury, "game.starts.x gave no legal start .* the ball is outside"),
        ("setters", lambda scene, dice: scene, "in place"),
        ("observation", lambda scene: scene.position, "raised TypeError: .* takes 1 positional"),
        ("observation", lambda scene, padding: scene.boost, r"must be \[matches, cars, size\]"),
        ("observation", lambda scene, padding: {}, "must return an array"),
        ("observation", lambda scene, padding: scene.boost[:, None].repeat(len(scene.attack), 1), "the same size"),
        ("actions", lambda: [[0] * 7], "rows of throttle"),
        ("actions", lambda: [[0] * 8, [0] * 7], "gave list"),
        ("actions", lambda: [[0] * 8, [0, 0, 0, 0, 0, 0.5, 0, 0]], "in row 1"),
        ("actions", None, "game.actions: module 'mine' has no function"),
    ],
)
def test_a_fault_in_own_code_names_its_setting(monkeypatch, key, function, message):
    module = types.ModuleType("mine")
    module.f = function
    monkeypatch.setitem(sys.modules, "mine", module)
    settings = {key: {"x": "mine:f"} if key in ("terms", "setters") else "mine:f"}
    starts = {"kickoff": 0, "x": 1} if key == "setters" else {}
    with pytest.raises(SparringError, match=message):
        game = rocket(3, modes=["1v1", "2v2"], starts=starts, **settings)
        start(game, range(3))
        advance(game, game.poll(0))
