"""COMA (arXiv:1705.08926). Shapes: N steps, K next observations, A choices of a head.

It departs from the paper where actors run ahead of the learner: the policy's gradient is taken through PPO's clipped
ratio, and a trace fades with the ratio as V-trace's does. With no lag both are the paper's. An entropy bonus explores
in place of its epsilon. A seat with several heads has a counterfactual for each.

Earlier steps may be replayed for the critic. Their targets are V-trace's, which correct for the seat's own policy
having changed, but not for its team-mates'.
"""

import copy
import math
from collections import deque
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.learner import Coefficients, Footprint, Metrics, Shard
from sparring.algorithms.mappo import CentralCritic, MAPPOLearner
from sparring.algorithms.ppo import StepLosses, clipped_policy_loss
from sparring.algorithms.settings import AlgorithmSettings
from sparring.algorithms.teamwork import ACTIONS
from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import Tensors
from sparring.models.heads import Choice

_REPLAYED_BATCHES = 4  # that one pass draws its segments from


def counterfactual_advantage(action_values: Tensor, probabilities: Tensor, actions: Tensor) -> Tensor:
    """[N] equation 4: the value [N, A] of the choice made, less the policy's mean with the others' choices fixed."""
    return _of_choice(action_values, actions) - (probabilities * action_values).sum(1)


def td_lambda_targets(
    batch: TensorBatch, taken: Tensor, values: Tensor, ratios: Tensor, *, gamma: float, gae_lambda: float
) -> Tensor:
    """[N] from the values of the actions `taken` [N]. Where the policy took none, `values` [N + K] stand in."""
    taken = torch.where(batch.demonstrated > 0, values[: len(taken)], taken)
    return taken + batch.vtrace(torch.cat([taken, values[len(taken) :]]), ratios, gamma=gamma, gae_lambda=gae_lambda)[1]


class CounterfactualCritic(CentralCritic):
    """Also the value of each of a seat's choices, with those of its team-mates and its other heads held fixed."""

    target: "CounterfactualCritic"

    def __init__(self, view: View, settings: PolicySettings) -> None:
        super().__init__(view, settings)
        self._sizes = {name: head.size for name, head in view.actions.items()}
        self._team = view.observations[ACTIONS].shape[0] // len(self._sizes)
        choices, width = sum(self._sizes.values()), self.trunk.size
        self.joint = nn.Linear(width + self._team * choices, width)
        self.own = nn.Linear(choices, width)
        self.gains = nn.Linear(width, choices)
        self._initialise({self.value: 0.1, self.gains: 0.01})
        self.target = copy.deepcopy(self).requires_grad_(False)

    def action_values(self, observations: Tensors, actions: Tensors) -> tuple[Tensor, Tensors]:
        """State values [N + K], and for each head [N, A]: the state's value plus what that choice gains."""
        values, features = self(observations)
        own = [functional.one_hot(actions[name].long(), size).float() for name, size in self._sizes.items()]
        steps = len(own[0])
        mates = observations[ACTIONS][:steps].unflatten(1, (self._team, -1)).unbind(2)  # each head's [N, team]
        mates_one_hot = [
            (chosen.unsqueeze(2) == torch.arange(1, size + 1, device=chosen.device)).flatten(1)
            for chosen, size in zip(mates, self._sizes.values(), strict=True)
        ]
        joint = self.joint(torch.cat([features[:steps], *mates_one_hot], dim=1))
        action_values, start = {}, 0
        for index, (name, size) in enumerate(self._sizes.items()):
            hidden = joint
            if len(own) > 1:
                hidden = joint + self.own(torch.cat([part * (n != index) for n, part in enumerate(own)], dim=1))
            gains = self.gains(hidden.relu())[:, start : start + size]
            action_values[name], start = values[:steps, None] + gains * self.value_scale, start + size
        return values, action_values

    @torch.no_grad()
    def rescale_values(self, mean: Tensor, scale: Tensor) -> None:
        for parameter in self.gains.parameters():
            parameter.mul_(self.value_scale / scale)
        super().rescale_values(mean, scale)

    @torch.no_grad()
    def update_target(self, rate: float = 1) -> None:
        """Moves its weights `rate` of the way. It takes the units at once, or a mean would mix different ones."""
        own = self.state_dict()
        self.target.rescale_values(self.value_mean, self.value_scale)
        for name, parameter in self.target.named_parameters():
            parameter.lerp_(own[name], rate)
        for name, buffer in self.target.named_buffers():
            buffer.copy_(own.get(name, buffer))


