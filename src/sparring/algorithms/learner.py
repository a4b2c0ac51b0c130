"""The interface that each algorithm's learner implements, and the safeguards that they share."""

import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.settings import AlgorithmSettings
from sparring.core.errors import DivergedError, SparringError
from sparring.core.game import Arrays
from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.encoders import Tensors
from sparring.models.kernels import torch_only
from sparring.models.network import Network
from sparring.models.own_encoder import is_own
from sparring.models.policy import Policy, as_arrays
from sparring.models.precision import CPU, FLOAT32, Precision, moved, tensor_float_32

Metrics = dict[str, float]

TARGET_DECAY = 0.95  # of the value targets' running moments, at each update
# Only torch's own allocator on a GPU has a class for it. The driver, cuBLAS, cuDNN and the CPU have only a message.
_NO_MEMORY = re.compile(r"out of memory|_ALLOC_FAILED|can't allocate memory|not enough memory")


class OutOfMemoryError(SparringError):
    """An update ran out of memory, and was undone."""


@dataclass(frozen=True)
class LearnerSetup:
    policy: Policy
    settings: AlgorithmSettings
    view: View  # of its trajectories: the policy's own view, and what the algorithm has actors add
    seed: int = 0  # for the first weights of any other network
    device: torch.device = CPU
    precision: Precision = FLOAT32
    reference: Policy | None = None  # the policy to stay close to
    before_pass: Callable[[], None] = lambda: None  # lets the trainer adjust torch's threads


@dataclass(frozen=True)
class Coefficients:
    """The numbers that change from one update to the next."""

    learning_rate: float
    entropy: float
    reference_kl: float
    imitation: float = 0
    log_barrier: float = 0
    policy_lr_scale: float = 1  # the share of `learning_rate` for all but the critic; 0 while the critic warms up
    largest_reward: float = 0  # in size, of recent batches; 0 if there has been none
    teacher: float = 0  # the labels' share of the policy's loss


@dataclass(frozen=True)
class Shard:
    """One process's part of a batch whose `segments` are dealt in turn to `processes`. By default it is all of it."""

    segments: int
    rank: int = 0
    processes: int = 1

    def of(self, trajectories: TrajectoryBatch) -> TrajectoryBatch:
        return trajectories.select(np.arange(self.rank, self.segments, self.processes))

    def local(self, segments: np.ndarray) -> np.ndarray:
        """Those of the whole batch's `segments` that this process has, as indices into its part."""
        return segments[segments % self.processes == self.rank] // self.processes

    def sum_tensors(self, tensors: list[Tensor]) -> None:
        """Adds up each tensor over all processes, in place."""

    def sum_metrics(self, metrics: Metrics) -> Metrics:
        return metrics


@dataclass(frozen=True)
class Sums:
    """The metrics of one pass, each summed over its steps. They stay on the device until they are read."""

    names: list[str]
    values: Tensor

    def __getitem__(self, name: str) -> Tensor:
        return self.values[self.names.index(name)]

    @staticmethod
    def read(passes: list["Sums"]) -> Metrics:
        """Their totals. It waits for the device once."""
        totals: Metrics = {}
        numbers = torch.cat([sums.values for sums in passes]).tolist() if passes else []
        for name, number in zip((name for sums in passes for name in sums.names), numbers, strict=True):
            totals[name] = totals.get(name, 0) + number
        return totals


@dataclass(frozen=True)
class Footprint:
    """What a learner needs in memory, for the estimate that is made before a run starts. Keys are those of settings."""

    update_bytes: dict[str, float]  # while it updates
    weight_copies: int = 4  # each weight has a gradient and Adam's two moments
    networks: tuple[nn.Module, ...] = ()  # that it trains beside the policy
    buffer_steps: dict[str, int] = field(default_factory=dict)  # that it keeps between updates


