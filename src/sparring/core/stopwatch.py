"""Splits a process's time between the parts of its work."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

Timings = dict[str, tuple[float, float]]  # by part: wall-clock seconds and CPU seconds


class Part(StrEnum):
    GAME = "game"
    POLICY = "policy"
    ACTING = "acting"  # the rest of play: matchmaking, rewards, the rollout buffer and replays
    REPORTS = "reports"  # packing experience, and loading weights
    LEARNING = "learning"
    BOOKKEEPING = "bookkeeping"  # the league, metrics and checkpoints
    WAITING = "waiting"


class Stopwatch(threading.local):
    """Adds time to the innermost `timing` block's part. Time outside all blocks is not counted."""

    def __init__(self) -> None:
        self._part: Part | None = None
        self._since = (0.0, 0.0)
        self._timings: Timings = defaultdict(lambda: (0.0, 0.0))

    @contextmanager
    def timing(self, part: Part) -> Iterator[None]:
        outer = self._part
        self._switch(part)
        try:
            yield
        finally:
            self._switch(outer)

    def take(self) -> Timings:
        """Returns the time of each part since the last call."""
        self._switch(self._part)
        timings = dict(self._timings)
        self._timings.clear()
        return timings

    def _switch(self, part: Part | None) -> None:
        now = time.perf_counter(), time.process_time()
        if self._part is not None:
            clock_s, cpu_s = self._timings[self._part]
            self._timings[self._part] = clock_s + now[0] - self._since[0], cpu_s + now[1] - self._since[1]
        self._part, self._since = part, now


STOPWATCH = Stopwatch()
