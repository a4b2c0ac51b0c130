"""Starts from a user's arrays of states, in the layout of rlgym-tools 1. Shapes: N states, M matches, C cars.

A row holds the ball's position, velocity and spin; and for each car, blue first, its position, pitch, yaw, roll,
velocity, spin and boost from 0 to 1. The files are mapped, not read, so actors share them whatever their size.
"""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from sparring.core.errors import SparringError
from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.settings import CARS
from sparring.games.rocket.starts.basic import random
from sparring.games.rocket.starts.legality import faults, is_legal
from sparring.games.rocket.state import Ball, Scene, axes_of

log = logging.getLogger(__name__)
_CAR_COLUMNS = 13
_CARS_BY_WIDTH = {Ball.COLUMNS + _CAR_COLUMNS * cars: cars for cars in CARS.values()}
_TRIAL_ROWS = 2000
_WIDEST_ANGLE = 6.3


class Replays:
    """One named set of files. They are opened for the first match that needs them, which no rated match does."""

    def __init__(self, name: str, files: Sequence[str], modes: Sequence[str]) -> None:
        self._key, self._files, self._modes = f"game.replays.{name}", files, modes

    def __call__(self, rng: BatchedRng, cars: int) -> Scene:
        arrays = self._arrays.get(cars)
        if not arrays:
            return random(rng, cars)
        ends = np.cumsum([len(array) for array in arrays])
        picks = rng.uniform(0, ends[-1]).astype(np.int64)
        files = ends.searchsorted(picks, side="right")
        rows = np.empty((rng.matches, arrays[0].shape[1]))
        for number, array in enumerate(arrays):
            rows[files == number] = array[picks[files == number] - ends[number]]
        return _scene_of(rows, cars)

    @cached_property
    def _arrays(self) -> dict[int, list[np.ndarray]]:
        """By the number of cars."""
        arrays: dict[int, list[np.ndarray]] = {}
        for file in self._files:
            array = _open(Path(file).expanduser(), f"{self._key}: {file}")
            arrays.setdefault(_CARS_BY_WIDTH[array.shape[1]], []).append(array)
        lacking = [mode for mode in self._modes if CARS[mode] not in arrays]
        if arrays and lacking:
            log.warning("%s has no array for %s, which gets random starts in its place", self._key, ", ".join(lacking))
        return arrays


def _open(path: Path, label: str) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except OSError as error:
        raise SparringError(f"{label} cannot be read: {error.strerror}; check the path on this machine") from None
    except Exception:  # a damaged header fails in NumPy's parser in many ways
        raise SparringError(f"{label} is not a whole .npy file of numbers; write it with numpy.save") from None
    if array.dtype.kind not in "fiu" or array.ndim != 2 or array.shape[1] not in _CARS_BY_WIDTH or not len(array):
        widths = ", ".join(f"{width} for {mode}" for width, mode in zip(_CARS_BY_WIDTH, CARS, strict=True))
        raise SparringError(
            f"{label} holds {array.dtype} of shape {list(array.shape)}; it must have a row of numbers for each state, "
            f"9 and 13 a car wide: {widths}"
        )
    sample = array[np.linspace(0, len(array) - 1, min(len(array), _TRIAL_ROWS)).astype(np.int64)]
    angles = sample[:, Ball.COLUMNS :].reshape(len(sample), -1, _CAR_COLUMNS)[..., 3:6]
    if (np.abs(angles) > _WIDEST_ANGLE).any(axis=(1, 2)).mean() > 0.5:  # any number would pass as an angle
        raise SparringError(f"{label}: in most states a car's pitch, yaw or roll is beyond 2 pi; give them in radians")
    trial = _scene_of(sample, _CARS_BY_WIDTH[array.shape[1]])
    illegal = 1 - is_legal(trial).mean()
    if illegal:
        fault = max(faults(trial).items(), key=lambda item: item[1].sum())[0]
        if illegal > 0.5:
            raise SparringError(f"{label}: in {illegal:.0%} of the states {fault}; check the columns and their units")
        log.warning("%s: %.1f%% of the states are skipped, most because %s", label, 100 * illegal, fault)
    return array


def _scene_of(rows: np.ndarray, cars: int) -> Scene:
    scene = Scene.zeros(len(rows), cars)
    columns = rows[:, Ball.COLUMNS :].reshape(len(rows), cars, _CAR_COLUMNS).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):  # such rows are found to be illegal
        scene.ball[:] = rows[:, : Ball.COLUMNS]
        scene.position[:], scene.velocity[:], scene.spin[:] = columns[..., :3], columns[..., 6:9], columns[..., 9:12]
        scene.forward[:], scene.up[:] = axes_of(columns[..., 3:6])
        scene.boost[:] = columns[..., 12] * 100
    return scene
