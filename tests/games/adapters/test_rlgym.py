import random
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rlgym.rocket_league.sim")

from rlgym.api import RLGym, StateMutator
from rlgym.rocket_league.action_parsers import LookupTableAction, RepeatAction
from rlgym.rocket_league.done_conditions import GoalCondition, TimeoutCondition
from rlgym.rocket_league.obs_builders import DefaultObs
from rlgym.rocket_league.reward_functions import GoalReward
from rlgym.rocket_league.sim import RocketSimEngine
from rlgym.rocket_league.state_mutators import FixedTeamSizeMutator, KickoffMutator, MutatorSequence

from sparring.core.errors import SparringError
from sparring.core.game import Status
from sparring.core.spec import Categorical, Continuous, Vector
from sparring.games.adapters.rlgym import GameSettings, adapt
from sparring.games.registry import make_game
from tests.games.adapters.driving import move, seen, start


class Setter(StateMutator):
    def __init__(self, sizes, ball_y):
        self.sizes, self.ball_y = sizes, ball_y

    def apply(self, state, shared_info):
        size = random.choice(self.sizes)
        MutatorSequence(FixedTeamSizeMutator(size, size), KickoffMutator()).apply(state, shared_info)
        state.ball.position[1] = self.ball_y


class Sticks(LookupTableAction):
    def get_action_space(self, agent):
        return "continuous", 8

    def parse_actions(self, actions, state, shared_info):
        return actions


def build(sizes=(1,), ball_y=0, sticks=False):
    return RLGym(
        state_mutator=Setter(sizes, ball_y),
        obs_builder=DefaultObs(zero_padding=None),
        action_parser=RepeatAction(Sticks() if sticks else LookupTableAction(), repeats=8),
        reward_fn=GoalReward(),
        transition_engine=RocketSimEngine(),
        termination_cond=GoalCondition(),
        truncation_cond=TimeoutCondition(0.1),  # 12 ticks, so the second step
    )


def game_of(prefix="rlgym:", **args):
    return make_game({"name": f"{prefix}{__name__}:build", "args": args}, 1)


@pytest.mark.parametrize(("ball_y", "rewards", "ranks"), [(5400, [1, -1], [0, 1]), (-5400, [-1, 1], [1, 0])])
def test_a_goal_decides_the_match(ball_y, rewards, ranks):
    game = game_of(ball_y=ball_y)
    assert game.spec.views["default"].actions == {"action": Categorical(90, masked=False)}
    start(game)
    end = move(game, 0)
    assert (end.status[0], end.rewards[0, :, 0].tolist(), end.ranks[0].tolist()) == (Status.TERMINATED, rewards, ranks)


def test_a_timeout_is_a_truncated_draw_with_continuous_actions():
    game = game_of(prefix="", sticks=True)
    assert game.spec.views["default"].actions == {"action": Continuous(8)}
    first, _, end = start(game), move(game, 1), move(game, 1)
    assert (end.status[0], end.ranks.tolist()) == (Status.TRUNCATED, [[0, 0]])
    assert seen(end, 0) != seen(first, 0)


def test_each_team_size_is_a_mode():
    game = game_of(sizes=[1, 2])
    modes = game.spec.modes
    assert {name: mode.teams for name, mode in modes.items()} == {"1v1": (0, 1), "2v2": (0, 0, 1, 1)}
    assert game.spec.views[modes["2v2"].views[0]].observations == {"observation": Vector(52 + 20 * 4)}
    for mode, cars in ((0, 2), (1, 4), (0, 2)):
        start(game, mode=mode)
        assert move(game, 0).acting.sum() == cars
        game.abort(np.array([0]))


def test_the_seed_picks_the_kickoff_and_leaves_the_global_generator_alone():
    game, before = game_of(), random.getstate()
    kickoffs = [seen(start(game, [seed]), 0) for seed in (1, 2, 3, 4, 1)]
    assert kickoffs[0] == kickoffs[-1]
    assert any(kickoff != kickoffs[0] for kickoff in kickoffs)
    assert random.getstate() == before


class RLGymV2GymWrapper:
    """Stands for rlgym-ppo's, which prints too."""

    def __init__(self):
        print("resetting")
        self.rlgym_env = build(ball_y=5400)

    def step(self, actions):
        raise NotImplementedError


class Reshaped(RLGymV2GymWrapper):
    def step(self, actions):
        raise NotImplementedError


@pytest.mark.parametrize("prefix", ["rlgym:", ""])
def test_a_wrapped_environment_is_played(prefix, capsys):
    game = make_game({"name": f"{prefix}{__name__}:RLGymV2GymWrapper"}, 1)
    start(game)
    assert move(game, 0).rewards[0, :, 0].tolist() == [1, -1]
    assert capsys.readouterr().out == ""
    with pytest.raises(SparringError, match="its own step"):
        make_game({"name": f"{prefix}{__name__}:Reshaped"}, 1)


class Carless(RLGym):
    """One step, which pays both agents the sum of their actions and terminates only the first."""

    agents, state = ("a", "b"), SimpleNamespace()

    def __init__(self):
        self.action_parser = None

    def action_space(self, agent):
        spaces = pytest.importorskip("gymnasium").spaces
        return spaces.Box(0, 1 if agent == "a" else 10, (1,))

    def reset(self):
        return {"a": [0], "b": [0]}

    def step(self, actions):
        paid = sum(actions.values()).item()
        return {"a": [1], "b": [2]}, {"a": paid, "b": paid}, {"a": True, "b": False}, {"a": False, "b": False}


def test_each_agent_has_its_own_bounds_and_its_own_end():
    game = adapt(Carless(), Carless, GameSettings(), 1)
    assert [mode.teams for mode in game.spec.modes.values()] == [(0, 0)]
    start(game)
    end = move(game, 1)
    assert end.rewards[0, :, 0].tolist() == [11, 11]
    assert (end.status[0], end.left.tolist(), seen(end, 1)) == (Status.TRUNCATED, [[True, False]], [2])
