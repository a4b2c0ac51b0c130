"""Measures how long battles wait for their commands, and warns when that is too long."""

import time

import numpy as np

from sparring.core.game import Arrays
from sparring.core.notices import notify

WARN_EVERY_S = 60


class ReplyTimes:
    def __init__(self, late_ms: float) -> None:
        self._late_ms = late_ms
        self._times_ms: list[float] = []
        self._warn_at = -float("inf")

    def add(self, arrived_s: float) -> None:
        """A frame that arrived then, by `time.perf_counter`, is being answered."""
        self._times_ms.append(1000 * (time.perf_counter() - arrived_s))

    def take_samples(self) -> Arrays:
        times_ms, self._times_ms = np.array(self._times_ms), []
        late = times_ms > self._late_ms
        if late.any() and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + WARN_EVERY_S
            notify(
                f"frames are answered late: one waited {times_ms.max():,.0f} ms, and game.late_ms is "
                f"{self._late_ms:g}; give this process a core of its own, or run fewer battles"
            )
        return {"reply_ms": times_ms, "late_replies": late}
