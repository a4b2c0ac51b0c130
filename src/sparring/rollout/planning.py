"""Controllers that look ahead from a match's state. Shapes: n seats, A choices."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from sparring.algorithms.planner import Planner, Positions
from sparring.algorithms.settings import AlgorithmSettings, AlphaZeroSettings
from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.core.search import require_mcts_bot, require_searchable
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.games.common.extras import require_extra
from sparring.models.policy import Policy
from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import Controller, PolicyController, SeatedPlayer
from sparring.rollout.runner import MatchRunner

# A longer search gains from a softer prior: it finds refutations that the policy thinks unlikely.
_PLAY = AlphaZeroSettings(considered=16, temperature=2)
_PLAY_GAMMA = 0.995  # below 1, so that it takes the quickest win


class PlanningController(PolicyController):
    """Takes the place of a `PolicyController`. The steps that it records have the planner's policy as their labels."""

    def __init__(
        self, plain: PolicyController, planner: Planner, runner: MatchRunner, rng: np.random.Generator
    ) -> None:
        super().__init__(plain.policy, runner.lane_count, rng, greedy=plain.greedy, buffer=plain.buffer)
        self._planner, self._runner, self._seats = planner, runner, runner.spec.seats

    def begin(self, lanes: np.ndarray) -> None:
        self._planner.begin(np.unique(lanes // self._seats))

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        ((name, head),) = self.policy.view.actions.items()
        runner, (matches, movers) = self._runner, np.divmod(lanes, self._seats)
        legal = masks[name] if masks else np.ones((len(lanes), head.size), bool)
        weights = runner.rewards.weights.astype(np.float32)
        positions = Positions(
            runner.states_of(matches), matches, runner.mode[matches], movers, observations, legal, weights
        )
        self._lanes, self._found = lanes, self._planner.plan(positions, greedy=self.greedy)
        actions = {name: self._found.actions}
        self._log_probs = np.log(self._found.policy[np.arange(len(lanes)), actions[name]].clip(min=1e-20))
        if self.buffer is not None:
            inputs, memory = observations | self._found.inputs, self.memory[lanes]
            self.buffer.record(lanes, earned, inputs, masks, memory, actions, self._log_probs, self.version)
            self.buffer.label(lanes, {name: self._found.policy})
        return actions

    def last_search(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        """Visits and values [A], for a lane of the latest `decide`."""
        row = self._lanes.tolist().index(lane)
        return self._found.visits[row], self._found.values[row]


class MctsController:
    buffer: RolloutBuffer | None = None

    def __init__(self, runner: MatchRunner, head: str, bot: Callable[[Any], int]) -> None:
        self._runner, self._head, self._bot = runner, head, bot

    def begin(self, lanes: np.ndarray) -> None:
        pass

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        with STOPWATCH.timing(Part.GAME):
            states = self._runner.states_of(lanes // self._runner.spec.seats)
            return {self._head: np.array([self._bot(state) for state in states])}

    def surprisal(self) -> float:
        return math.inf  # its rollouts are random


def with_search(seated: SeatedPlayer, runner: MatchRunner, simulations: int, rng: np.random.Generator) -> SeatedPlayer:
    """The same player, with a search before each move."""
    game = require_searchable(runner.game, seated.name)
    policies = _policies(seated, runner)
    if any(policy.memory_size or policy.value_meaning.kind == "none" for policy in policies.values()):
        raise SparringError(f"{seated.name} cannot search: that needs a trained value estimate, and no policy.memory")
    require_extra("search", "search")
    from sparring.algorithms.search.gumbel import GumbelSearch

    settings = _PLAY.model_copy(update={"simulations": simulations})
    return _planning(seated, GumbelSearch(game, runner.spec, policies, settings, _PLAY_GAMMA, rng), runner, rng)


def with_planner(
    seated: SeatedPlayer, runner: MatchRunner, settings: AlgorithmSettings, rng: np.random.Generator
) -> SeatedPlayer:
    """A learning agent that chooses as its algorithm says."""
    if not (planner := settings.chosen_algorithm.planner):
        return seated
    game, policies = require_searchable(runner.game, settings.algorithm), _policies(seated, runner)
    for policy in policies.values():
        policy.acts_on_values = True
    return _planning(seated, resolve_name(planner)(game, runner.spec, policies, settings, rng), runner, rng)


def seat_mcts(name: str, simulations: int, runner: MatchRunner, rng: np.random.Generator) -> SeatedPlayer:
    game = require_mcts_bot(runner.game, name)
    ((key, view),) = runner.spec.views.items()
    bot = game.mcts_bot(simulations, int(rng.integers(2**31)))
    return SeatedPlayer(name, {key: MctsController(runner, next(iter(view.actions)), bot)})


def _policies(seated: SeatedPlayer, runner: MatchRunner) -> Mapping[tuple[int, int], Policy]:
    """By mode and seat."""
    controllers = {seat: seated.controllers[key] for seat, key in seated.seat_keys(runner.spec).items()}
    return {seat: own.policy for seat, own in controllers.items() if isinstance(own, PolicyController)}


def _planning(seated: SeatedPlayer, planner: Planner, runner: MatchRunner, rng: np.random.Generator) -> SeatedPlayer:
    controllers: dict[str, Controller] = {
        key: PlanningController(own, planner, runner, rng)
        for key, own in seated.controllers.items()
        if isinstance(own, PolicyController)
    }
    return replace(seated, controllers=controllers)
