"""A user's functions of a step: reward terms, end conditions and statistics. Shapes: M matches, C cars."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.games.rocket.own_code import OwnFunction
from sparring.games.rocket.state import Transition

Key = str | tuple[Any, ...]  # a name, or a name and the further axes of its array


class MatchState:
    """`step.state`: float32 arrays [M, C, ...] by name. Each begins a match as zeros, and keeps what is written."""

    def __init__(self, stored: dict[Key, np.ndarray], slots: np.ndarray, shape: tuple[int, int]) -> None:
        """`stored` has a row for every slot of the game, so its arrays begin with `shape`."""
        self._stored, self._slots, self._shape = stored, slots, shape
        self._rows: dict[Key, np.ndarray] = {}

    def __getitem__(self, key: Key) -> np.ndarray:
        if key not in self._stored:
            self._stored[key] = np.zeros(self._shape + (key[1:] if isinstance(key, tuple) else ()), np.float32)
        if key not in self._rows:
            self._rows[key] = self._stored[key][self._slots]
        return self._rows[key]

    def __setitem__(self, key: Key, value: Any) -> None:
        rows, value = self[key], np.asarray(value)
        rows[...] = value.reshape(value.shape + (1,) * (rows.ndim - value.ndim))  # [M] is by match, even if M is C

    def save(self) -> None:
        for key, rows in self._rows.items():
            self._stored[key][self._slots] = rows


class StepFunction:
    """One such function, with a state of its own for each match."""

    def __init__(self, key: str, target: str, slots: int) -> None:
        self._function, self._slots = OwnFunction(key, target), slots
        self._states: dict[int, dict[Key, np.ndarray]] = {}  # by the number of cars

    def start(self, slots: np.ndarray) -> None:
        for stored in self._states.values():
            for array in stored.values():
                array[slots] = 0

    def values(self, step: Transition, slots: np.ndarray, *, gaps: bool = False) -> np.ndarray:  # [M, C] or [M, 1]
        """With `gaps`, NaN is allowed."""
        values = self._function.numbers(self._call(step, slots), gaps=gaps)
        matches, cars = step.touched.shape
        if values.shape not in ((matches, cars), (matches, 1)):
            raise self._function.fault(
                f"gave the shape {list(values.shape)} for {matches} matches of {cars} cars; "
                "it must be [matches, cars], or [matches, 1] to give all cars the same"
            )
        return values

    def holds(self, step: Transition, slots: np.ndarray) -> np.ndarray:  # [M] bool
        values = self._function.numbers(self._call(step, slots))
        if values.shape != slots.shape:
            raise self._function.fault(
                f"gave the shape {list(values.shape)} for {len(slots)} matches; "
                "it must be [matches], as from .any(axis=1) of an array by car"
            )
        return values != 0

    def _call(self, step: Transition, slots: np.ndarray) -> Any:
        cars = step.touched.shape[1]
        step.state = MatchState(self._states.setdefault(cars, {}), slots, (self._slots, cars))
        result = self._function(step)
        step.state.save()
        return result


def step_functions(table: str, targets: Mapping[str, str], slots: int) -> dict[str, StepFunction]:
    return {name: StepFunction(f"{table}.{name}", target, slots) for name, target in targets.items()}
