"""Calls a user's own functions, and names the setting when one misbehaves."""

import traceback
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import GameError, MatchError, SparringError
from sparring.games.common.loading import load_factory
from sparring.games.rocket.writes import SETTABLE, Writes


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

    def numbers(self, result: Any) -> np.ndarray:
        """`result` as finite float32."""
        if isinstance(result, np.ma.MaskedArray) and np.ma.is_masked(result):
            raise self.fault("gave a masked array, whose mask would be lost; return its .filled(0)")
        array = np.asarray(result) if isinstance(result, np.ndarray) or _is_regular(result) else None
        if array is None or array.dtype.kind not in "biuf":
            raise self.fault(f"gave {type(result).__name__}; it must return an array of numbers")
        array = array.astype(np.float32, copy=False)
        if not np.isfinite(array).all():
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
