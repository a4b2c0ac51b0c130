"""Random numbers for many matches at once. Each match's numbers depend only on its own seed."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

_STEP = np.uint64(0x9E3779B97F4A7C15)
_READ_AHEAD = 64


class Stream(IntEnum):
    """Streams that are reserved for one use. Stream 0 picks the setter, and attempt n of that setter uses stream n."""

    MIRROR = 1000
    BOOST = 1001
    RECORD = 1002
    OPENING = 1003


class BatchedRng:
    """SplitMix64 with one state for each match. The streams of a seed are independent.

    A user's setter receives one as `dice`, so `uniform` and `directions` are public.
    """

    def __init__(self, seeds: np.ndarray, stream: int = 0) -> None:  # [M] below 2**32
        self.matches = len(seeds)
        self._origins = _mix(seeds.astype(np.uint64) + np.uint64(stream << 32))[:, None]
        self._drawn = 0
        self._fractions = np.zeros((self.matches, 0))  # the stream so far, and some of what is to come

    def uniform(self, low: ArrayLike, high: ArrayLike, *shape: int) -> np.ndarray:  # [M, *shape]
        first, self._drawn = self._drawn, self._drawn + math.prod(shape)
        if self._drawn > self._fractions.shape[1]:  # draws ahead, since NumPy's calls cost more than the numbers
            bits = _mix(self._origins + np.arange(1, 2 * self._drawn + _READ_AHEAD, dtype=np.uint64) * _STEP)
            self._fractions = (bits >> np.uint64(11)) * 2.0**-53
        fractions = self._fractions[:, first : self._drawn].reshape(self.matches, *shape)
        return np.add(low, np.subtract(high, low) * fractions)

    def directions(self, *shape: int) -> np.ndarray:  # [M, *shape, 3]
        """Unit vectors, uniform on the sphere."""
        z, angle = self.uniform(-1, 1, *shape), self.uniform(-np.pi, np.pi, *shape)
        radius = np.sqrt(1 - z * z)
        return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=-1)


def _mix(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
