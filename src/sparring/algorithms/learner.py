"""Turns batches of experience into updates of one policy."""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.adam import Adam
from sparring.algorithms.batch import Batch
from sparring.algorithms.coma import coma_loss
from sparring.algorithms.critics import CentralCritic, CounterfactualCritic
from sparring.algorithms.losses import Coefficients, Sum
from sparring.algorithms.numerics import TARGET_MEMORY, diverged, mean_and_deviation, require_finite_weights
from sparring.algorithms.ppo import ppo_loss
from sparring.algorithms.rollback import is_out_of_memory, whole_or_undone
from sparring.config.settings import PPOSettings
from sparring.core.game import Arrays, under
from sparring.core.trajectories import Chunk
from sparring.models.encoders import Tensors
from sparring.models.network import Network
from sparring.models.policy import Policy, as_arrays, as_tensors
from sparring.models.precision import FLOAT32, Arithmetic, moved

log = logging.getLogger(__name__)

ADVANTAGE_MEMORY = 0.9  # kept of the running moments at each optimiser step
NORMALISER_SAMPLE = 256  # segments of each batch that are plenty for a mean and a deviation


@dataclass(frozen=True)
class UpdateStats:
    policy_loss: float
    value_loss: float
    entropy: float
    kl: float  # from the policy that acted
    clip_fraction: float
    reference_kl: float
    explained_variance: float
    grad_norm: float
    shown_share: float
    imitation_loss: float  # 0 where nothing was shown
    head_entropies: dict[str, float]  # they add up to `entropy`

    def figures(self) -> dict[str, float]:
        figures = asdict(self)
        heads = figures.pop("head_entropies")
        if not self.shown_share:
            del figures["shown_share"], figures["imitation_loss"]
        return figures | {f"entropy_of/{name}": value for name, value in heads.items() if len(heads) > 1}


@dataclass(frozen=True)
class Share:
    """One process's part of a batch of `segments`, which are dealt out in turn to `processes`."""

    segments: int
    rank: int = 0
    processes: int = 1

    def of(self, batch: Chunk) -> Chunk:
        return batch.select(np.arange(self.rank, self.segments, self.processes))

    def among(self, segments: np.ndarray) -> np.ndarray:
        """Where those of the batch's `segments` that are this process's stand in its part."""
        return segments[segments % self.processes == self.rank] // self.processes


