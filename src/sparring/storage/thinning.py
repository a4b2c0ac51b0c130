"""Chooses which rows of a long history of metrics to keep. Rows are not averaged, and their number is bounded."""

import math
from collections import deque
from collections.abc import Iterable, Mapping

FIRST_ROWS = 100
NEWEST_ROWS = 2000
SPREAD_ROWS = 2048  # between half this many and this many are kept
EXTREME_ROWS = 3000  # the limit, unless a single bucket has more
# Metrics that count events since the previous row.
COUNTS = ("play/decisions", "play/matches", "play/aborted", "play/stale_steps", "mode_steps/")
ROWS = "rows"  # the key for how many original rows a row's counts cover, if more than 1
_SCORES = "validation/"  # rows with these are rare, so all are kept

Row = Mapping[str, float]


def rows_to_keep(rows: Iterable[tuple[int, int, Row]], last_steps: int) -> set[int]:
    """Takes rows as (number, steps, metrics), and returns the numbers of those to keep.

    It keeps the first and the newest rows, an even spread, all with a validation score, and those with the lowest and
    the highest value of each metric in each bucket of steps.
    """
    kept: set[int] = set()
    newest: deque[int] = deque(maxlen=NEWEST_ROWS)
    spread: dict[int, int] = {}
    extremes, width = _Extremes(last_steps), bucket_steps(last_steps, SPREAD_ROWS)
    for count, (number, steps, metrics) in enumerate(rows):
        if count < FIRST_ROWS or any(name.startswith(_SCORES) for name in metrics):
            kept.add(number)
        newest.append(number)
        spread.setdefault(steps // width, number)
        extremes.add(number, steps, metrics)
    return kept | {*newest, *spread.values(), *extremes.rows()}


def per_row(row: dict[str, float]) -> dict[str, float]:
    """Divides each count by the number of rows that it covers, so that thinned and new rows can be compared."""
    if (rows := row.pop(ROWS, 1)) <= 1:
        return row
    return {name: value / rows if name.startswith(COUNTS) else value for name, value in row.items()}


def bucket_steps(last_steps: int, max_buckets: int) -> int:
    """A bucket's width. It is a power of two, so that a later thinning merges whole buckets and loses no extreme."""
    return 1 << (last_steps // max_buckets).bit_length()


class _Extremes:
    """Finds each metric's extremes in each bucket. Buckets are merged in pairs until the rows fit `EXTREME_ROWS`."""

    def __init__(self, last_steps: int) -> None:
        self._width = bucket_steps(last_steps, 64)
        self._lowest: dict[int, dict[str, tuple[float, int]]] = {}  # by bucket and metric: a value and its row
        self._highest: dict[int, dict[str, tuple[float, int]]] = {}  # the same, with values negated

    def add(self, number: int, steps: int, metrics: Row) -> None:
        lowest, highest = (own.setdefault(steps // self._width, {}) for own in (self._lowest, self._highest))
        none = (math.inf, 0)
        for name, value in metrics.items():
            if value < lowest.get(name, none)[0]:
                lowest[name] = value, number
            if -value < highest.get(name, none)[0]:
                highest[name] = -value, number

    def rows(self) -> set[int]:
        for joined in (1, 2, 4, 8, 16, 32, 64):
            best: dict[tuple[int, int, str], tuple[float, int]] = {}
            for side, buckets in enumerate((self._lowest, self._highest)):
                for bucket, metrics in buckets.items():
                    for name, found in metrics.items():
                        key = side, bucket // joined, name
                        best[key] = min(found, best.get(key, found))
            rows = {number for _, number in best.values()}
            # The previous row is kept too, or its counts would be added to the extreme one.
            rows |= {number - 1 for (*_, name), (_, number) in best.items() if name.startswith(COUNTS)}
            if len(rows) <= EXTREME_ROWS:
                break
        return rows