class COMALearner(MAPPOLearner):
    central_critic: CounterfactualCritic
    critic_class = CounterfactualCritic

    def learn(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, rng: np.random.Generator, shard: Shard
    ) -> Metrics:
        settings = self.setup.settings.coma
        if settings.replay_steps:
            self._replay_rng = rng.spawn(1)[0]  # `rng` must stay the same in all processes
        metrics = super().learn(trajectories, coefficients, rng, shard)
        self._earlier.append(trajectories)
        kept = sum(batch.steps for batch in self._earlier) * shard.processes
        while self._earlier and kept - self._earlier[0].steps * shard.processes >= settings.replay_steps:
            kept -= self._earlier.popleft().steps * shard.processes
        if (self.version + 1) % settings.target_every == 0:
            self.central_critic.update_target(settings.target_rate)
        return metrics

    def reset_optimiser(self) -> None:
        super().reset_optimiser()
        self._earlier: deque[TrajectoryBatch] = deque()

    def _replay(self, played_steps: int, coefficients: Coefficients) -> None:
        super()._replay(played_steps, coefficients)
        wanted = self.setup.settings.coma.replay_ratio * played_steps if self._earlier else 0
        passes = math.ceil(wanted / self.settings.pass_steps)
        for _ in range(passes):
            parts = []
            for number in self._replay_rng.integers(len(self._earlier), size=_REPLAYED_BATCHES):
                earlier = self._earlier[number]
                count = math.ceil(wanted / passes / _REPLAYED_BATCHES * earlier.segments / earlier.steps)
                parts.append(earlier.select(self._replay_rng.integers(earlier.segments, size=count)))
            batch = TensorBatch.of(TrajectoryBatch.join(parts), self.device, coefficients.largest_reward)
            (self.settings.value_weight * self.replayed_value_loss(batch) @ (1 - batch.demonstrated)).backward()

    def replayed_value_loss(self, batch: TensorBatch) -> Tensor:  # [N]
        critic, settings = self.central_critic, self.settings
        with torch.no_grad():
            ratios = batch.log_ratios(self.policy.distribution(batch.observations, batch.masks, batch.layout)).exp()
            old_values = critic.target(batch.observations)[0]
            targets, advantages = batch.vtrace(old_values, ratios, gamma=settings.gamma, gae_lambda=settings.gae_lambda)
        values, action_values = critic.action_values(batch.observations, batch.actions)
        return self._value_loss(batch, values, action_values, targets, old_values[: len(targets)] + advantages)

    def _value_loss(
        self, batch: TensorBatch, values: Tensor, action_values: Tensors, targets: Tensor, action_targets: Tensor
    ) -> Tensor:
        errors = [action_targets - _of_choice(own, batch.actions[name]) for name, own in action_values.items()]
        squares = (targets - values[: len(targets)]).square() + sum(error.square() for error in errors) / len(errors)
        return 0.5 * squares / self.central_critic.value_scale.square()

    @classmethod
    def footprint(cls, settings: AlgorithmSettings, view: View, step_bytes: float, pass_bytes: float) -> Footprint:
        footprint, steps = super().footprint(settings, view, step_bytes, pass_bytes), settings.coma.replay_steps
        return replace(footprint, buffer_steps={"coma.replay_steps": steps} if steps else {})

    def step_losses(self, batch: TensorBatch) -> StepLosses:
        settings, critic, actions = self.settings, self.central_critic, batch.actions
        first = next(iter(self.policy.view.actions))
        distribution = self.policy.distribution(batch.observations, batch.masks, batch.layout)
        log_ratios = batch.log_ratios(distribution)
        ratios = log_ratios.detach().exp()
        with torch.no_grad():
            old_values, old_action_values = critic.target.action_values(batch.observations, actions)
            taken = _of_choice(old_action_values[first], actions[first])
            targets = td_lambda_targets(
                batch, taken, old_values, ratios, gamma=settings.gamma, gae_lambda=settings.gae_lambda
            )
        values, action_values = critic.action_values(batch.observations, actions)
        losses, deviation = {}, self.advantage_scale[1]  # the baseline has already taken the mean out
        for name, part in distribution.parts.items():
            assert isinstance(part, Choice)
            with torch.no_grad():
                advantages = counterfactual_advantage(action_values[name], part.log_probs.exp(), actions[name])
            log_prob = part.log_prob(actions[name])
            # The joint ratio, with only this head's gradient.
            own_ratios = ratios * (log_prob - log_prob.detach()).exp()
            losses[name] = clipped_policy_loss(own_ratios, advantages / deviation, clip=settings.clip)
        return StepLosses(
            distribution,
            log_ratios,
            policy_loss=distribution.sum_used(losses, actions),
            value_loss=self._value_loss(batch, values, action_values, targets, targets),
            # These set the scale. If the counterfactual ones did, an untrained critic's noise would be full-sized.
            advantages=targets - values[: len(targets)],
            targets=targets,
            errors=targets - _of_choice(action_values[first], actions[first]),
        )


def _of_choice(action_values: Tensor, actions: Tensor) -> Tensor:
    return action_values.gather(1, actions.long().unsqueeze(1)).squeeze(1)
