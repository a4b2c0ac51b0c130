"""Calls a user's own functions, and names the setting when one fails or makes a write that would be lost.

To find writes, arrays are compared after the call. They are not made read-only, because NumPy's error names no field
and compiled code may refuse such arrays.
"""

import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import GameError, MatchError, SparringError
from sparring.games.rocket.state import Ball, Car, Scene, Transition
from sparring.own_code.importing import load_factory

_BALL = ("ball_position", "ball_velocity", "ball_spin")
SETTABLE = (*_BALL, "position", "forward", "up", "velocity", "spin", "boost")
_EVENTS = ("touched", "demos", "demoed", "since_touch_s", "elapsed_s")


class OwnFunction:
    def __init__(self, key: str, target: str, *, setter: bool = False) -> None:
        """`key` is the setting whose value is `target`, a MODULE:NAME."""
        self._label = f"game.{key} ({target})"
        self._setter = setter
        try:
            self._function = load_factory(target)
        except SparringError as error:
            raise SparringError(f"game.{key}: {error}") from None

    def __call__(self, *arguments: Any) -> Any:
        writes = Writes(setter=self._setter)
        arguments = tuple(map(writes.watched, arguments))
        try:
            result = self._function(*arguments)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            where = f" at {Path(frames[0].filename).name}:{frames[0].lineno}" if frames else ""
            raise MatchError(f"{self._label} raised {type(error).__name__}{where}: {error}") from error
        if lost := writes.lost():
            cure = "only a setter may write, so work on a copy"
            if self._setter:
                cure = f"a setter can write only scene.{', '.join(SETTABLE)}; the rest follow from those or begin fresh"
            raise self.fault(f"wrote to {', '.join(lost)}, which does not reach the game; {cure}")
        return result

    def numbers(self, result: Any, *, gaps: bool = False) -> np.ndarray:
        """`result` as finite float32. With `gaps`, NaN is allowed too."""
        if isinstance(result, np.ma.MaskedArray) and np.ma.is_masked(result):
            raise self.fault("gave a masked array, whose mask would be lost; return its .filled(0)")
        array = np.asarray(result) if isinstance(result, np.ndarray) or _is_regular(result) else None
        if array is None or array.dtype.kind not in "biuf":
            raise self.fault(f"gave {type(result).__name__}; it must return an array of numbers")
        array = array.astype(np.float32, copy=False)
        if np.isinf(array).any() if gaps else not np.isfinite(array).all():
            raise self.fault("gave a number that is not finite; look for a division by 0")
        return array

    def fault(self, problem: str) -> GameError:
        return GameError(f"{self._label} {problem}")


def _is_regular(result: Any) -> bool:
    try:
        np.asarray(result)
    except ValueError:  # rows of unequal length
        return False
    return True


def _column_names(columns: type[Ball | Car], prefix: str) -> np.ndarray:
    names = np.empty(columns.COLUMNS, object)
    for name, place in vars(columns).items():
        if name.isupper() and name != "COLUMNS":
            names[place] = prefix + name.lower()
    return names


_COLUMNS = {"ball": _column_names(Ball, "ball_"), "cars": _column_names(Car, "")}


class Writes:
    """Tracks the writes of one call. A setter may write the `SETTABLE` fields, and other functions nothing."""

    def __init__(self, *, setter: bool) -> None:
        self.setter = setter
        self._tracked: list[tuple[str, str, np.ndarray, bytes]] = []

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
            self.track("step", name, getattr(step, name))
        return step

    def track(self, owner: str, name: str, array: np.ndarray) -> np.ndarray:
        self._tracked.append((owner, name, array, array.tobytes()))
        return array

    def lost(self) -> list[str]:
        """The fields that were written although they must not be."""
        lost = []
        for owner, name, array, was in self._tracked:
            if array.tobytes() != was:
                changed = array != np.frombuffer(was, array.dtype).reshape(array.shape)
                names = _COLUMNS[name][np.nonzero(changed)[-1]] if name in _COLUMNS else [name]
                allowed = SETTABLE if self.setter and owner == "scene" else ()
                lost += [f"{owner}.{one}" for one in dict.fromkeys(names) if one not in allowed]
        return list(dict.fromkeys(lost))

    def _scene(self, scene: Scene, owner: str) -> Scene:
        arrays = [self.track(owner, name, getattr(scene, name)) for name in ("ball", "cars", "pads", "controls")]
        return _WatchedScene(*arrays, _writes=self, _owner=owner)


def _derived(name: str) -> Any:
    """A derived field is a new array each time, so a write to it is lost."""
    return property(lambda scene: scene._writes.track(scene._owner, name, getattr(Scene, name).fget(scene)))


@dataclass(frozen=True)
class _WatchedScene(Scene):
    _writes: Writes = field(kw_only=True)
    _owner: str = field(kw_only=True)

    goal, demolished, has_flip = _derived("goal"), _derived("demolished"), _derived("has_flip")

    def __getitem__(self, rows: np.ndarray) -> Scene:
        copy = super().__getitem__(rows)
        return self._writes._scene(copy, "scene[...]") if self._writes.setter else copy
