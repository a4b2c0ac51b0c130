"""Estimates a run's peak memory from its settings, before anything is allocated.

It errs low, so as not to refuse a run that would fit. What a user's game holds is unknown, and left out.
"""

import logging
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import psutil
import torch
from torch import nn

from sparring.algorithms.teamwork import trajectory_view
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.spec import Entities, GameSpec, Image, View, dtype_of
from sparring.games.registry import options_of, slots_for
from sparring.models.architecture import RESIDUAL, PolicySettings, policy_views
from sparring.models.policy import Policy
from sparring.rollout.actor import matches_at_once

log = logging.getLogger(__name__)

_PROCESS_BYTES = 140e6  # of Python and torch, without the libraries that processes share
_NOTABLE_BYTES = 4e9
_FLOAT = 4.0
_BUFFER_KEYS = "acting.matches or acting.segment_steps"
_KEYS_OF_WEIGHTS = {"gru": "memory", "embed": "entity_width", "attend": "entity_width", "mix": "entity_width"}
_KEYS_OF_WEIGHTS |= {"own": "encoder", "stem": "residual_channels", "blocks": "residual_channels"}

Parts = dict[str, float]  # bytes, by the key that they grow with


@dataclass(frozen=True)
class Estimate:
    trainer: Parts
    actor: Parts  # of each actor's process
    actors: int

    @property
    def parts(self) -> Parts:
        return _sum(self.trainer, _times(self.actors, self.actor))

    @property
    def total(self) -> float:
        return sum(self.parts.values())


def estimate_run(
    config: Config, spec: GameSpec, actors: int, *, steps: float = math.inf, gpu: bool = False
) -> Estimate:
    """For a run that stops after `steps`. With `gpu`, what the learner keeps there is left out."""
    trainer, actor = _trainer(config, spec, steps, gpu), _actor(config, spec, actors) if actors else {}
    if config.single_process:
        return Estimate(_sum(trainer, actor | {"actors": 0}), {}, 0)
    return Estimate(trainer, actor, actors)


def estimate_worker(config: Config, spec: GameSpec, actors: int) -> Estimate:
    actor = {key if key == "actors" else f"the run's {key}": size for key, size in _actor(config, spec, actors).items()}
    return Estimate({}, actor, actors)


def estimate_cloning(settings: PolicySettings, spec: GameSpec) -> Estimate:
    """The weights, their gradients and Adam's two moments."""
    return Estimate(_times(4, _sum(*map(_weights, _policies(settings, spec)))), {}, 0)


def require_memory(estimate: Estimate) -> None:
    machine, container, process = installed_bytes(), container_bytes(), address_space_bytes()
    for parts, limit, whose in (
        (estimate.parts, min(machine, container), "this machine has" if machine <= container else "its container has"),
        (estimate.trainer, process, "ulimit gives a process"),
        (estimate.actor, process, "ulimit gives a process"),
    ):
        if (needed := sum(parts.values())) > limit:
            shortage = f"at least {_gb(needed)} of memory, and {whose} {_gb(limit)}"
            raise SparringError(f"these settings need {shortage}; lower {_largest(parts)}")
    if estimate.total > max(_NOTABLE_BYTES, min(machine, container) / 4):
        log.warning(
            "this will take at least %s of memory, mostly for %s", _gb(estimate.total), _largest(estimate.parts)
        )


def _trainer(config: Config, spec: GameSpec, steps: float, gpu: bool) -> Parts:
    policies, agent_count = _policies(config.policy, spec), _agent_count(config)
    views = [trajectory_view(spec, policy.view, config.chosen_algorithm) for policy in policies]
    step_bytes = min(map(_step_bytes, views))  # it may be that only one policy gets batches
    pass_bytes = 0 if gpu else min(_pass_bytes(view, config.policy) for view in views)
    with torch.device("meta"):
        needs = [
            config.chosen_algorithm.learner_class.footprint(config, view, step_bytes, pass_bytes) for view in views
        ]
    networks = [*policies, *(network for need in needs for network in need.networks)]
    weights = _times(agent_count, _sum(*map(_weights, networks)))

    held = _sum({"actors": _PROCESS_BYTES}, _times(0 if gpu else needs[0].weight_copies, weights))
    held = _sum(held, *(_times(agent_count, _weights(policy, acting=True)) for policy in policies))
    for key, capacity in needs[0].buffer_steps.items():
        size = agent_count * sum(_step_bytes(view) + 12 for view in views)
        # Pages that no step reaches cost nothing, though the system refuses any one array that could never fit.
        widest = max(8, *(_array_bytes(view.observations.values(), max) for view in views))
        is_lazy = capacity * widest < installed_bytes() and math.isinf(address_space_bytes())
        held[key] = size * min(capacity, steps if is_lazy else math.inf)
    batches = {"ppo.batch_steps": 2 * config.ppo.batch_steps * step_bytes}  # as received, and joined
    learning = batches | needs[0].update_bytes
    saving = _times(3 * (3 if gpu else 2), weights)  # with their moments, each copied into bytes and then into one file
    return _sum(held, max(learning, saving, key=lambda parts: sum(parts.values())))


