"""Tells when a rated match is an earlier one played again. Shapes: M matches, S seats, n seats in a call.

Players who sample their actions may play the same game twice, and those are two fair samples. Deterministic players can
only repeat themselves, so their matches get a hash of all observations and actions.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from sparring.core.game import Step
from sparring.rollout.controllers import Controller, Samples

BY_CHANCE = 0  # in place of the hash of a match that was not deterministic
_MOST_SURPRISAL = 0.5  # of a whole match. Below it, the same start gives the same game more often than not
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_NOISE_BITS = 8  # of a float32: an engine that is reused may not repeat them


class MatchHashes:
    def __init__(self, slots: int, seats: int) -> None:
        self._seats = seats
        self._hashes = np.zeros(slots, np.uint64)
        self._surprisal = np.full(slots, np.inf)

    def begin(self, slots: np.ndarray, rated: np.ndarray, seating: np.ndarray) -> None:
        """`seating` [M, ...] says who sits where."""
        self._surprisal[slots] = np.where(rated, 0, np.inf)
        if rated.any():
            self._hashes[slots] = _digest([seating])

    def polled(self, matches: np.ndarray) -> None:
        self._hashes[matches] = _mixed(self._hashes[matches])

    def decided(self, controller: Controller, lanes: np.ndarray, arrays: Iterable[np.ndarray]) -> None:
        """`arrays` [n, ...] are what these lanes saw and chose."""
        slots, seats = np.divmod(lanes, self._seats)
        rows = np.flatnonzero(self._surprisal[slots] < _MOST_SURPRISAL)
        if len(rows):
            if isinstance(controller, Samples):
                np.add.at(self._surprisal, slots, controller.surprisal())
            np.add.at(self._hashes, slots[rows], _digest([seats[rows], *(array[rows] for array in arrays)]))

    def ended(self, step: Step, rows: np.ndarray) -> np.ndarray:
        """[M] uint64 for these rows of `step`. Of a match between bots, only its length and its end are known."""
        slots = step.matches[rows]
        repeatable = self._surprisal[slots] < _MOST_SURPRISAL
        if not repeatable.any():
            return np.full(len(rows), BY_CHANCE, np.uint64)
        end = _digest([step.ranks[rows], *(np.nan_to_num(values[rows]) for values in step.stats.values())])
        return np.where(repeatable, (self._hashes[slots] + end) | np.uint64(1), np.uint64(BY_CHANCE))


def _digest(arrays: list[np.ndarray]) -> np.ndarray:
    """[n] uint64, from arrays [n, ...]."""
    digest = np.zeros(len(arrays[0]), np.uint64)
    for array in arrays:
        flat = array.reshape(len(array), -1)
        if flat.dtype.kind == "f":
            flat = (flat.astype(np.float32).view(np.uint32) + (1 << _NOISE_BITS - 1)) >> _NOISE_BITS
        digest = _mixed(digest + flat.astype(np.uint64) @ _weights(flat.shape[1]))
    return digest


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values + np.uint64(1)) * _MULTIPLIER
    return values ^ (values >> np.uint64(32))


@cache
def _weights(size: int) -> np.ndarray:
    return np.random.default_rng(size).integers(2**64, size=size, dtype=np.uint64)
