"""Each way of paying, masking and bounding that PettingZoo and Gymnasium allow is honoured, or refused by name."""

import numpy as np
import pytest

pytest.importorskip("pettingzoo")

from gymnasium import spaces
from pettingzoo.utils import conversions, parallel_to_aec

from sparring.core.errors import GameError, SparringError
from sparring.core.game import Status
from sparring.core.spec import Vector
from sparring.games.adapters.spaces import ActionCoder, ObservationCoder
from tests.games.adapters.driving import legal, move, seen, start
from tests.games.adapters.zoo import Rounds, Turns, game_of


def totals(game, actions):
    steps = [start(game), *(move(game, action) for action in actions)]
    assert steps[-1].status[0] != Status.RUNNING
    return sum(step.rewards[0, :, 0] for step in steps).tolist()


@pytest.mark.parametrize(
    "bookkeeping", ["both", "last only", "last only until the end", "never added", "never cleared", "no dead step"]
)
def test_each_reward_arrives_once_however_it_is_recorded(bookkeeping):
    game = game_of(lambda: Turns(bookkeeping))
    for _ in range(2):
        assert totals(game, [3, 1, 2, 1]) == [3, -3]  # 3 - 1 + 2 - 1
    assert totals(game_of(lambda: Turns(bookkeeping), max_steps=1), [3, 1]) == [2, -2]


def test_rewards_that_linger_are_not_paid_again():
    assert totals(game_of(lambda: Turns("stale")), [3, 1, 2, 1]) == [5, -5]


def test_a_reward_from_a_dead_step_arrives():
    assert totals(game_of(lambda: Turns(dead_step_reward=10)), [3, 1, 2, 1]) == [3, 7]


def test_dead_steps_leave_the_possible_agents_whole():
    class Aliased(Turns):
        possible_agents = ["a", "b"]  # noqa: RUF012

        def reset(self, seed=None, options=None):
            super().reset()
            self.agents = self.possible_agents

    game = game_of(Aliased)
    assert totals(game, [3, 1, 2, 1]) == totals(game, [3, 1, 2, 1]) == [3, -3]


def test_a_conversion_to_turns_pays_once():
    def build():
        env = Rounds(pay=lambda actions: actions)
        env.render_mode = None
        return parallel_to_aec(env)

    assert totals(game_of(build, teams="alone"), [1, 2, 1, 0, 2, 2]) == [4, 4]


def test_turns_in_parallel_form_ask_only_the_mover():
    def build():
        env = Turns("last only")
        env.render_mode = None
        return conversions.turn_based_aec_to_parallel(env)

    game = game_of(build)
    assert start(game).acting.tolist() == [[True, False]]
    assert totals(game, [3, 1, 2, 1]) == [3, -3]


def test_a_picture_buffer_may_be_used_again():
    class Painted(Turns):
        buffer = np.zeros((20, 20), np.uint8)

        def observation_space(self, agent):
            return spaces.Box(0, 255, (20, 20), np.uint8)

        def observe(self, agent):
            self.buffer[:] = ord(agent)
            return self.buffer

    game = game_of(Painted)
    start(game)
    end = [move(game, 0) for _ in range(4)][-1]
    assert [seen(end, seat, "image")[0][0] for seat in (0, 1)] == [[97], [98]]


def test_an_agent_that_was_truncated_early_keeps_its_last_observation():
    class Early(Rounds):
        def step(self, actions):
            result = super().step(actions)
            if self.time == 1:
                result[3]["a"], self.agents = True, ["b"]
            return result

    game = game_of(lambda: Early(pay=lambda actions: actions), teams="alone")
    start(game)
    end = [move(game, 0) for _ in range(3)][-1]
    assert (end.status[0], end.left.tolist()) == (Status.TRUNCATED, [[False, True]])
    assert seen(end, 0) == [0, 1, 0, 0, 1, 0]  # round 1, and the seat


