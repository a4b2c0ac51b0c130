"""Reads `metrics.jsonl` by seeking, so that a run opens as fast however long it is. Offsets are in bytes."""

import bisect
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from sparring.core.files import require_format
from sparring.storage.metrics_file import METRICS_FORMAT
from sparring.storage.thinning import per_row

EXACT_ROWS = 3000  # a range with more is sampled
SAMPLED_ROWS = 1000
MAX_ROW_BYTES = 1 << 20
MAX_METRICS = 500
_MAX_READ_BYTES = 25_000_000
_MAX_VALUE = 1e300
_SCORE_PREFIX = "validation/"
_BLOCK_BYTES = 1 << 20
_FIRST_SEARCH_BYTES = 8 << 20  # the first search is short, so that the page opens at once
_LATER_SEARCH_BYTES = 512 << 20

Row = dict[str, float]


class MetricsFile:
    """The whole lines that the file has at this moment. Its trainer may add to it, or cut it short on `resume`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.end = self._start_of_line_at(size := file.seek(0, os.SEEK_END))
        self.ends_mid_row = self.read(self.end, min(size, self.end + 1)) in (b"{", b"\0")  # a power cut can leave zeros

    def table(self, start: int, stop: int) -> dict[str, Any]:
        """The rows between two line starts. If they are many, an even sample that has the first and the last.

        If the range is short enough to read at once, as a thinned file is, the sample has each metric's extremes too.
        """
        lines = list(islice(self._lines(start, stop), EXACT_ROWS + 1))
        count, is_sampled = len(lines), len(lines) > EXACT_ROWS
        if is_sampled and stop - start <= _MAX_READ_BYTES:
            rows = self.rows(start, stop)
            return {"columns": as_columns(_sample(rows)), "sampled": True, "rows": len(rows)}
        if is_sampled:
            spread = (start + (stop - start) * index // SAMPLED_ROWS for index in range(SAMPLED_ROWS))
            starts = {*map(self.next_line, spread), self._start_of_line_at(stop - 1)} - {stop}
            lines = [line for offset in sorted(starts) for line in islice(self._lines(offset, stop), 1)]
            count = (stop - start) * len(lines) // max(1, sum(map(len, lines)))  # an estimate
        return {"columns": as_columns(parse_rows(lines)), "sampled": is_sampled, "rows": count}

    def rows(self, start: int, stop: int) -> list[Row]:
        return parse_rows(self._lines(start, stop))

    def first_rows(self, count: int) -> list[Row]:
        return parse_rows(islice(self._lines(0, self.end), count))

    def last_rows(self, count: int) -> list[Row]:
        start = self.end
        for _ in range(count):
            start = self._start_of_line_at(start - 1)
        return self.rows(start, self.end)

    def around(self, axis: str, low: float, high: float) -> tuple[int, int]:
        """The offsets between which the increasing metric `axis` is from `low` to `high`, plus a row at each end."""

        def value_from(offset: int) -> float:
            rows = parse_rows(islice(self._lines(self.next_line(offset), self.end), 3))
            return next((row[axis] for row in rows if axis in row), _MAX_VALUE)

        start = bisect.bisect_left(range(self.end), low, key=value_from)
        stop = self.next_line(bisect.bisect_right(range(self.end), high, lo=start, key=value_from))
        return self._start_of_line_at(start - 1), self.next_line(stop + 1)

    def bookmark(self, offset: int) -> str:
        """The offset, with a checksum of the bytes before it."""
        return f"{offset}-{zlib.crc32(self.read(max(0, offset - 4096), offset))}"

    def offset_of(self, bookmark: str) -> int | None:
        """Returns None if the bytes before the bookmark have changed."""
        digits = bookmark.partition("-")[0][:18]
        offset = int(digits) if digits.isdecimal() else -1
        return offset if 0 <= offset <= self.end and self.bookmark(offset) == bookmark else None

    def read(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(stop - start)

    def next_line(self, offset: int) -> int:
        """The first start of a line at or after `offset`."""
        if offset <= 0:
            return 0
        self._file.seek(offset - 1)
        return min(self.end, offset - 1 + max(1, len(self._file.readline(MAX_ROW_BYTES))))

    def _start_of_line_at(self, offset: int) -> int:
        while offset > 0:
            start = max(0, offset - 4096)
            if (found := self.read(start, offset).rfind(b"\n")) >= 0:
                return start + found + 1
            offset = start
        return 0

    def _lines(self, start: int, stop: int) -> Iterator[bytes]:
        self._file.seek(start)
        while start < stop and (line := self._file.readline(MAX_ROW_BYTES)):
            start += len(line)
            yield line


def parse_rows(lines: Iterable[bytes]) -> list[Row]:
    """Only finite numbers are kept, and lines that are not rows are skipped."""
    rows = []
    for line in lines:
        try:
            entries = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError):
            continue
        row = {name: value for name, value in entries if type(value) in (int, float) and abs(value) < _MAX_VALUE}
        require_format(row.pop("format", 0), METRICS_FORMAT, "metrics.jsonl")
        if "steps" in row:
            rows.append(per_row(row))
    return rows


def _sample(rows: list[Row]) -> list[Row]:
    """Samples evenly by time, since the older rows of a thinned file lie further apart."""
    if not rows:
        return rows
    columns = as_columns(rows)
    times = [row.get("seconds", row["steps"]) for row in rows]
    spread = (times[0] + (times[-1] - times[0]) * index / SAMPLED_ROWS for index in range(SAMPLED_ROWS))
    chosen = {0, len(rows) - 1, *(bisect.bisect_left(times, time, hi=len(rows) - 1) for time in spread)}
    for column in columns.values():
        values = [value for value in column if value is not None]
        chosen |= {column.index(min(values)), column.index(max(values))}
    return [rows[index] for index in sorted(chosen)]


def as_columns(rows: list[Row]) -> dict[str, list[float | None]]:
    names: Row = {}
    for row in rows:
        names |= row
    return {name: [row.get(name) for row in rows] for name in islice(names, MAX_METRICS)}


class ScoreSearch:
    """Collects the scores against fixed opponents. Few rows hold them, so a sample would miss them.

    Each `catch_up` searches what was added to the file, and one more part of what came before, from the end backwards.
    """

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._start = 0  # all from here to the bookmark has been searched
        self._bookmark = ""

    def catch_up(self, file: MetricsFile) -> bool:
        """Returns whether an earlier part is still to be searched."""
        searched_to, budget = file.offset_of(self._bookmark), _LATER_SEARCH_BYTES
        if searched_to is None:
            self.rows, self._start, searched_to, budget = [], file.end, file.end, _FIRST_SEARCH_BYTES
        start = min(self._start, file.next_line(self._start - budget))
        self.rows = _find_scores(file, start, self._start) + self.rows + _find_scores(file, searched_to, file.end)
        self._start, self._bookmark = start, file.bookmark(file.end)
        return start > 0


def _find_scores(file: MetricsFile, start: int, stop: int) -> list[Row]:
    lines, needle = [], f'"{_SCORE_PREFIX}'.encode()
    while start < stop:
        end = min(stop, file.next_line(start + _BLOCK_BYTES))
        block, index = file.read(start, end), 0
        while (found := block.find(needle, index)) >= 0:
            index = block.find(b"\n", found) + 1 or len(block)
            lines.append(block[block.rfind(b"\n", 0, found) + 1 : index])
        start = end
    return [
        {name: value for name, value in row.items() if name.startswith(_SCORE_PREFIX) or name in ("steps", "seconds")}
        for row in parse_rows(lines)
    ]
