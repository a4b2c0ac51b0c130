"""Cuts, thins and follows `metrics.jsonl`. A line that someone else put there is not ours to remove."""

import io
import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from sparring.core.files import write_atomically
from sparring.storage.thinning import COUNTS, ROWS, per_row, rows_to_keep

METRICS_FORMAT = 1
_START = b'{"format": %d, "steps": ' % METRICS_FORMAT
_BLOCK_BYTES = 1 << 16

Row = dict[str, Any]


def line_of(row: Row) -> bytes:
    return json.dumps({"format": METRICS_FORMAT} | row).encode() + b"\n"


def row_of(line: bytes) -> Row | None:
    """None unless it is a whole line that a trainer wrote."""
    return _numbers_of(line) if line.startswith(_START) else None


def cut(path: Path, steps: int) -> None:
    """Removes the rows of figures beyond `steps`, and one that a crash left unfinished. It reads from the end."""
    with path.open("r+b") as file:
        end = kept = file.seek(0, os.SEEK_END)
        foreign: list[bytes] = []
        for line in _backwards(file):
            if (row := _numbers_of(line)) and row["steps"] <= steps:
                if row_of(line):
                    break
                row = None
            kept -= len(line)
            if line.endswith(b"\n"):
                foreign += [] if row else [line]
            elif not line.startswith((b"{", b"\0")):  # a power cut can leave zeros
                foreign.append(line + b"\n")
        tail = b"".join(reversed(foreign))
        if not tail:
            file.truncate(kept)  # which needs no room on the disk
            return
        file.seek(kept)
        if file.read(end - kept) == tail:
            return
        file.seek(0)
        head = file.read(kept)
    write_atomically(path.resolve(), head + tail)


def thin(path: Path, last_steps: int) -> None:
    """The counts of a row that goes are added to the next that stays, so that their sums still hold."""
    lines: list[bytes] = []
    carried: Counter[str] = Counter()
    with path.open("rb") as file:
        rows = ((number, row["steps"], per_row(row)) for number, row in enumerate(map(row_of, file)) if row)
        kept = rows_to_keep(rows, last_steps)
        file.seek(0)
        for number, line in enumerate(file):
            if (carried or number not in kept) and (row := row_of(line)):
                carried.update({name: value for name, value in row.items() if name.startswith(COUNTS)})
                carried[ROWS] += row.get(ROWS, 1)
                if number not in kept:
                    continue
                line = line_of(row | carried)
                carried.clear()
            lines.append(line)
    write_atomically(path.resolve(), b"".join(lines))


class Follower:
    """Gives each row that the file gains after its first `offset` bytes once, though the file be thinned meanwhile."""

    def __init__(self, path: Path, offset: int) -> None:
        self._reached = (-1, 0.0)
        if offset:
            with path.open("rb") as file:
                self._reached = next(map(_moment, _rows_backwards(file, offset)), self._reached)

    def new_rows(self, path: Path) -> list[Row]:
        with path.open("rb") as file:
            rows = list(takewhile(self._is_new, _rows_backwards(file)))
        self._reached = _moment(rows[0]) if rows else self._reached
        return rows[::-1]

    def _is_new(self, row: Row) -> bool:
        """Steps never go back, but after a crash seconds may."""
        return row["steps"] >= self._reached[0] and _moment(row) != self._reached


def _numbers_of(line: bytes) -> Row | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_row = line.endswith(b"\n") and isinstance(row, dict) and type(row.get("steps")) is int
    return row if is_row and {*map(type, row.values())} <= {int, float} else None


def _rows_backwards(file: BinaryIO, end: int | None = None) -> Iterator[Row]:
    return filter(None, map(row_of, _backwards(file, end)))


def _moment(row: Row) -> tuple[int, float]:
    return row["steps"], row.get("seconds", 0)


def _backwards(file: BinaryIO, end: int | None = None) -> Iterator[bytes]:
    """The lines, the last first."""
    start, rest = file.seek(0, os.SEEK_END) if end is None else end, b""
    while start:
        stop, start = start, max(0, start - _BLOCK_BYTES)
        file.seek(start)
        lines = io.BytesIO(file.read(stop - start) + rest).readlines()
        rest = lines.pop(0) if start and lines else b""
        yield from reversed(lines)
