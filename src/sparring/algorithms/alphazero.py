"""AlphaZero (arXiv:1712.01815) with Gumbel search. The policy learns the search's, and the value the returns.

It departs from the papers in these ways:
- A value target is a lambda-return over the search's values, which is far less noisy than the match's result.
- Actors explore by random moves, most of them early. A return stops short of those, so values stay those of best play.
- The network's logits are sharper than the search's prior, since a bare network that samples the prior blunders often.

Shapes: N steps, K next observations, n seats, A choices, S seats of a match.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.adam import Adam
from sparring.algorithms.label_replay import LabelReplay
from sparring.algorithms.learner import (
    TARGET_DECAY,
    Coefficients,
    Footprint,
    Learner,
    LearnerSetup,
    Metrics,
    Shard,
    mean_and_deviation,
)
from sparring.algorithms.planner import Decisions, Positions
from sparring.algorithms.registry import SEARCH
from sparring.algorithms.search.gumbel import GumbelSearch
from sparring.algorithms.settings import AlgorithmSettings
from sparring.algorithms.soap import Soap
from sparring.core.game import Arrays
from sparring.core.labels import point_mass
from sparring.core.search import CopiesStates
from sparring.core.spec import GameSpec, View
from sparring.core.trajectories import TrajectoryBatch, positions
from sparring.models.encoders import Tensors
from sparring.models.policy import Policy, ValueMeaning

_TARGET = "search.target"


class SelfPlaySearch(GumbelSearch):
    """The actors' `Planner`. It adds each step's value, and whether a random move comes before the seat's next turn."""

    def __init__(
        self,
        game: CopiesStates,
        spec: GameSpec,
        policies: Mapping[tuple[int, int], Policy],
        settings: AlgorithmSettings,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(game, spec, policies, settings.alphazero, settings.ppo.gamma, rng)
        self._noise_scale = 1  # it explores by sampling from the prior
        self._moves = np.zeros(0, int)  # by slot: those that have been drawn
        self._is_random = np.zeros((0, spec.seats), bool)  # [slots, S] of the next moves

    def begin(self, matches: np.ndarray) -> None:
        more = max(0, int(matches.max()) + 1 - len(self._moves))
        self._moves, self._is_random = np.pad(self._moves, (0, more)), np.pad(self._is_random, ((0, more), (0, 0)))
        self._moves[matches] = 0
        for _ in range(self._seats):
            self._draw(matches)

    def plan(self, positions: Positions, *, greedy: bool) -> Decisions:
        searched, is_random = super().plan(positions, greedy=greedy), self._is_random[positions.matches]
        self._draw(positions.matches)
        any_legal = (self._rng.random(positions.legal.shape) + positions.legal).argmax(1)
        notes = np.stack([(searched.policy * searched.values).sum(1), is_random.any(1)], axis=1)
        return replace(searched, actions=np.where(is_random[:, 0], any_legal, searched.actions), inputs={SEARCH: notes})

    def _draw(self, matches: np.ndarray) -> None:
        settings = self._settings
        self._moves[matches] += 1
        fading = (settings.random_opening / (1 + settings.random_opening)) ** self._moves[matches]  # sums to that
        drawn = self._rng.random(len(matches)) < np.maximum(fading, settings.random_moves)
        self._is_random[matches] = np.column_stack([self._is_random[matches, 1:], drawn])


def lambda_returns(
    trajectories: TrajectoryBatch, values: np.ndarray, lambdas: np.ndarray, following: np.ndarray, gamma: float
) -> np.ndarray:
    """[N] G = (1 - lambda) * value + lambda * (reward + gamma * next G), from `following` [K] at the segments' ends."""
    lengths, returns = trajectories.lengths, np.zeros(trajectories.steps, np.float32)
    later = np.zeros(trajectories.segments, np.float32)
    later[trajectories.continues] = following
    steps_left, segments = lengths.repeat(lengths) - positions(lengths), np.arange(len(lengths)).repeat(lengths)
    for left in range(1, lengths.max() + 1):
        rows = np.flatnonzero(steps_left == left)
        played = trajectories.rewards[rows] + gamma * later[segments[rows]]
        returns[rows] = later[segments[rows]] = values[rows] + lambdas[rows] * (played - values[rows])
    return returns


class AlphaZeroLearner(Learner):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.policy.value_meaning = ValueMeaning(kind="state")
        self.reset_optimiser()

    def reset_optimiser(self) -> None:
        settings = self.setup.settings
        parameters = {name: own for name, own in self.policy.named_parameters() if own.requires_grad}
        self._optimiser = (Soap if settings.ppo.optimiser == "soap" else Adam)(parameters)
        inputs = [*self.policy.view.observations, _TARGET]
        self._replay = LabelReplay(inputs, most_steps=settings.alphazero.replay_steps)
        self._moments = torch.zeros(3, dtype=torch.float64, device=self.device)  # of targets: count, sum, squares

    def learn(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, rng: np.random.Generator, shard: Shard
    ) -> Metrics:
        settings, targets = self.setup.settings.alphazero, self._value_targets(trajectories)
        observations = trajectories.observations | {_TARGET: targets}
        self._replay.add(replace(trajectories, observations=observations, labels=self._labels(trajectories)))
        moments = self._moments.new_tensor([(targets.astype(np.float64) ** power).sum() for power in range(3)])
        self._moments.mul_(TARGET_DECAY).add_(moments)
        self.policy.rescale_values(*mean_and_deviation(self._moments, smallest=1e-3))
        if coefficients.policy_lr_scale:
            self.track_inputs(self.policy, trajectories.observations, np.arange(trajectories.steps), shard)
        count = math.ceil(settings.replay_ratio * trajectories.steps / settings.minibatch_steps) if self._replay else 0
        rows = [self._step(coefficients, rng) for _ in range(count)]
        self.require_finite(self.policy)
        return {name: float(torch.stack([row[name] for row in rows]).mean()) for name in (rows[0] if rows else ())}

    def _labels(self, trajectories: TrajectoryBatch) -> Arrays:
        """The search's policy, or the action where that was demonstrated."""
        ((name, head),) = self.policy.view.actions.items()
        demonstrated = point_mass(head, trajectories.actions[name])
        searched = trajectories.labels.get(name, np.float32(0))
        return {name: np.where(trajectories.demonstrated[:, None], demonstrated, searched)}

    @torch.no_grad()
    def _value_targets(self, trajectories: TrajectoryBatch) -> np.ndarray:  # [N]
        settings, following = self.setup.settings, np.zeros(0, np.float32)
        if trajectories.continues.any():
            inputs = map(self.on_device, (trajectories.next_observations, trajectories.next_masks))
            following = self.policy.evaluate_steps(*inputs)[1].cpu().numpy()
        values, before_random = trajectories.observations[SEARCH].T
        lambdas = np.where(trajectories.demonstrated, 1, np.where(before_random, 0, settings.ppo.gae_lambda))
        return lambda_returns(trajectories, values, lambdas, following, settings.ppo.gamma)

    def _step(self, coefficients: Coefficients, rng: np.random.Generator) -> dict[str, Tensor]:
        self.setup.before_pass()
        settings, policy = self.setup.settings, self.policy
        observations, masks, labels = map(self.on_device, self._replay.sample(settings.alphazero.minibatch_steps, rng))
        targets = observations.pop(_TARGET)
        distribution, values = policy.evaluate_steps(observations, masks)
        policy_loss = distribution.cross_entropy(labels, policy.settings.sharpening).mean()
        value_loss = 0.5 * ((values - targets) / policy.value_scale).square().mean()
        policy.zero_grad()
        (policy_loss + settings.ppo.value_weight * value_loss).backward()
        grad_norm = torch.nn.utils.clip_grad_norm_(policy.parameters(), settings.ppo.max_grad_norm)
        self._optimiser.step(coefficients.learning_rate, coefficients.policy_lr_scale)
        with torch.no_grad():
            (entropy,) = distribution.entropies({})
            losses = {"policy_loss": policy_loss.detach(), "value_loss": value_loss.detach()}
            return losses | {"entropy": entropy.mean(), "grad_norm": grad_norm}

    def tensors(self) -> Tensors:
        return {"value_moments": self._moments} | self._optimiser.state()

    def load_tensors(self, saved: Arrays) -> bool:
        if "value_moments" in saved:
            self._moments.copy_(torch.tensor(saved["value_moments"]))
            self._optimiser.restore(saved)
        return "value_moments" in saved

    def steps_at_once(self, trajectories: TrajectoryBatch) -> tuple[str, int]:
        return "alphazero.minibatch_steps", self.setup.settings.alphazero.minibatch_steps

    @classmethod
    def optimiser_steps(cls, settings: AlgorithmSettings) -> tuple[int, str]:
        count = settings.alphazero.replay_ratio * settings.ppo.batch_steps / settings.alphazero.minibatch_steps
        return int(count), "lower alphazero.replay_ratio or ppo.batch_steps, or raise alphazero.minibatch_steps"

    @classmethod
    def footprint(cls, settings: AlgorithmSettings, view: View, step_bytes: float, pass_bytes: float) -> Footprint:
        own, label_bytes = settings.alphazero, 4 * sum(head.size for head in view.actions.values())
        return Footprint(
            {
                "alphazero.minibatch_steps": own.minibatch_steps * (step_bytes + label_bytes + pass_bytes),
                "alphazero.replay_steps": own.replay_steps * (step_bytes + label_bytes),
            }
        )
