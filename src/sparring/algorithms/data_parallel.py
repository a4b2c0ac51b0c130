"""Spreads each update over the processes that `torchrun` starts.

The first process is the trainer. It deals each batch's segments out in turn, and the others only compute gradients.
Messages are bytes in tensors, because torch's object collectives would unpickle.
"""

import os
import signal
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

from sparring.algorithms.critics import CriticDesign
from sparring.algorithms.learner import Learner, Share, UpdateStats
from sparring.algorithms.losses import Coefficients
from sparring.algorithms.rollback import OutOfMemoryError
from sparring.config.settings import AVERAGE, PPOSettings
from sparring.core.errors import DivergedError, LostPeerError
from sparring.core.game import Arrays, under
from sparring.core.spec import View
from sparring.core.trajectories import Chunk
from sparring.models.architecture import PolicySettings
from sparring.models.policy import Policy, as_arrays, as_tensors
from sparring.models.precision import Arithmetic, choose_device

# Followers wait for as long as no worker plays. A process that dies closes its sockets, which ends the wait.
_PATIENCE = timedelta(days=365)
_FAREWELL = timedelta(seconds=30)  # a follower that is left in the middle of an update never listens


class _SetUp(BaseModel):
    view: View
    policy: PolicySettings
    reference: PolicySettings | None
    critic: CriticDesign | None
    ppo: PPOSettings
    device: str
    arithmetic: Arithmetic


class _Order(BaseModel):
    learner: str
    set_up: _SetUp | None  # with the learner's whole state, if the followers do not have it
    coefficients: Coefficients
    seed: int
    segments: int


@contextmanager
def joined() -> Iterator["Leader | None"]:
    """None outside `torchrun`. Under it, all processes but the first serve that one here, and then exit."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield None
        return
    dist.init_process_group("gloo", timeout=_PATIENCE)
    try:
        if dist.get_rank():
            _follow()
            raise SystemExit(0)
        try:
            yield Leader()
        finally:
            with suppress(RuntimeError):
                for rank in range(1, dist.get_world_size()):
                    dist.isend(torch.tensor([0]), rank).wait(_FAREWELL)  # type: ignore[union-attr]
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


def sum_across(tensors: list[Tensor]) -> None:
    for tensor in tensors:
        dist.all_reduce(tensor, group=_gpu_group() if tensor.is_cuda else None)


@cache
def _gpu_group() -> "dist.ProcessGroup | None":
    """Made at the first sum on a GPU, which all processes reach together. Without NCCL, Gloo does those too."""
    return dist.new_group(backend="nccl", timeout=_PATIENCE) if dist.is_nccl_available() else None


class Leader:
    def __init__(self) -> None:
        self._versions: dict[str, int] = {}  # of the followers' learners

    def update(self, name: str, learner: Learner, chunk: Chunk, coefficients: Coefficients, seed: int) -> UpdateStats:
        """The update that `learner` would make alone, but for rounding."""
        set_up, state = None, {}
        if self._versions.get(name) != learner.version or learner.settings.reference == AVERAGE:  # that one moves
            policy, reference = learner.policy, learner.reference
            set_up = _SetUp(
                view=policy.view,
                policy=policy.settings,
                reference=reference.settings if reference else None,
                critic=learner.critic.design if learner.critic else None,
                ppo=learner.settings,
                device=learner.device.type,
                arithmetic=policy.arithmetic,
            )
            state = _named("learner", learner.state()) | _named("policy", as_arrays(policy.state_dict()))
            state |= _named("reference", as_arrays(reference.state_dict())) if reference else {}
        order = _Order(learner=name, set_up=set_up, coefficients=coefficients, seed=seed, segments=chunk.segments)
        shares = [Share(chunk.segments, rank, dist.get_world_size()) for rank in range(dist.get_world_size())]
        try:
            for share in shares[1:]:
                _send(order.model_dump_json().encode(), share.rank)
                _send(safetensors.numpy.save(state | _named("chunk", share.of(chunk).to_arrays())), share.rank)
            stats = learner.update(shares[0].of(chunk), coefficients, seed, shares[0], sum_across)
        except RuntimeError as error:
            if not isinstance(error, dist.DistError) and "gloo" not in str(error):
                raise
            raise LostPeerError("another learner process has ended; start `resume` under torchrun again") from error
        self._versions[name] = learner.version
        return stats


def _follow() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the first process saves, then says when to go
        signal.signal(number, signal.SIG_IGN)
    learners: dict[str, Learner] = {}
    while text := _receive():
        order, arrays = _Order.model_validate_json(text), safetensors.numpy.load(_receive())
        if order.set_up:
            learners[order.learner] = _build(order.set_up, arrays)
        share = Share(order.segments, dist.get_rank(), dist.get_world_size())
        with suppress(DivergedError, OutOfMemoryError):  # the first process meets the same fault, and reports it
            chunk = Chunk.from_own_arrays(under(arrays, "chunk/"))
            learners[order.learner].update(chunk, order.coefficients, order.seed, share, sum_across)


def _build(set_up: _SetUp, arrays: Arrays) -> Learner:
    def loaded(settings: PolicySettings, prefix: str) -> Policy:
        policy = Policy(set_up.view, settings)
        policy.load_state_dict(as_tensors(under(arrays, prefix)))
        return policy

    reference = loaded(set_up.reference, "reference/") if set_up.reference else None
    policy, critic = loaded(set_up.policy, "policy/"), set_up.critic.build(0) if set_up.critic else None
    device = own_device(set_up.device)
    learner = Learner(policy, set_up.ppo, device, critic=critic, reference=reference, arithmetic=set_up.arithmetic)
    learner.restore(under(arrays, "learner/"))
    return learner


def _named(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _send(data: bytes, rank: int) -> None:
    dist.send(torch.tensor([len(data)]), rank)
    dist.send(torch.from_numpy(np.frombuffer(data, np.uint8).copy()), rank)


def _receive() -> bytes:
    size = torch.zeros(1, dtype=torch.int64)
    dist.recv(size, 0)
    data = torch.zeros(int(size), dtype=torch.uint8)
    if len(data):
        dist.recv(data, 0)
    return data.numpy().tobytes()
