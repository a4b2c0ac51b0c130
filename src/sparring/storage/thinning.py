"""Which rows of a long history are kept. They are whole, true rows, and their number does not grow with the run."""

import math
from collections import deque
from collections.abc import Iterable, Mapping

FIRST_ROWS = 100
NEWEST_ROWS = 2000
SPREAD_ROWS = 2048  # or down to half as many
EXTREME_ROWS = 3000  # at most, unless one stretch alone has more
COUNTS = ("play/decisions", "play/matches", "play/aborted", "play/stale_steps", "mode_steps/")  # since the row before
ROWS = "rows"  # how many a row's counts cover, where it is not 1
_SCORES = "validation/"  # few rows have them, and ever fewer as a run goes on

Row = Mapping[str, float]


def rows_to_keep(rows: Iterable[tuple[int, int, Row]], last_steps: int) -> set[int]:
    """Of rows given as (number, steps, figures): the first, the newest, an even spread, all that hold a score, and
    those with the lowest and the highest value of each figure in each stretch of the run.
    """
    kept: set[int] = set()
    newest: deque[int] = deque(maxlen=NEWEST_ROWS)
    spread: dict[int, int] = {}
    extremes, width = _Extremes(last_steps), stretch_steps(last_steps, SPREAD_ROWS)
    for count, (number, steps, figures) in enumerate(rows):
        if count < FIRST_ROWS or any(name.startswith(_SCORES) for name in figures):
            kept.add(number)
        newest.append(number)
        spread.setdefault(steps // width, number)
        extremes.add(number, steps, figures)
    return kept | {*newest, *spread.values(), *extremes.rows()}


def per_row(row: dict[str, float]) -> dict[str, float]:
    """With each count as a mean over the rows that it covers, so that old and new rows can be compared."""
    if (rows := row.pop(ROWS, 1)) <= 1:
        return row
    return {name: value / rows if name.startswith(COUNTS) else value for name, value in row.items()}


def stretch_steps(last_steps: int, most_stretches: int) -> int:
    """A power of two, so that a later thinning joins whole stretches, and keeps what it would have kept of all rows."""
    return 1 << (last_steps // most_stretches).bit_length()


class _Extremes:
    """Stretches are joined in pairs until their extremes fit, so a game with many figures gets fewer stretches."""

    def __init__(self, last_steps: int) -> None:
        self._width = stretch_steps(last_steps, 64)
        self._lowest: dict[int, dict[str, tuple[float, int]]] = {}  # by stretch and figure: a value and its row
        self._highest: dict[int, dict[str, tuple[float, int]]] = {}  # the same, with values negated

    def add(self, number: int, steps: int, figures: Row) -> None:
        lowest, highest = (own.setdefault(steps // self._width, {}) for own in (self._lowest, self._highest))
        none = (math.inf, 0)
        for name, value in figures.items():
            if value < lowest.get(name, none)[0]:
                lowest[name] = value, number
            if -value < highest.get(name, none)[0]:
                highest[name] = -value, number

    def rows(self) -> set[int]:
        for joined in (1, 2, 4, 8, 16, 32, 64):
            best: dict[tuple[int, int, str], tuple[float, int]] = {}
            for side, stretches in enumerate((self._lowest, self._highest)):
                for stretch, figures in stretches.items():
                    for name, found in figures.items():
                        key = side, stretch // joined, name
                        best[key] = min(found, best.get(key, found))
            rows = {number for _, number in best.values()}
            # With the row before it, a row's counts stay its own.
            rows |= {number - 1 for (*_, name), (_, number) in best.items() if name.startswith(COUNTS)}
            if len(rows) <= EXTREME_ROWS:
                break
        return rows
