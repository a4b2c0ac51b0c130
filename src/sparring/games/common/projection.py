"""Reduces an array of any size to a few numbers that can be compared within a tolerance."""

import zlib

import numpy as np
from pydantic import BaseModel, FiniteFloat

_RELATIVE = 1e-4  # far above the float32 rounding that another CPU or order of sums causes
_ABSOLUTE = 1e-4
_PIXELS = 8 / 255  # of the brightest pixel: some tens of pixels may be rounded the other way


def fixed_random(key: str) -> np.random.RandomState:
    """NumPy keeps this generator's numbers the same in every release, and does not promise that of `Generator`."""
    return np.random.RandomState(zlib.crc32(key.encode()))


class Projection(BaseModel):
    """A sum and a norm for each random group of features. Grouping keeps a large feature from hiding all the others."""

    shape: tuple[int, ...]  # for one state
    sums: list[FiniteFloat]  # with random weights, so that the order counts
    norms: list[FiniteFloat]
    slack: FiniteFloat  # the absolute tolerance

    @staticmethod
    def of(array: np.ndarray, key: str, groups: int) -> "Projection":  # [states, ...]
        values, rng = np.nan_to_num(array.reshape(len(array), -1), posinf=0, neginf=0), fixed_random(key)
        group_of = rng.permutation(values.shape[1]) % groups
        sums, squares = np.zeros((2, values.shape[1]))
        for row in values:
            sums += row * rng.uniform(-2, 2, len(row))
            squares += np.square(row, dtype=np.float64)
        return Projection(
            shape=array.shape[1:],
            sums=_rounded(np.bincount(group_of, sums)),
            norms=_rounded(np.sqrt(np.bincount(group_of, squares))),
            slack=round(_PIXELS * int(array.max()), 3) if array.dtype == np.uint8 else _ABSOLUTE,
        )

    def is_close(self, other: "Projection") -> bool:
        if self.shape != other.shape or len({*map(len, (self.sums, self.norms, other.sums, other.norms))}) > 1:
            return False
        gaps = np.abs(np.subtract([self.sums, self.norms], [other.sums, other.norms]))
        return bool((gaps <= self.slack + _RELATIVE * np.array(self.norms)).all())


Outputs = dict[str, dict[str, Projection]]  # by the states that they are for, then by name


def differences(ours: Outputs, theirs: Outputs) -> list[tuple[str, str]]:
    """The key and name of each output that differs. States that only one side has are ignored."""
    return [
        (key, name)
        for key, mine in ours.items()
        if (other := theirs.get(key))
        for name in mine | other
        if name not in mine or name not in other or not mine[name].is_close(other[name])
    ]


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
