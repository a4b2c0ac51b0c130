"""Spreads each update over the processes that `torchrun` starts.

The first process is the trainer. It deals each batch's segments out in turn, and the followers only compute gradients.
Messages are bytes in tensors, because torch's object collectives would unpickle.
"""

import json
import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache

import numpy as np
import safetensors.numpy
import torch
import torch.distributed as dist
from pydantic import BaseModel
from torch import Tensor

from sparring.algorithms.learner import Coefficients, Learner, LearnerSetup, Metrics, OutOfMemoryError, Shard
from sparring.algorithms.settings import AVERAGE, AlgorithmSettings
from sparring.core.errors import DivergedError, LostLearnerError
from sparring.core.game import Arrays, under
from sparring.core.spec import View
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.architecture import PolicySettings
from sparring.models.policy import Policy, as_arrays, as_tensors
from sparring.models.precision import Precision, choose_device

# Followers wait for as long as no worker plays. A process that dies closes its sockets, which ends the wait.
_TIMEOUT = timedelta(days=365)
_RESEND_EVERY = 16  # updates. Unlike machines round differently, and SOAP's bases could then drift apart
_SHUTDOWN_TIMEOUT = timedelta(seconds=30)  # a follower that is stuck in the middle of an update never answers


class _Setup(BaseModel):
    """What a follower needs to build its own `LearnerSetup`."""

    settings: AlgorithmSettings
    policy_view: View
    view: View
    reference: PolicySettings | None
    device: str
    precision: Precision


class _UpdateRequest(BaseModel):
    learner: str
    setup: _Setup | None  # sent with the learner's whole state, if the followers do not have it
    coefficients: Coefficients
    seed: int
    segments: int


@contextmanager
def process_group() -> Iterator["DataParallel | None"]:
    """None outside `torchrun`. Under it, all processes but the first serve that one here, and then exit."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield None
        return
    dist.init_process_group("gloo", timeout=_TIMEOUT)
    try:
        if dist.get_rank():
            _follow()
            raise SystemExit(0)
        try:
            yield DataParallel()
        finally:
            with suppress(RuntimeError):
                for rank in range(1, dist.get_world_size()):
                    dist.isend(torch.tensor([0]), rank).wait(_SHUTDOWN_TIMEOUT)  # type: ignore[union-attr]
    finally:
        _gpu_group.cache_clear()
        dist.destroy_process_group()


def own_device(name: str) -> torch.device:
    """Each process of a machine takes a GPU of its own."""
    if (choose_device(name).type if name == "auto" else name) == "cpu":
        return torch.device("cpu")
    device = choose_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    torch.cuda.set_device(device)
    return device


class _ProcessShard(Shard):
    def sum_tensors(self, tensors: list[Tensor]) -> None:
        for tensor in tensors:
            dist.all_reduce(tensor, group=_gpu_group() if tensor.is_cuda else None)

    def sum_metrics(self, metrics: Metrics) -> Metrics:
        """They travel as JSON, because a process that had no steps does not know their names."""
        text = json.dumps(metrics).encode()
        longest = torch.tensor(len(text))
        dist.all_reduce(longest, dist.ReduceOp.MAX)
        own = _as_tensor(text.ljust(int(longest)))
        gathered = [torch.empty_like(own) for _ in range(self.processes)]
        dist.all_gather(gathered, own)
        totals: Counter[str] = Counter()
        for part in gathered:
            totals.update(json.loads(part.numpy().tobytes()))
        return dict(totals)


@cache
def _gpu_group() -> "dist.ProcessGroup | None":
    """Made at the first sum on a GPU, which all processes reach together. Without NCCL, Gloo does those too."""
    return dist.new_group(backend="nccl", timeout=_TIMEOUT) if dist.is_nccl_available() else None


class DataParallel:
    """The first process's side."""

    def __init__(self) -> None:
        self._sent: dict[str, tuple[int, AlgorithmSettings]] = {}  # the version and settings of the followers' learners

    def update(
        self, name: str, learner: Learner, trajectories: TrajectoryBatch, coefficients: Coefficients, seed: int
    ) -> Metrics:
        """The update that `learner` would make alone, but for rounding."""
        setup, state, own = None, {}, learner.setup
        has_moving_reference = own.settings.ppo.reference == AVERAGE
        if (
            has_moving_reference
            or learner.version % _RESEND_EVERY == 0
            or self._sent.get(name) != (learner.version, own.settings)
        ):
            setup = _Setup(
                settings=own.settings,
                policy_view=own.policy.view,
                view=own.view,
                reference=own.reference.settings if own.reference else None,
                device=own.device.type,
                precision=own.precision,
            )
            state = _named("learner", learner.state()) | _named("policy", as_arrays(own.policy.state_dict()))
            state |= _named("reference", as_arrays(own.reference.state_dict())) if own.reference else {}
        segments, processes = trajectories.segments, dist.get_world_size()
        request = _UpdateRequest(learner=name, setup=setup, coefficients=coefficients, seed=seed, segments=segments)
        shards = [_ProcessShard(segments, rank, processes) for rank in range(processes)]
        try:
            for shard in shards[1:]:
                _send(request.model_dump_json().encode(), shard.rank)
                _send(safetensors.numpy.save(state | _named("batch", shard.of(trajectories).to_arrays())), shard.rank)
            metrics = learner.update(shards[0].of(trajectories), coefficients, seed, shards[0])
        except RuntimeError as error:
            if not isinstance(error, dist.DistError) and "gloo" not in str(error):
                raise
            raise LostLearnerError("another learner process has ended; start `resume` under torchrun again") from error
        self._sent[name] = (learner.version, own.settings)
        return metrics


def _follow() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the first process saves, and then tells this one to exit
        signal.signal(number, signal.SIG_IGN)
    learners: dict[str, Learner] = {}
    while text := _receive():
        request, arrays = _UpdateRequest.model_validate_json(text), safetensors.numpy.load(_receive())
        if request.setup:
            learners[request.learner] = _build(request.setup, arrays)
        shard = _ProcessShard(request.segments, dist.get_rank(), dist.get_world_size())
        with suppress(DivergedError, OutOfMemoryError):  # the first process meets the same fault, and reports it
            trajectories = TrajectoryBatch.from_trusted_arrays(under(arrays, "batch/"))
            learners[request.learner].update(trajectories, request.coefficients, request.seed, shard)


def _build(setup: _Setup, arrays: Arrays) -> Learner:
    def loaded(settings: PolicySettings, prefix: str) -> Policy:
        policy = Policy(setup.policy_view, settings)
        policy.load_state_dict(as_tensors(under(arrays, prefix)))
        return policy

    settings, device = setup.settings, own_device(setup.device)
    reference = loaded(setup.reference, "reference/") if setup.reference else None
    own = LearnerSetup(loaded(settings.policy, "policy/"), settings, setup.view, 0, device, setup.precision, reference)
    learner = settings.chosen_algorithm.learner_class(own)
    learner.restore(under(arrays, "learner/"))
    return learner


def _as_tensor(data: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def _named(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _send(data: bytes, rank: int) -> None:
    dist.send(torch.tensor([len(data)]), rank)
    dist.send(_as_tensor(data), rank)


def _receive() -> bytes:
    size = torch.zeros(1, dtype=torch.int64)
    dist.recv(size, 0)
    data = torch.zeros(int(size), dtype=torch.uint8)
    if len(data):
        dist.recv(data, 0)
    return data.numpy().tobytes()