class Learner:
    def __init__(
        self,
        policy: Policy,
        settings: PPOSettings,
        device: torch.device,
        *,
        critic: CentralCritic | None = None,
        reference: Policy | None = None,
        arithmetic: Arithmetic = FLOAT32,
        before_pass: Callable[[], None] = lambda: None,
    ) -> None:
        for network in filter(None, (policy, critic, reference)):
            network.place(device, arithmetic)
        self.policy, self.critic, self.reference = policy, critic, reference
        self.version = 0  # updates so far
        self.settings = settings
        self.device = device
        self._before_pass = before_pass
        self._networks: list[Network] = [policy, *([critic] if critic else [])]
        named = [*policy.named_parameters(), *(critic.named_parameters("central") if critic else ())]
        self._named_parameters = {name: parameter for name, parameter in named if parameter.requires_grad}
        self._parameters = list(self._named_parameters.values())
        self._gradient = torch.zeros(sum(parameter.numel() for parameter in self._parameters), device=device)
        parts = self._gradient.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)  # one flat gradient: one call to zero, sum, measure or scale
        self.forget()

    def forget(self) -> None:
        """Drop all that was gathered about earlier weights."""
        self._optimiser = Adam(self._named_parameters)
        # For advantages, then targets: the weight of what was seen, its sum, and its sum of squares.
        self._moments = torch.zeros(2, 3, dtype=torch.float64, device=self.device)

    def update(
        self,
        chunk: Chunk,
        coefficients: Coefficients,
        seed: int,
        share: Share | None = None,
        sum_across: Callable[[list[Tensor]], None] = lambda tensors: None,
    ) -> UpdateStats:
        """Where processes share a batch, `chunk` is this one's part, and `sum_across` adds up tensors in place."""
        with whole_or_undone(self, self.device, "ppo.pass_steps", min(self.settings.pass_steps, chunk.steps)):
            return self._update(chunk, coefficients, seed, share or Share(chunk.segments), sum_across)

    def saved_tensors(self) -> Tensors:
        weights = {f"policy/{name}": value for name, value in self.policy.state_dict().items()}
        return weights | self._own_tensors()

    def _update(
        self,
        chunk: Chunk,
        coefficients: Coefficients,
        seed: int,
        share: Share,
        sum_across: Callable[[list[Tensor]], None],
    ) -> UpdateStats:
        settings, rng = self.settings, np.random.default_rng(seed)
        if self._moments[0, 0] == 0:
            with torch.no_grad():
                first = self._run_passes(chunk, np.arange(chunk.segments), coefficients)
            sum_across([first])
            _require_memory(first)
            self._track_advantages(first)
            self._track_targets(first)
        totals = self._no_sums()
        norms = []
        for _ in range(settings.epochs):
            for segments in np.array_split(rng.permutation(share.segments), settings.minibatches):
                self._gradient.zero_()
                sums = self._run_passes(chunk, share.among(segments), coefficients)
                sum_across([sums, self._gradient])
                _require_memory(sums)
                if sums[Sum.STEPS] + sums[Sum.SHOWN_STEPS] > 0:
                    norms.append(self._step(sums, coefficients))
                    totals += sums
        self._track_targets(totals)
        # Only now, so that the batch was judged by the very function that played it.
        sample = share.among(rng.permutation(share.segments)[:NORMALISER_SAMPLE])
        moving = self._networks if coefficients.policy_rate else self._networks[1:]
        self._track_inputs(moving, chunk, sample, sum_across)
        require_finite_weights(self.version, *self._networks)
        self.version += 1
        if self.critic:
            self.critic.after_update(self.version)
        return _summarise(totals.cpu().numpy(), norms, list(self.policy.view.actions))

    def state(self) -> Arrays:
        """All that `restore` needs, beside the policy."""
        return as_arrays(self._own_tensors() | {"version": torch.tensor(self.version)})

    def restore(self, state: Arrays) -> bool:
        """False if the state holds no critic that suits this learner."""
        self.version = int(state["version"])
        if "moments" not in state:  # DQN's
            return False
        saved_critic, own_critic = under(state, "central/"), self.critic.state_dict() if self.critic else {}
        if {name: a.shape for name, a in saved_critic.items()} != {name: t.shape for name, t in own_critic.items()}:
            log.info("the algorithm or the teams have changed, so the critic and the optimiser start afresh")
            return False
        if self.critic:
            self.critic.load_state_dict(as_tensors(saved_critic))
        self._moments.copy_(torch.tensor(state["moments"]))
        self._optimiser.restore(state)
        return True

    def _own_tensors(self) -> Tensors:
        critic = self.critic.state_dict() if self.critic else {}
        return {"moments": self._moments} | self._optimiser.state() | {f"central/{n}": t for n, t in critic.items()}

    def _no_sums(self) -> Tensor:
        return torch.zeros(len(Sum) + len(self.policy.view.actions), dtype=torch.float64, device=self.device)

    def _run_passes(self, chunk: Chunk, segments: np.ndarray, coefficients: Coefficients) -> Tensor:
        sums = self._no_sums()
        passes = min(len(segments), math.ceil(chunk.lengths[segments].sum() / self.settings.pass_steps))
        scale = mean_and_deviation(self._moments[0], smallest=1e-6)
        try:
            for part in np.array_split(segments, passes) if passes else ():
                sums += self._run_pass(chunk.select(part), coefficients, scale)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            sums[Sum.STEPS] = -math.inf  # other processes wait for these sums, and so learn of it too
        return sums

    def _run_pass(self, part: Chunk, coefficients: Coefficients, scale: tuple[Tensor, Tensor]) -> Tensor:
        self._before_pass()
        given = (self.policy, Batch.of(part, self.device), self.settings, coefficients, scale, self.reference)
        if isinstance(self.critic, CounterfactualCritic):
            loss, sums = coma_loss(*given, self.critic)
        else:
            loss, sums = ppo_loss(*given, self.critic)
        if loss.requires_grad:
            loss.backward()
        return sums

    def _step(self, sums: Tensor, coefficients: Coefficients) -> float:
        steps = float(sums[Sum.STEPS] + sums[Sum.SHOWN_STEPS])
        norm = float(torch.linalg.vector_norm(self._gradient)) / steps
        if not math.isfinite(norm + float(sums.sum())):
            raise diverged("the loss or its gradient", self.version)
        largest = self.settings.max_grad_norm
        self._gradient *= (largest / norm if norm > largest else 1) / steps
        self._optimiser.step(coefficients.learning_rate, coefficients.policy_rate)
        self._track_advantages(sums)
        return norm

    def _track_advantages(self, sums: Tensor) -> None:
        self._moments[0] = ADVANTAGE_MEMORY * self._moments[0] + sums[[Sum.STEPS, Sum.ADVANTAGE, Sum.ADVANTAGE_SQUARED]]

    def _track_targets(self, sums: Tensor) -> None:
        self._moments[1] = TARGET_MEMORY * self._moments[1] + sums[[Sum.STEPS, Sum.TARGET, Sum.TARGET_SQUARED]]
        if self._moments[1, 0] > 0:
            (self.critic or self.policy).rescale_values(*mean_and_deviation(self._moments[1], smallest=1e-3))

    def _track_inputs(
        self, networks: list[Network], chunk: Chunk, segments: np.ndarray, sum_across: Callable[[list[Tensor]], None]
    ) -> None:
        if not any(network.normalisers for network in networks):
            return
        rows = chunk.steps_of(segments)
        floats = {name: array[rows] for name, array in chunk.observations.items() if array.dtype == np.float32}
        observations = {name: moved(array, self.device) for name, array in floats.items()}
        for network in networks:
            moments = network.input_moments(observations)
            sum_across(moments)
            network.absorb_input_moments(moments)


def _require_memory(sums: Tensor) -> None:
    if sums[Sum.STEPS] == -math.inf:
        raise MemoryError


def _summarise(totals: np.ndarray, norms: list[float], heads: list[str]) -> UpdateStats:
    means = (totals / max(totals[Sum.STEPS], 1)).tolist()
    target_variance = means[Sum.TARGET_SQUARED] - means[Sum.TARGET] ** 2
    error_variance = means[Sum.ERROR_SQUARED] - means[Sum.ERROR] ** 2
    return UpdateStats(
        policy_loss=means[Sum.POLICY_LOSS],
        value_loss=means[Sum.VALUE_LOSS],
        entropy=means[Sum.ENTROPY],
        kl=means[Sum.KL],
        clip_fraction=means[Sum.CLIPPED],
        reference_kl=means[Sum.REFERENCE_KL],
        explained_variance=1 - error_variance / target_variance if target_variance > 0 else math.nan,
        grad_norm=sum(norms) / max(len(norms), 1),
        shown_share=totals[Sum.SHOWN_STEPS] / max(totals[Sum.STEPS] + totals[Sum.SHOWN_STEPS], 1),
        imitation_loss=totals[Sum.IMITATION_LOSS] / max(totals[Sum.SHOWN_STEPS], 1),
        head_entropies=dict(zip(heads, means[len(Sum) :], strict=True)),
    )
