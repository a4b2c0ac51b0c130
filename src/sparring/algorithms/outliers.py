"""Clips a reward or an observation that is absurd beside all others.

Advantages and values are scaled by running moments, which one such number would spoil for hundreds of updates. If
such numbers keep coming they belong to the game, and the limit rises.
"""

import logging
from dataclasses import replace

import numpy as np

from sparring.core.trajectories import TrajectoryBatch

log = logging.getLogger(__name__)

_OUTLIER, _CLIPPED = 1000, 30  # times the usual size: what is absurd, and what it then counts as
_RECURRING = 5  # batches with an outlier, after which it is usual. Each actor may have had one mishap
_DECAY = 0.995  # of the usual size, at each update
_FEW = 16  # steps, or a hundredth of a batch, that may all be one mishap: a game pays many seats at once


def clip_outliers(trajectories: TrajectoryBatch, sizes: dict[str, float]) -> TrajectoryBatch:
    """`sizes`, the usual size of each input and of rewards with a count of their outliers, is brought up to date."""
    (rewards,) = _clip("reward", sizes, trajectories.rewards)
    observations, following = dict(trajectories.observations), dict(trajectories.next_observations)
    for name, array in trajectories.observations.items():
        if array.dtype == np.float32:
            observations[name], following[name] = _clip(f"observation {name!r}", sizes, array, following[name])
    return replace(trajectories, rewards=rewards, observations=observations, next_observations=following)


def _clip(label: str, sizes: dict[str, float], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    largest, usual = max(float(max(a.max(initial=0), -a.min(initial=0))) for a in arrays), sizes.get(label, 0)
    if largest > _OUTLIER * usual:
        by_step = np.sort(np.abs(arrays[0]).reshape(len(arrays[0]), -1).max(1))
        usual = float(by_step[: -max(_FEW, len(by_step) // 100)].max(initial=usual))
        limit, clipped = _OUTLIER * (usual or 1), _CLIPPED * (usual or 1)
        if largest > limit:
            log.warning("one %s was %.3g in size, far beyond all others; it counts as %.3g", label, largest, clipped)
            arrays = tuple(np.where(np.abs(array) > limit, np.sign(array) * clipped, array) for array in arrays)
            count = sizes[f"{label} outliers"] = (sizes.get(f"{label} outliers", 0) + 1) % _RECURRING
            largest = usual if count else limit
    if largest:
        sizes[label] = max(largest, _DECAY * usual)
    return arrays
