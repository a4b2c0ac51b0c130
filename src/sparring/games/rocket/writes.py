"""Finds what a user's own function wrote to its arguments, so that a write which would be lost can be refused.

Arrays are compared afterwards, and not made read-only: NumPy's error names no field, and compiled code may refuse them.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.games.rocket.state import Ball, Car, Scene
from sparring.games.rocket.transition import Transition

_BALL = ("ball_position", "ball_velocity", "ball_spin")
SETTABLE = (*_BALL, "position", "forward", "up", "velocity", "spin", "boost")
_EVENTS = ("touched", "demos", "demoed", "since_touch_s")


def _column_names(columns: type[Ball | Car], prefix: str) -> np.ndarray:
    names = np.empty(columns.COLUMNS, object)
    for name, place in vars(columns).items():
        if name.isupper() and name != "COLUMNS":
            names[place] = prefix + name.lower()
    return names


_COLUMNS = {"ball": _column_names(Ball, "ball_"), "cars": _column_names(Car, "")}


class Writes:
    """Of one call. A setter may write the `SETTABLE` fields, and any other function nothing."""

    def __init__(self, *, setter: bool) -> None:
        self.setter = setter
        self._kept: list[tuple[str, str, np.ndarray, bytes]] = []

    def watched(self, argument: Any) -> Any:
        """What to pass in place of `argument`. It shares its arrays."""
        if isinstance(argument, Scene):
            return self._scene(argument, "scene")
        if not isinstance(argument, Transition):
            return argument
        step = object.__new__(Transition)
        vars(step).update(vars(argument))
        step.before, step.after = self._scene(step.before, "step.before"), self._scene(step.after, "step.after")
        for name in _EVENTS:
            self.keep("step", name, getattr(step, name))
        return step

    def keep(self, owner: str, name: str, array: np.ndarray) -> np.ndarray:
        self._kept.append((owner, name, array, array.tobytes()))
        return array

    def lost(self) -> list[str]:
        """The fields that have changed and must not."""
        lost = []
        for owner, name, array, was in self._kept:
            if array.tobytes() != was:
                changed = array != np.frombuffer(was, array.dtype).reshape(array.shape)
                names = _COLUMNS[name][np.nonzero(changed)[-1]] if name in _COLUMNS else [name]
                allowed = SETTABLE if self.setter and owner == "scene" else ()
                lost += [f"{owner}.{one}" for one in dict.fromkeys(names) if one not in allowed]
        return list(dict.fromkeys(lost))

    def _scene(self, scene: Scene, owner: str) -> Scene:
        arrays = [self.keep(owner, name, getattr(scene, name)) for name in ("ball", "cars", "pads", "controls")]
        return _WatchedScene(*arrays, _writes=self, _owner=owner)


def _worked_out(name: str) -> Any:
    """Such a field is a new array each time, so a write to it changes nothing."""
    return property(lambda scene: scene._writes.keep(scene._owner, name, getattr(Scene, name).fget(scene)))


@dataclass(frozen=True)
class _WatchedScene(Scene):
    _writes: Writes = field(kw_only=True)
    _owner: str = field(kw_only=True)

    goal, demolished, has_flip = _worked_out("goal"), _worked_out("demolished"), _worked_out("has_flip")

    def __getitem__(self, rows: np.ndarray) -> Scene:
        copy = super().__getitem__(rows)
        return self._writes._scene(copy, "scene[...]") if self._writes.setter else copy