@pytest.mark.parametrize(
    ("space", "values"),
    [
        (spaces.Box(0, np.inf, (1,), np.int32), [0, 1, 2]),
        (spaces.Box(0, np.inf, (1,), np.int16), [0, 1, 2]),
        (spaces.Box(5, 2**63 - 1, (1,), np.int64), [5, 6, 7]),
        (spaces.Box(-(2**31), 2**31 - 1, (1,), np.int32), [-1, 0, 1]),
        (spaces.Box(-1e38, 1e38, (1,), np.float64), [-1, 0, 1]),
        (spaces.Box(np.finfo(float).min, np.finfo(float).max, (1,), np.float64), [-1, 0, 1]),
        (spaces.Box(np.finfo(np.float32).min, 3, (1,)), [1, 2, 3]),
        (spaces.Box(0, 1e6, (1,)), [0, 5e5, 1e6]),
        (spaces.Box(0, 254, (1,), np.uint8), [0, 127, 254]),
    ],
)
def test_a_bound_that_means_none_gives_small_actions(space, values):
    decoded = [ActionCoder(space).decode(np.array([value], np.float32)) for value in (-1, 0, 1)]
    assert [action.item() for action in decoded] == values
    assert all(map(space.contains, decoded))


@pytest.mark.parametrize("space", [spaces.Box(-1e38, 1e38, (1,), np.float64), spaces.Discrete(2**31 - 1)])
def test_a_bound_that_means_none_leaves_an_observation_as_it_is(space):
    coder = ObservationCoder(space, seat=0, seats=1, max_image_side=20)
    assert (coder.inputs, coder.encode(7).tolist()) == ({"observation": Vector(2, normalise=True)}, [7, 1])


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Text(5), "Text"),
        (spaces.Dict({"said": spaces.Sequence(spaces.Discrete(2))}), "Sequence"),
        (spaces.Discrete(2**31 - 1), "too many choices"),
        (spaces.Dict({"a": spaces.MultiDiscrete([2]), "a_0": spaces.Discrete(2)}), "same name"),
    ],
)
def test_a_space_that_cannot_be_played_is_named(space, message):
    with pytest.raises(SparringError, match=message):
        ActionCoder(space)


def masked(space, mask):
    return game_of(lambda: Rounds(lambda actions: [0, 0], space=space, info={"action_mask": mask}), teams="alone")


def test_a_mask_fixes_bits_as_gymnasium_does():
    game = masked(spaces.MultiBinary(4), np.array([0, 1, 2, 2], np.int8))
    start(game), move(game, action_0=1, action_1=0, action_2=1, action_3=0)
    assert game.game_in(0)._env.got["a"].tolist() == [0, 1, 1, 0]


def test_a_part_with_no_legal_value_takes_its_first():
    step = start(masked(spaces.MultiDiscrete([[2, 3]]), ((np.array([0, 1]), np.array([0, 0, 0])),)))
    assert (legal(step, 0, "action_0"), legal(step, 0, "action_1")) == ([1], [0])


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (spaces.Box(0, 1, (2,)), np.ones(2), "is a Box"),
        (spaces.Discrete(2), np.array([0, -np.inf]), "1 if legal"),
        (spaces.Tuple([spaces.Discrete(2)] * 2), np.ones(4), "not nested like"),
    ],
)
def test_a_mask_that_cannot_be_honoured_is_named(space, mask, message):
    with pytest.raises(GameError, match=message):
        start(masked(space, mask))


def test_a_mask_deep_in_the_observation_is_found():
    inner = spaces.Dict({"action_mask": spaces.MultiBinary(2), "x": spaces.Discrete(2)})
    coder = ObservationCoder(spaces.Dict({"own": inner}), seat=0, seats=1, max_image_side=20)
    value = {"own": {"action_mask": [0, 1], "x": 0}}
    assert (coder.mask_in(value), coder.encode(value).tolist()) == ([0, 1], [1, 0, 1])
