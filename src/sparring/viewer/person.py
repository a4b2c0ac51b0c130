"""A person in a seat. Keys and clicks arrive on other threads, and the match waits for them."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.core.spec import View, dtype_of
from sparring.rollout.buffer import Lanes

SILENCE_S = 1.5  # a page that is being played in speaks several times a second
_LOOK_EVERY_S = 0.1  # whether to stop


class Desk:
    """Where a person's keys and clicks are left. Each wait also ends when `stop` is set."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._changed = threading.Condition()
        self._held: set[str] = set()
        self._tapped: set[str] = set()  # pressed since the last reading, so that no tap falls between two
        self._present_until = 0.0
        self._turn = 0
        self._legal: Collection[int] = ()
        self._choice: int | None = None

    def hold(self, keys: Iterable[str], playing: bool) -> None:
        """These keys are down now. With `playing` off, the person has paused or left."""
        with self._changed:
            held = set(keys) if playing else set()
            self._tapped = (self._tapped if self._is_present() else set()) | (held - self._held)
            self._held = held
            self._present_until = time.monotonic() + SILENCE_S if playing else 0
            self._changed.notify_all()

    def click(self, turn: int, choice: int) -> None:
        with self._changed:
            if turn != self._turn or not self._legal:
                raise SparringError("that turn is over")
            if choice not in self._legal:
                raise SparringError(f"{choice} is not a legal move")
            self._choice, self._legal = choice, ()
            self._changed.notify_all()

    def wait_for_player(self) -> None:
        with self._changed:
            self._wait_until(self._is_present)

    def read_keys(self) -> set[str]:
        """It waits until somebody is playing."""
        with self._changed:
            self._wait_until(self._is_present)
            keys, self._tapped = self._held | self._tapped, set()
            return keys

    def read_click(self, legal: Collection[int], ask: Callable[[int], None]) -> int | None:
        """One of `legal`, or None after `stop`. `ask` gets the number by which a click must name this turn."""
        with self._changed:
            self._turn, self._legal, self._choice = self._turn + 1, legal, None
            ask(self._turn)
            self._wait_until(lambda: self._choice is not None)
            self._legal = ()
            return self._choice

    def _is_present(self) -> bool:
        return time.monotonic() < self._present_until

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._stop.is_set()):
            self._changed.wait(_LOOK_EVERY_S)


class Person:
    """A controller for one seat at a time. `choose(lane, masks)` gives a value for each head that is in use."""

    lanes: Lanes | None = None

    def __init__(self, view: View, choose: Callable[[int, Arrays], Mapping[str, Any]]) -> None:
        self._view, self._choose = view, choose

    def begin(self, lanes: np.ndarray) -> None:
        pass

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        legal = {name: mask[0] for name, mask in masks.items()}
        chosen = {name: mask.argmax() for name, mask in legal.items()} | dict(self._choose(lanes.item(), legal))
        heads = self._view.actions.items()
        return {name: np.full((1, *head.shape), chosen.get(name, 0), dtype_of(head)) for name, head in heads}
