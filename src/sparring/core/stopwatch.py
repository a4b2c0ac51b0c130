"""Splits a process's time between the parts of its work."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

Laps = dict[str, tuple[float, float]]  # part: seconds of the clock, and of the CPU


class Part(StrEnum):
    GAME = "game"
    POLICY = "policy"
    ACTING = "acting"  # the rest of play: matchmaking, rewards, lanes and replays
    REPORTS = "reports"  # packing experience, and loading weights
    LEARNING = "learning"
    BOOKKEEPING = "bookkeeping"  # the league, metrics and checkpoints
    WAITING = "waiting"


class Stopwatch(threading.local):
    """Each moment counts for the innermost part, and for none outside all."""

    def __init__(self) -> None:
        self._part: Part | None = None
        self._since = (0.0, 0.0)
        self._laps: Laps = defaultdict(lambda: (0.0, 0.0))

    @contextmanager
    def timing(self, part: Part) -> Iterator[None]:
        outer = self._part
        self._switch(part)
        try:
            yield
        finally:
            self._switch(outer)

    def take(self) -> Laps:
        """The time since the last call."""
        self._switch(self._part)
        laps = dict(self._laps)
        self._laps.clear()
        return laps

    def _switch(self, part: Part | None) -> None:
        now = time.perf_counter(), time.process_time()
        if self._part is not None:
            clock_s, cpu_s = self._laps[self._part]
            self._laps[self._part] = clock_s + now[0] - self._since[0], cpu_s + now[1] - self._since[1]
        self._part, self._since = part, now


STOPWATCH = Stopwatch()
