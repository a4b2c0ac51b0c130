"""Keeps the latest labels of a teacher or a search, because making one costs far more than learning from it again."""

import math
from typing import NamedTuple

import numpy as np

from sparring.core.game import Arrays
from sparring.core.trajectories import TrajectoryBatch, take


class LabelledSteps(NamedTuple):
    observations: Arrays
    masks: Arrays
    labels: Arrays


class LabelReplay:
    """A ring of single steps, so it is of no use to a policy with memory."""

    def __init__(self, inputs: list[str], *, most_bytes: float = math.inf, most_steps: float = math.inf) -> None:
        """`inputs` names the observations that the policy reads."""
        self._inputs, self._most_bytes, self._most_steps = inputs, most_bytes, most_steps
        self._ring = LabelledSteps({}, {}, {})
        self._capacity = self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, trajectories: TrajectoryBatch) -> None:
        if not trajectories.labels:
            return
        observations = {name: trajectories.observations[name] for name in self._inputs}
        steps = LabelledSteps(observations, trajectories.masks, trajectories.labels)
        if not self._capacity:
            step_bytes = sum(array[0].nbytes for arrays in steps for array in arrays.values())
            self._capacity = max(1, int(min(self._most_bytes / step_bytes, self._most_steps)))
            for ring, arrays in zip(self._ring, steps, strict=True):
                ring |= {name: np.zeros((self._capacity, *own.shape[1:]), own.dtype) for name, own in arrays.items()}
        rows = np.flatnonzero(next(iter(steps.labels.values())).any(1))[-self._capacity :]
        places = (self._added + np.arange(len(rows))) % self._capacity
        for ring, arrays in zip(self._ring, steps, strict=True):
            for name, array in take(arrays, rows).items():
                ring[name][places] = array
        self._added += len(rows)

    def sample(self, steps: int, rng: np.random.Generator) -> LabelledSteps:
        rows = rng.integers(len(self), size=steps)
        return LabelledSteps(*(take(arrays, rows) for arrays in self._ring))