class Learner(ABC):
    """Turns batches of trajectories into updates of one policy, in place."""

    options: ClassVar[Mapping[str, bool | int | float]] = {}  # the keys of the table `own`, with their defaults
    second_derivatives: ClassVar[bool] = False  # whether its loss needs them

    def __init__(self, setup: LearnerSetup) -> None:
        self.setup, self.policy, self.device = setup, setup.policy, setup.device
        self.version = 0  # of the weights: up by 1 at each update, and by more when an exploiter starts afresh
        self.policy.place(setup.device, setup.precision)

    @property
    def own(self) -> Mapping[str, Any]:
        """The present value of each of `options`."""
        return self.setup.settings.own

    def update(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, seed: int, shard: Shard | None = None
    ) -> Metrics:
        """Makes one update. If it fails half way it is undone, so that the next checkpoint holds a whole one."""
        before = {}
        try:
            before = {name: tensor.clone() for name, tensor in self._changing_tensors().items()}
            rng = np.random.default_rng(seed)
            with tensor_float_32() if self.device.type == "cuda" else torch_only(self.second_derivatives):
                metrics = self.learn(trajectories, coefficients, rng, shard or Shard(trajectories.segments))
        except Exception as error:
            if is_out_of_memory(error):
                traceback.clear_frames(error.__traceback__)  # they hold the pass's tensors, and saving needs room
            for name, tensor in self._changing_tensors().items() if before else ():
                if name in before:
                    tensor.copy_(before[name])
                else:
                    tensor.zero_()  # Adam makes its moments at its first step, from zeros
            if not is_out_of_memory(error):
                raise
            key, steps = self.steps_at_once(trajectories)
            raise OutOfMemoryError(
                f"the learner ran out of memory on {self.device} in update {self.version + 1}, which was undone; "
                f"resume with a lower {key}, such as --set {key}={max(1, steps // 2)}"
            ) from None
        self.version += 1
        return metrics

    @abstractmethod
    def learn(
        self, trajectories: TrajectoryBatch, coefficients: Coefficients, rng: np.random.Generator, shard: Shard
    ) -> Metrics:
        """The update itself. `trajectories` is this process's `shard` of the batch."""

    @abstractmethod
    def reset_optimiser(self) -> None:
        """Drops all that was gathered about earlier weights."""

    @abstractmethod
    def tensors(self) -> Tensors:
        """What a checkpoint holds beside the policy. Those that an update changes must not be copies."""

    @abstractmethod
    def load_tensors(self, saved: Arrays) -> bool:
        """The inverse of `tensors`. False if another algorithm saved them, so that the critic is untrained."""

    def steps_at_once(self, trajectories: TrajectoryBatch) -> tuple[str, int]:
        """The key that limits the steps of one forward pass, and how many those are."""
        return "ppo.batch_steps", trajectories.steps

    @classmethod
    def optimiser_steps(cls, settings: AlgorithmSettings) -> tuple[int, str]:
        """How many one update takes, and what to change to have fewer."""
        return 1, ""

    @classmethod
    def footprint(cls, settings: AlgorithmSettings, view: View, step_bytes: float, pass_bytes: float) -> Footprint:
        """A step takes `step_bytes` to store, and `pass_bytes` more while it goes through the network."""
        return Footprint({})

    def state(self) -> Arrays:
        arrays = as_arrays(self.tensors())
        return arrays | {"version": np.array(self.version, np.int64)}

    def restore(self, state: Arrays) -> bool:
        self.version = int(state["version"])
        return self.load_tensors(state)

    def on_device(self, arrays: Arrays) -> Tensors:
        return {name: moved(array, self.device) for name, array in arrays.items()}

    def track_inputs(self, network: Network, observations: Arrays, rows: np.ndarray, shard: Shard) -> None:
        """Moves the network's normalisers, and the buffers of a user's encoder, towards these `rows`."""
        buffers = network.own_buffers
        names = network.view.observations if buffers else network.normalised
        sample = {name: moved(observations[name][rows], self.device) for name in names}
        moments = network.input_moments(sample)
        shard.sum_tensors(moments)
        network.absorb_input_moments(moments)
        if buffers and len(rows) > 1:  # batch norm needs two
            network.track_own_buffers(sample)
        if shard.processes > 1:  # all take the first one's, or their networks would drift apart
            shard.sum_tensors([buffer.zero_() if shard.rank else buffer for buffer in network.own_buffers])

    def require_finite(self, *networks: nn.Module) -> None:
        sums = [value.sum() for network in networks for name, value in network.state_dict().items() if not is_own(name)]
        if not torch.stack(sums).isfinite().all():  # far cheaper than a test of each weight
            raise self.diverged("a weight")

    def diverged(self, what: str) -> DivergedError:
        return DivergedError(
            f"training stopped in update {self.version + 1}: {what} is not finite. The last checkpoint is sound; "
            "resume from it with a lower ppo.learning_rate or smaller reward weights"
        )

    def _changing_tensors(self) -> Tensors:
        return {f"policy/{name}": value for name, value in self.policy.state_dict().items()} | self.tensors()


def mean_and_deviation(moments: Tensor, *, smallest: float) -> tuple[Tensor, Tensor]:
    """`moments` holds a running count, sum and sum of squares."""
    count = moments[0].clamp(min=1e-12)
    mean = moments[1] / count
    return mean.float(), (moments[2] / count - mean.square()).clamp(min=smallest**2).sqrt().float()


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )
