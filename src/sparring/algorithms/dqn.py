"""Double (arXiv:1509.06461), dueling (arXiv:1511.06581) DQN with n-step targets and masks. Shapes: n steps, A choices.

It learns an ordinary `Policy`, whose value layer is the state's value and whose logits are the advantages. With several
heads, an action's value is the state's plus the advantage of each head that it uses.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.algorithms.adam import Adam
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
from sparring.algorithms.replay_buffer import ReplayBuffer
from sparring.algorithms.settings import AlgorithmSettings
from sparring.core.game import Arrays
from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.encoders import Tensors
from sparring.models.heads import ActionDistribution, Choice
from sparring.models.policy import Policy, ValueMeaning

_NORMALISER_STEPS = 2048  # of each batch: plenty for the mean and deviation of the observations


@dataclass(frozen=True)
class ActionValues:
    values: Tensor  # [n]
    advantages: Tensors  # head: [n, A] in units of `scale`; far below any other where masked
    scale: Tensor
    distribution: ActionDistribution

    @staticmethod
    def of(network: Policy, observations: Tensors, masks: Tensors) -> "ActionValues":
        distribution, values = network.evaluate_steps(observations, masks)
        return ActionValues(values, distribution.advantages(masks), network.value_scale, distribution)

    def of_actions(self, actions: Tensors) -> Tensor:  # [n]
        chosen = {name: Choice(advantages).log_prob(actions[name]) for name, advantages in self.advantages.items()}
        return self.values + self.scale * self.distribution.sum_used(chosen, actions)

    def best_actions(self) -> Tensors:
        return self.distribution.greedy()

    def softmax(self, temperature: float) -> ActionDistribution:
        parts = {
            name: Choice((advantages / temperature).log_softmax(1)) for name, advantages in self.advantages.items()
        }
        return ActionDistribution(self.distribution.heads, dict(parts))


def double_q_targets(returns: Tensor, discounts: Tensor, online: ActionValues, target: ActionValues) -> Tensor:
    """[n] the online network picks the next action, and the target network says what it is worth."""
    return returns + discounts * target.of_actions(online.best_actions())


def dqn_loss(now: ActionValues, actions: Tensors, targets: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean Huber loss, and the errors [n], both in units of the targets' spread."""
    errors = (targets - now.of_actions(actions)) / now.scale
    return (weights * functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")).mean(), errors.detach()


class DQNLearner(Learner):
    """`policy` is the online network with its advantages divided by the temperature, so it acts almost greedily."""

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self._settings = setup.settings.dqn
        self.policy.value_meaning = ValueMeaning(kind="best_action", temperature=self._settings.temperature)
        self.reset_optimiser()

    def reset_optimiser(self, temperature: float | None = None) -> None:
        """`temperature` is that of the policy's weights, if it differs from the setting."""
        settings = self._settings
        self._online = copy.deepcopy(self.policy)
        self._temperature = temperature or settings.temperature
        _scale_advantages(self._online, self._temperature)
        self._target = copy.deepcopy(self._online)
        self._optimiser = Adam(dict(self._online.named_parameters()))
        self._buffer = ReplayBuffer(
            settings.replay_steps, settings.n_steps, self.setup.settings.ppo.gamma, settings.priority
        )
        self._moments = torch.zeros(3, dtype=torch.float64, device=self.device)  # of targets: count, sum, squares
        self._steps = 0  # of the optimiser

    def learn(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, rng: np.random.Generator, shard: Shard
    ) -> Metrics:
        settings, online = self._settings, self._online
        self._buffer.add(trajectories)
        rows = rng.permutation(trajectories.steps)[:_NORMALISER_STEPS]
        if coefficients.policy_lr_scale:
            self.track_inputs(online, trajectories.observations, rows, shard)

        minibatches = math.ceil(settings.replay_ratio * trajectories.steps / settings.minibatch_steps)
        indices, weights = self._buffer.sample(minibatches * settings.minibatch_steps, settings.importance, rng)
        self._moments *= TARGET_DECAY
        parts = zip(np.array_split(indices, minibatches), np.array_split(weights, minibatches), strict=True)
        metrics = [self._step(*part, coefficients) for part in parts]

        mean, scale = mean_and_deviation(self._moments, smallest=1e-3)
        if coefficients.policy_lr_scale:  # else the logits keep their size, and so the policy stays as it is
            _scale_advantages(online, online.value_scale / scale)
        online.rescale_values(mean, scale)
        self.require_finite(online)
        self.policy.load_state_dict(online.state_dict())
        self._temperature = settings.temperature
        _scale_advantages(self.policy, 1 / self._temperature)
        return {name: sum(row[name] for row in metrics) / len(metrics) for name in metrics[0]}

    def _step(self, indices: np.ndarray, weights: np.ndarray, coefficients: Coefficients) -> Metrics:
        self.setup.before_pass()
        if self._steps % self._settings.target_every == 0:
            self._target.load_state_dict(self._online.state_dict())
        self._steps += 1
        sampled, count = self._buffer.transitions(indices), len(indices)
        observations, masks, actions = map(self.on_device, (sampled.observations, sampled.masks, sampled.actions))
        tensors = self.on_device(
            {
                "returns": sampled.returns,
                "discounts": sampled.discounts,
                "demonstrated": sampled.demonstrated,
                "weights": weights,
            }
        )

        def evaluated(network: Policy, rows: slice) -> ActionValues:
            return ActionValues.of(
                network, *({name: t[rows] for name, t in part.items()} for part in (observations, masks))
            )

        with torch.no_grad():
            next_values = [evaluated(network, slice(count, None)) for network in (self._online, self._target)]
            targets = double_q_targets(tensors["returns"], tensors["discounts"], *next_values)
        now = evaluated(self._online, slice(count))
        loss, errors = dqn_loss(now, actions, targets, tensors["weights"])
        metrics = {"value_loss": loss, "target": targets.mean()}
        if coefficients.imitation and sampled.demonstrated.any():
            # It is scaled by the temperature, so that its gradient on an advantage is about as large as a TD error's.
            temperature = self._settings.temperature
            imitation_loss = -now.softmax(temperature).log_prob(actions)
            loss = loss + coefficients.imitation * temperature * (imitation_loss * tensors["demonstrated"]).mean()
        self._online.zero_grad()
        loss.backward()
        metrics["grad_norm"] = torch.nn.utils.clip_grad_norm_(
            self._online.parameters(), self.setup.settings.ppo.max_grad_norm
        )
        if not (loss + metrics["grad_norm"]).isfinite():
            raise self.diverged("the loss or its gradient")
        self._optimiser.step(coefficients.learning_rate, coefficients.policy_lr_scale)
        self._buffer.prioritise(indices, errors.cpu().numpy())
        self._moments += torch.stack([tensors["weights"] * targets.double() ** power for power in range(3)]).sum(1)
        return {name: float(value.detach()) for name, value in metrics.items()}

    def tensors(self) -> Tensors:
        temperature = torch.tensor(self._temperature, dtype=torch.float64)
        return {"target_moments": self._moments, "temperature": temperature} | self._optimiser.state()

    def load_tensors(self, saved: Arrays) -> bool:
        self.reset_optimiser(float(saved.get("temperature", 0)))
        if "target_moments" in saved:
            self._moments.copy_(torch.tensor(saved["target_moments"]))
            self._optimiser.restore(saved)
        return "target_moments" in saved

    def steps_at_once(self, trajectories: TrajectoryBatch) -> tuple[str, int]:
        return "dqn.minibatch_steps", self._settings.minibatch_steps

    @classmethod
    def optimiser_steps(cls, settings: AlgorithmSettings) -> tuple[int, str]:
        count = int(settings.dqn.replay_ratio * settings.ppo.batch_steps / settings.dqn.minibatch_steps)
        return count, "lower dqn.replay_ratio or ppo.batch_steps, or raise dqn.minibatch_steps"

    @classmethod
    def footprint(cls, settings: AlgorithmSettings, view: View, step_bytes: float, pass_bytes: float) -> Footprint:
        dqn = settings.dqn
        update_bytes = {
            "dqn.minibatch_steps": dqn.minibatch_steps * (2 * step_bytes + pass_bytes),
            "dqn.replay_ratio": 24 * dqn.replay_ratio * settings.ppo.batch_steps,  # the sampled indices and weights
        }
        # The online and the target network are two more copies.
        return Footprint(update_bytes, weight_copies=6, buffer_steps={"dqn.replay_steps": dqn.replay_steps})


@torch.no_grad()
def _scale_advantages(network: Policy, factor: float | Tensor) -> None:
    for parameter in network.heads.output.parameters():
        parameter.mul_(factor)