def _actor(config: Config, spec: GameSpec, actors: int) -> Parts:
    policies, agent_count = _policies(config.policy, spec), _agent_count(config)
    slots = slots_for(config.game, matches_at_once(config, spec, actors))
    options = options_of(config.game)
    lanes, match_bytes = slots * spec.seats, getattr(options, "match_bytes", 0)
    step_bytes = sum(_step_bytes(trajectory_view(spec, policy.view, config.chosen_algorithm)) for policy in policies)
    parts = {
        "actors": _PROCESS_BYTES,
        _BUFFER_KEYS: agent_count * lanes * config.acting.segment_steps * step_bytes,
        "acting.matches": slots * match_bytes + lanes * (step_bytes + 3 * _FLOAT * config.policy.memory),
    }
    own = _times(0 if config.acting.gpu else agent_count, _sum(*map(_weights, policies)))
    return _sum(parts, own, *(_weights(policy, acting=True) for policy in policies))  # and the message that brings them


def _policies(settings: PolicySettings, spec: GameSpec) -> list[Policy]:
    with torch.device("meta"):  # shapes with no storage
        return [Policy(view, settings) for view in policy_views(spec, settings.sharing).values()]


def _agent_count(config: Config) -> int:
    return 1 + (config.league.exploiter_count if config.league.exploiters else 0)


def _weights(network: nn.Module, *, acting: bool = False) -> Parts:
    tensors = network.acting_state() if acting and isinstance(network, Policy) else dict(network.named_parameters())
    trained = {name: tensor for name, tensor in tensors.items() if not name.startswith("target.")}
    return _sum(*({f"policy.{_key_of(name, tensor)}": _FLOAT * tensor.numel()} for name, tensor in trained.items()))


def _key_of(name: str, tensor: torch.Tensor) -> str:
    words = name.split(".")
    if known := next((_KEYS_OF_WEIGHTS[word] for word in words if word in _KEYS_OF_WEIGHTS), None):
        return known
    if "encoders" not in words:
        return "layers"
    return "convolutions" if "layers" in words else "image_layers" if "dense" in words else "vector_layers"


def _array_bytes(spaces: Iterable, combine: Callable = sum) -> int:
    return combine(math.prod(space.shape) * np.dtype(dtype_of(space)).itemsize for space in spaces)


def _step_bytes(view: View) -> int:
    """With its reward, log-probability, version and whether it was demonstrated."""
    return _array_bytes([*view.observations.values(), *view.actions.values()]) + sum(view.masks.values()) + 13


def _pass_bytes(view: View, settings: PolicySettings) -> float:
    """What the backward pass keeps of one step, and one layer's gradient."""
    numbers = sum(settings.layers) + max(settings.layers, default=0)
    for space in view.observations.values():
        if isinstance(space, Image):
            height, width, _ = space.shape
            numbers += math.prod(space.shape) + sum(settings.image_layers)
            for channels, kernel, stride in settings.convolutions:
                kernel = min(kernel, height, width)
                height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
                numbers += height * width * channels
        elif isinstance(space, Entities):
            numbers += space.shape[0] * settings.entity_width * (8 if settings.entity_attention else 3)
        elif space.grid and settings.encoder == RESIDUAL:
            cells = space.grid.height * space.grid.width
            numbers += cells * settings.residual_channels * (2 + 2 * settings.residual_blocks)
        else:
            numbers += sum(settings.vector_layers)
    heads = 3 * sum(head.size for head in view.actions.values())
    return _FLOAT * (numbers * (2 if settings.separate_critic else 1) + 6 * settings.memory + heads)


def _sum(*many: Parts) -> Parts:
    total: Parts = {}
    for key, size in (item for parts in many for item in parts.items()):
        total[key] = total.get(key, 0) + size
    return total


def _times(factor: float, parts: Parts) -> Parts:
    return {key: factor * size for key, size in parts.items()}


def _largest(parts: Parts) -> str:
    """The keys that a fifth of it or more grows with, and always the first."""
    keys = sorted(parts, key=lambda key: -parts[key])
    return ", and ".join([keys[0], *(key for key in keys[1:] if parts[key] >= sum(parts.values()) / 5)])


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e15 else f"{size / 1e9:.0e} GB"


def installed_bytes() -> float:
    """Swap included, and whatever other programs hold now: they may end, and a run that can fit is never refused."""
    return psutil.virtual_memory().total + psutil.swap_memory().total


def container_bytes(root: Path = Path("/")) -> float:
    """The lowest limit of this process's control group and those above it, as Docker, Kubernetes and Slurm set them."""
    limit = math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):  # version 2, and version 1
                group, file = PurePosixPath(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # it is outside the container's view, or says "max"
                        limit = min(limit, int((root / "sys/fs/cgroup" / controllers / folder / file).read_text()))
    return limit + psutil.swap_memory().total


def address_space_bytes() -> float:
    """What `ulimit -v` or `ulimit -d` allows each process."""
    if sys.platform != "linux":
        return math.inf
    limits = (psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA))
    return min((limit for limit in limits if limit != psutil.RLIM_INFINITY), default=math.inf)
