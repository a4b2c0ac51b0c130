"""Starts from a user's files of states, in the layouts of rlgym-tools. Shapes: N states, M matches, C cars.

An .npy file of version 1 is mapped, not read, so actors share it whatever its size. Other files are read whole.
"""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.core.errors import SparringError
from sparring.games.rocket.rng import BatchedRng
from sparring.games.rocket.settings import CARS
from sparring.games.rocket.starts.basic import random
from sparring.games.rocket.starts.legality import faults, is_legal
from sparring.games.rocket.starts.state_arrays import CAR_COLUMNS, frames_of, holds_frames, scene_of
from sparring.games.rocket.state import Ball, Scene

log = logging.getLogger(__name__)
LARGEST_UNPACKED_BYTES = 4 << 30
_CARS_BY_WIDTH = {Ball.COLUMNS + CAR_COLUMNS * cars: cars for cars in CARS.values()}
_FRAMES, _CHANCES = "replay_frames", "probabilities"  # in an .npz file of rlgym-tools 2
_TRIAL_ROWS = 2000
_WIDEST_ANGLE = 6.3


class _States(NamedTuple):
    rows: np.ndarray  # [N, width] of one mode, in the layout of version 1
    bounds: np.ndarray | None = None  # [N] the running sum of their chances, up to N; None if those are equal


class Replays:
    """One named set of files. They are opened for the first match that needs them, which no rated match does."""

    def __init__(self, name: str, files: Sequence[str], modes: Sequence[str]) -> None:
        self._key, self._files, self._modes = f"game.replays.{name}", files, modes

    def __call__(self, rng: BatchedRng, cars: int) -> Scene:
        parts = self._states.get(cars)
        if not parts:
            return random(rng, cars)
        ends = np.cumsum([len(part.rows) for part in parts])
        picks = rng.uniform(0, ends[-1])
        numbers = ends.searchsorted(picks, side="right")
        rows = np.empty((rng.matches, parts[0].rows.shape[1]))
        for number, (array, bounds) in enumerate(parts):
            own = picks[numbers == number] - (ends[number] - len(array))
            rows[numbers == number] = array[own.astype(int) if bounds is None else bounds.searchsorted(own, "right")]
        return scene_of(rows, cars)

    @cached_property
    def _states(self) -> dict[int, list[_States]]:
        """By the number of cars."""
        states: dict[int, list[_States]] = {}
        for file in self._files:
            for part in _read(Path(file).expanduser(), f"{self._key}: {file}"):
                states.setdefault(_CARS_BY_WIDTH[part.rows.shape[1]], []).append(part)
        lacking = [mode for mode in self._modes if CARS[mode] not in states]
        if states and lacking:
            log.warning("%s has no array for %s, which gets random starts in its place", self._key, ", ".join(lacking))
        return states


def _read(path: Path, label: str) -> list[_States]:
    arrays = _arrays_in(path, label)
    chances = arrays.pop(_CHANCES, None)
    parts: list[_States] = []
    for array in [arrays[_FRAMES]] if _FRAMES in arrays else arrays.values():
        is_table = array.dtype.kind in "fiu" and array.ndim == 2 and len(array)
        if not (is_table and (array.shape[1] in _CARS_BY_WIDTH or holds_frames(array))):
            widths = ", ".join(f"{width} for {mode}" for width, mode in zip(_CARS_BY_WIDTH, CARS, strict=True))
            raise SparringError(
                f"{label} holds {array.dtype} of shape {list(array.shape)}; it must have the frames of rlgym-tools 2, "
                f"or a row of numbers for each state, 9 and 13 a car wide: {widths}"
            )
        if chances is not None and not _are_chances(chances, len(array)):
            raise SparringError(f"{label}: {_CHANCES} must be one finite number for each state, and none below 0")
        by_mode = [frames_of(array, cars) for cars in CARS.values()] if holds_frames(array) else [(slice(None), array)]
        for indices, rows in by_mode:
            if chances is None and len(rows):
                parts.append(_States(rows))
            elif chances is not None and chances[indices].any():
                sums = np.cumsum(chances[indices], dtype=float)
                parts.append(_States(rows, sums / sums[-1] * len(rows)))
    if not parts:
        raise SparringError(f"{label} has no state of {', '.join(CARS)} in which every car is on the field")
    for part in parts:
        _check(part.rows, label)
    return parts


def _are_chances(chances: np.ndarray, count: int) -> bool:
    fits = chances.dtype.kind in "fiu" and chances.shape == (count,)
    return fits and bool(np.isfinite(chances).all() and (chances >= 0).all())


def _arrays_in(path: Path, label: str) -> dict[str, np.ndarray]:
    if path.suffix.lower() == ".replay":
        raise SparringError(f"{label} is a replay; make states of it with `sparring tool rocket starts`")
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            if sum(entry.file_size for entry in loaded.zip.infolist()) <= LARGEST_UNPACKED_BYTES:
                return {name: np.asarray(array) for name, array in loaded.items()}
    except OSError as error:
        raise SparringError(f"{label} cannot be read: {error.strerror}; check the path on this machine") from None
    except Exception:  # a damaged header fails in NumPy's parser in many ways
        raise SparringError(f"{label} is not a whole .npy or .npz file of numbers; write it with numpy.save") from None
    raise SparringError(f"{label} unpacks to over {LARGEST_UNPACKED_BYTES >> 30} GiB; split it, or save it as .npy")


def _check(array: np.ndarray, label: str) -> None:
    sample = array[np.linspace(0, len(array) - 1, min(len(array), _TRIAL_ROWS)).astype(np.int64)]
    angles = sample[:, Ball.COLUMNS :].reshape(len(sample), -1, CAR_COLUMNS)[..., 3:6]
    if (np.abs(angles) > _WIDEST_ANGLE).any(axis=(1, 2)).mean() > 0.5:  # any number would pass as an angle
        raise SparringError(f"{label}: in most states a car's pitch, yaw or roll is beyond 2 pi; give them in radians")
    trial = scene_of(sample, _CARS_BY_WIDTH[array.shape[1]])
    illegal = 1 - is_legal(trial).mean()
    if illegal:
        fault = max(faults(trial).items(), key=lambda item: item[1].sum())[0]
        if illegal > 0.5:
            raise SparringError(f"{label}: in {illegal:.0%} of the states {fault}; check the columns and their units")
        log.warning("%s: %.1f%% of the states are skipped, most because %s", label, 100 * illegal, fault)
