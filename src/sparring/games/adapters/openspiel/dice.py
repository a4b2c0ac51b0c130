"""One stream of random numbers a match, held in a single integer: seeding a library's generator outlasts a poker hand.

The stream is a 64-bit linear congruential generator with Knuth's constants. SplitMix64 scatters the seeds.
"""

from typing import Any

import numpy as np

_MULTIPLIER, _INCREMENT, _ALL_BITS = 6364136223846793005, 1442695040888963407, 2**64 - 1


def seed_dice(seeds: np.ndarray) -> np.ndarray:  # [M] uint64
    dice = seeds.astype(np.uint64) + 0x9E3779B97F4A7C15
    dice = (dice ^ (dice >> 30)) * 0xBF58476D1CE4E5B9
    dice = (dice ^ (dice >> 27)) * 0x94D049BB133111EB
    return dice ^ (dice >> 31)


def roll(dice: Any) -> tuple[Any, Any]:
    """The next state, and a number from 0 up to 1. `dice` is an int or a uint64 array; both give the same numbers."""
    dice = (dice * _MULTIPLIER + _INCREMENT) & _ALL_BITS
    return dice, (dice >> 32) * 2.0**-32
