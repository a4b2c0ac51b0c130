"""Turns batches of experience into updates of one policy by DQN."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.adam import Adam
from sparring.algorithms.dqn import ActionValues, double_q_targets, dqn_loss
from sparring.algorithms.losses import Coefficients
from sparring.algorithms.numerics import TARGET_MEMORY, diverged, mean_and_deviation, require_finite_weights
from sparring.algorithms.replay_buffer import ReplayMemory
from sparring.algorithms.rollback import whole_or_undone
from sparring.config.settings import DQNSettings, PPOSettings
from sparring.core.game import Arrays
from sparring.core.trajectories import Chunk
from sparring.models.encoders import Tensors
from sparring.models.policy import Policy, as_arrays
from sparring.models.precision import FLOAT32, Arithmetic, moved

_NORMALISER_SAMPLE = 2048  # steps


@dataclass(frozen=True)
class QStats:
    means: dict[str, float]

    def figures(self) -> dict[str, float]:
        return self.means


class QLearner:
    """`policy` is the online network with its advantages over the temperature, so sampling it is nearly greedy."""

    def __init__(
        self,
        policy: Policy,
        common: PPOSettings,
        settings: DQNSettings,
        device: torch.device,
        *,
        arithmetic: Arithmetic = FLOAT32,
        before_pass: Callable[[], None] = lambda: None,
    ) -> None:
        policy.place(device, arithmetic)
        self.policy = policy
        self.version = 0
        self._common, self._settings, self._device, self._before_pass = common, settings, device, before_pass
        self.forget()

    def forget(self, temperature: float | None = None) -> None:
        """Start again from the policy's weights, which were made at `temperature` if that is not today's."""
        settings = self._settings
        self._online = copy.deepcopy(self.policy)
        self._temperature = temperature or settings.temperature  # that `policy` has now
        _scale_advantages(self._online, self._temperature)
        self._target = copy.deepcopy(self._online)
        self._optimiser = Adam(dict(self._online.named_parameters()))
        self._memory = ReplayMemory(settings.replay_steps, settings.n_steps, self._common.gamma, settings.priority)
        self._moments = torch.zeros(3, dtype=torch.float64, device=self._device)  # of targets, as in `Learner`
        self._steps = 0  # of the optimiser

    def update(self, chunk: Chunk, coefficients: Coefficients, seed: int) -> QStats:
        with whole_or_undone(self, self._device, "dqn.minibatch_steps", self._settings.minibatch_steps):
            return self._update(chunk, coefficients, seed)

    def saved_tensors(self) -> Tensors:
        weights = {f"policy/{name}": value for name, value in self.policy.state_dict().items()}
        return weights | {"target_moments": self._moments} | self._optimiser.state()

    def _update(self, chunk: Chunk, coefficients: Coefficients, seed: int) -> QStats:
        settings, rng, online = self._settings, np.random.default_rng(seed), self._online
        self._memory.add(chunk)
        rows = rng.permutation(chunk.steps)[:_NORMALISER_SAMPLE]
        sample = self._moved({name: array[rows] for name, array in chunk.observations.items()})
        if coefficients.policy_rate:
            online.absorb_input_moments(online.input_moments(sample))
        minibatches = math.ceil(settings.replay_ratio * chunk.steps / settings.minibatch_steps)
        places, weights = self._memory.draw(minibatches * settings.minibatch_steps, settings.importance, rng)
        self._moments *= TARGET_MEMORY
        parts = zip(np.array_split(places, minibatches), np.array_split(weights, minibatches), strict=True)
        figures = [self._step(*part, coefficients) for part in parts]
        mean, scale = mean_and_deviation(self._moments, smallest=1e-3)
        if coefficients.policy_rate:  # else the logits keep their size, and so the policy stays as it is
            _scale_advantages(online, online.value_scale / scale)
        online.rescale_values(mean, scale)
        require_finite_weights(self.version, online)
        self.policy.load_state_dict(online.state_dict())
        self._temperature = settings.temperature
        _scale_advantages(self.policy, 1 / self._temperature)
        self.version += 1
        means = {name: sum(row[name] for row in figures) / len(figures) for name in figures[0]}
        return QStats(means)

    def state(self) -> Arrays:
        own = {"target_moments": self._moments, "version": torch.tensor(self.version)}
        own["temperature"] = torch.tensor(self._temperature, dtype=torch.float64)
        return as_arrays(own | self._optimiser.state())

    def restore(self, state: Arrays) -> bool:
        """False if the state is another algorithm's."""
        self.forget(float(state.get("temperature", 0)))
        self.version = int(state["version"])
        if "target_moments" in state:
            self._moments.copy_(torch.tensor(state["target_moments"]))
            self._optimiser.restore(state)
        return "target_moments" in state

    def _step(self, places: np.ndarray, weights: np.ndarray, coefficients: Coefficients) -> dict[str, float]:
        self._before_pass()
        if self._steps % self._settings.target_every == 0:
            self._target.load_state_dict(self._online.state_dict())
        self._steps += 1
        drawn, count = self._memory.transitions(places), len(places)
        observations, masks, actions = map(self._moved, (drawn.observations, drawn.masks, drawn.actions))
        own = self._moved(
            {"returns": drawn.returns, "discounts": drawn.discounts, "shown": drawn.shown, "weights": weights}
        )

        def judged(network: Policy, rows: slice) -> ActionValues:
            return ActionValues.of(
                network, *({name: t[rows] for name, t in part.items()} for part in (observations, masks))
            )

        with torch.no_grad():
            sequels = [judged(network, slice(count, None)) for network in (self._online, self._target)]
            targets = double_q_targets(own["returns"], own["discounts"], *sequels)
        now = judged(self._online, slice(count))
        loss, errors = dqn_loss(now, actions, targets, own["weights"])
        figures = {"value_loss": loss, "target": targets.mean()}
        if coefficients.imitation and drawn.shown.any():
            # Times the temperature, so that its pull on an advantage is of the same order as an error's.
            temperature = self._settings.temperature
            surprise = -now.softmax(temperature).log_prob(actions)
            loss = loss + coefficients.imitation * temperature * (surprise * own["shown"]).mean()
        self._online.zero_grad()
        loss.backward()
        figures["grad_norm"] = torch.nn.utils.clip_grad_norm_(self._online.parameters(), self._common.max_grad_norm)
        if not (loss + figures["grad_norm"]).isfinite():
            raise diverged("the loss or its gradient", self.version)
        self._optimiser.step(coefficients.learning_rate, coefficients.policy_rate)
        self._memory.prioritise(places, errors.cpu().numpy())
        self._moments += torch.stack([own["weights"] * targets.double() ** power for power in range(3)]).sum(1)
        return {name: float(value.detach()) for name, value in figures.items()}

    def _moved(self, arrays: Arrays) -> Tensors:
        return {name: moved(array, self._device) for name, array in arrays.items()}


@torch.no_grad()
def _scale_advantages(network: Policy, factor: float | Tensor) -> None:
    for parameter in network.heads.output.parameters():
        parameter.mul_(factor)
