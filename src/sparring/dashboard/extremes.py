"""Finds each metric's lowest and highest value in each stretch of a long `metrics.jsonl`, which a sample would miss."""

import threading
import time
from collections import defaultdict
from typing import Any

import numpy as np

from sparring.dashboard.rows import MAX_METRICS, MetricsFile, as_columns

STRETCHES = 128  # between half this many and this many
_BUDGET_S = 0.5  # of one request; the page asks again for the rest
_MOST_KEPT = 8 * STRETCHES

Points = dict[str, list[tuple[float, float | None, float]]]  # by metric: steps, seconds and value


class Extremes:
    """A stretch is a power of two of bytes, so that it need not be read again as the file grows."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._found: dict[tuple[int, str], Points] = {}  # by start and the bookmark of the end, the last used last

    def between(self, file: MetricsFile, start: int, stop: int) -> dict[str, Any]:
        width, ends_at = 1 << ((stop - start) // STRETCHES).bit_length(), time.monotonic() + _BUDGET_S
        edges = [start, *(min(stop, file.next_line(at)) for at in range(start // width * width + width, stop, width))]
        points: Points = defaultdict(list)
        is_complete = True
        with self._lock:
            for first, last in zip(edges, [*edges[1:], stop], strict=True):
                key = first, file.bookmark(last)
                if key not in self._found and time.monotonic() > ends_at:
                    is_complete = False
                    continue
                self._found[key] = self._found.pop(key) if key in self._found else _extremes(file, first, last)
                for name, own in self._found[key].items():
                    if name in points or len(points) < MAX_METRICS:
                        points[name] += own
            self._found = dict(list(self._found.items())[-_MOST_KEPT:])
        return {"extremes": points, "complete": is_complete}


def _extremes(file: MetricsFile, start: int, stop: int) -> Points:
    columns: dict[str, Any] = as_columns(file.rows(start, stop))
    if "steps" not in columns:
        return {}
    steps = columns.pop("steps")
    seconds, points = columns.pop("seconds", [None] * len(steps)), {}
    for name, column in columns.items():
        values = np.array(column, float)
        rows = sorted({int(np.nanargmin(values)), int(np.nanargmax(values))})
        points[name] = [(steps[row], seconds[row], column[row]) for row in rows]
    return points
