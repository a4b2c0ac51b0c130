"""A controller decides for all the seats that one policy plays, in one batch. Shapes: n seats."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from sparring.core.game import NO_BOT, OWN_VIEW, Arrays, extra_view_name
from sparring.core.spec import Continuous, GameSpec, Head, View
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import take
from sparring.models.agent import Agent
from sparring.models.architecture import policy_key
from sparring.models.compiled_policy import CompiledPolicy, compile_policy
from sparring.models.heads import ActionDistribution
from sparring.models.policy import Policy, as_tensors
from sparring.models.precision import moved
from sparring.rollout.buffer import RolloutBuffer

NOBODY = -1


class Controller(Protocol):
    @property
    def buffer(self) -> RolloutBuffer | None:
        """The rollout buffer that keeps its steps, if any."""

    def begin(self, lanes: np.ndarray) -> None:
        """These lanes start a new match."""

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        """Actions for n lanes. `earned` [n] is the reward since each lane's last action, for its previous step."""


@runtime_checkable
class Samples(Protocol):
    """A controller that may sample its actions."""

    def surprisal(self) -> np.ndarray | float:
        """[n] the negative log-probability of the actions that it has just chosen."""


@runtime_checkable
class GivesDistributions(Protocol):
    """A controller that can tell a student more than one action."""

    def distributions(self, lanes: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        """In place of `decide`. They are by head, as `core.labels.as_labels` takes them."""


@runtime_checkable
class HasGreedyMode(Protocol):
    greedy: bool  # whether it takes its most probable action


class RandomController:
    buffer: RolloutBuffer | None = None

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        self._view = view
        self._rng = rng
        self._masks: Arrays = {}

    def begin(self, lanes: np.ndarray) -> None:
        pass

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        self._masks = masks
        return random_actions(self._view, masks, len(lanes), self._rng)

    def surprisal(self) -> np.ndarray | float:
        heads = self._view.actions.items()
        sizes = [self._masks[name].sum(1) if name in self._masks else _choices(head) for name, head in heads]
        return sum(np.log(size) for size, (_, head) in zip(sizes, heads, strict=True) if not head.when)


class PolicyController:
    """Acts by a policy. Given a rollout buffer, it records its steps there for the learner."""

    def __init__(
        self,
        policy: Policy,
        lane_count: int,
        rng: np.random.Generator,
        *,
        greedy: bool,
        buffer: RolloutBuffer | None = None,
    ) -> None:
        self.policy = policy
        self.buffer = buffer
        self.version = 0
        self.exploration = 0.0  # the chance of a random action, for an off-policy algorithm
        self.greedy = greedy
        seed = int(rng.integers(2**63))
        self._rng, self._generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        self.memory = np.zeros((lane_count, policy.memory_size), np.float32)  # each lane's RNN state
        self._compiled: CompiledPolicy | None = None
        self._compiled_load_count = -1

    def begin(self, lanes: np.ndarray) -> None:
        self.memory[lanes] = 0

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        memory = self.memory[lanes]
        with STOPWATCH.timing(Part.POLICY):
            if self._compiled_load_count != self.policy.load_count:
                self._compiled, self._compiled_load_count = compile_policy(self.policy), self.policy.load_count
            act = self._compiled.act if self._compiled and not self.exploration else self._act
            actions, self._log_probs, after = act(observations, masks, memory, None if self.greedy else self._rng)
        if self.buffer is not None:
            self.buffer.record(lanes, earned, observations, masks, memory, actions, self._log_probs, self.version)
        if self.policy.memory_size:
            self.memory[lanes] = after
        return actions

    @torch.inference_mode()
    def distributions(self, lanes: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        with STOPWATCH.timing(Part.POLICY):
            distribution, after = self._forward(observations, masks, self.memory[lanes])
        self.memory[lanes] = after.numpy()
        return {name: part.as_label().numpy() for name, part in distribution.parts.items()}

    def surprisal(self) -> np.ndarray | float:
        if self.greedy or any(isinstance(head, Continuous) for head in self.policy.view.actions.values()):
            return 0 if self.greedy else math.inf
        return -self._log_probs

    @torch.inference_mode()
    def _act(
        self, observations: Arrays, masks: Arrays, memory: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[Arrays, np.ndarray, np.ndarray]:
        """As `CompiledPolicy.act`, for any network."""
        distribution, after = self._forward(observations, masks, memory)
        chosen = distribution.greedy() if rng is None else distribution.sample(self._generator)
        actions = {name: tensor.numpy() for name, tensor in chosen.items()}
        if self.exploration:  # `actions` shares memory with `chosen`, so the log-probabilities follow
            _replace_at_random(actions, self.policy.view, masks, self.exploration, self._rng)
        return actions, distribution.log_prob(chosen).numpy(), after.numpy()

    def _forward(self, observations: Arrays, masks: Arrays, memory: np.ndarray) -> tuple[ActionDistribution, Tensor]:
        """The result is on the CPU, where actions are sampled."""
        device = self.policy.device
        if device.type == "cpu":
            return self.policy(as_tensors(observations), as_tensors(masks), torch.from_numpy(memory))
        inputs = ({name: moved(array, device) for name, array in arrays.items()} for arrays in (observations, masks))
        distribution, after = self.policy(*inputs, moved(memory, device))
        return distribution.cpu(), after.cpu()


class HandicappedController:
    """Replaces another controller's action with a random one, by `chance`. That one still sees every step."""

    buffer: RolloutBuffer | None = None

    def __init__(self, inner: Controller, view: View, chance: float, rng: np.random.Generator) -> None:
        self._inner, self._view, self._chance = inner, view, chance
        self._rng = np.random.default_rng(rng.integers(2**63))
        self.greedy = isinstance(inner, HasGreedyMode) and inner.greedy

    def begin(self, lanes: np.ndarray) -> None:
        self._inner.begin(lanes)

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        if isinstance(self._inner, HasGreedyMode):
            self._inner.greedy = self.greedy
        actions = {name: own.copy() for name, own in self._inner.decide(lanes, earned, observations, masks).items()}
        self._replaced = _replace_at_random(actions, self._view, masks, self._chance, self._rng)
        return actions

    def surprisal(self) -> np.ndarray:
        own = self._inner.surprisal() if isinstance(self._inner, Samples) else 0
        return np.where(self._replaced, math.inf, own + self._chance)  # about -log(1 - chance)


@dataclass(frozen=True)
class SeatedPlayer:
    """A player that is ready to take any seat. One of the game's bots has no controllers."""

    name: str
    controllers: dict[str, Controller] = field(default_factory=dict)  # by policy key
    sharing: str = "shared"
    bot: int = NO_BOT
    view: int = OWN_VIEW  # or an extra one from `PolicyMap.add_view`; one controller then takes every seat

    @staticmethod
    def random(name: str, spec: GameSpec, rng: np.random.Generator) -> "SeatedPlayer":
        return SeatedPlayer(name, {key: RandomController(view, rng) for key, view in spec.views.items()})

    @staticmethod
    def frozen(name: str, agent: Agent, lane_count: int, rng: np.random.Generator, *, greedy: bool) -> "SeatedPlayer":
        controllers: dict[str, Controller] = {
            key: PolicyController(policy, lane_count, rng, greedy=greedy) for key, policy in agent.policies.items()
        }
        return SeatedPlayer(name, controllers, agent.settings.sharing)

    def seat_keys(self, spec: GameSpec) -> dict[tuple[int, int], str]:
        """The controller for each mode and seat."""
        if self.bot != NO_BOT:
            return {}
        only = next(iter(self.controllers)) if self.view != OWN_VIEW else None
        return {
            (index, seat): only or policy_key(spec, self.sharing, mode, seat)
            for index, mode in enumerate(spec.modes.values())
            for seat in range(mode.seats)
        }

    def view_names(self, spec: GameSpec) -> dict[str, str]:
        """The view of each controller that has a seat."""
        modes = list(spec.modes.values())
        return {
            key: spec.view_of(modes[mode], seat) if self.view == OWN_VIEW else extra_view_name(self.view)
            for (mode, seat), key in self.seat_keys(spec).items()
        }

    def seat_table(self, spec: GameSpec, numbers: Iterable[int]) -> np.ndarray:
        """[modes, seats] the number of each seat's controller. `numbers` are in the order of `view_names`."""
        number_of = dict(zip(self.view_names(spec), numbers, strict=True))
        table = np.full((len(spec.modes), spec.seats), NOBODY)
        for seat, key in self.seat_keys(spec).items():
            table[seat] = number_of[key]
        return table


def _replace_at_random(
    actions: Arrays, view: View, masks: Arrays, chance: float, rng: np.random.Generator
) -> np.ndarray:
    """Changes `actions` in place, and returns [n] which seats it chose."""
    chosen = rng.random(len(next(iter(actions.values())))) < chance
    rows = np.flatnonzero(chosen)
    for name, choices in random_actions(view, take(masks, rows), len(rows), rng).items():
        actions[name][rows] = choices
    return chosen


def _choices(head: Head) -> float:
    return math.inf if isinstance(head, Continuous) else head.size


def random_actions(view: View, masks: Arrays, count: int, rng: np.random.Generator) -> Arrays:
    actions: Arrays = {}
    for name, head in view.actions.items():
        if isinstance(head, Continuous):
            actions[name] = rng.uniform(-1, 1, (count, head.size))
        elif head.masked:
            actions[name] = (rng.random(masks[name].shape) + masks[name]).argmax(1)
        else:
            actions[name] = rng.integers(head.size, size=count)
    return actions
