"""Truncates, thins and follows `metrics.jsonl`. Lines that other programs or people added are always kept."""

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


def encode_row(row: Row) -> bytes:
    return json.dumps({"format": METRICS_FORMAT} | row).encode() + b"\n"


def parse_row(line: bytes) -> Row | None:
    """Returns None unless the line is complete and a trainer wrote it."""
    return _parse_numbers(line) if line.startswith(_START) else None


def cut(path: Path, steps: int) -> None:
    """Removes the rows after `steps`, and a row that a crash left unfinished. It reads the file from its end."""
    with path.open("r+b") as file:
        end = kept = file.seek(0, os.SEEK_END)
        foreign: list[bytes] = []
        for line in _backwards(file):
            if (row := _parse_numbers(line)) and row["steps"] <= steps:
                if parse_row(line):
                    break
                row = None
            kept -= len(line)
            if line.endswith(b"\n"):
                foreign += [] if row else [line]
            elif not line.startswith((b"{", b"\0")):  # a power cut can leave zeros
                foreign.append(line + b"\n")
        tail = b"".join(reversed(foreign))
        if not tail:
            file.truncate(kept)  # unlike a rewrite, this works on a full disk
            return
        file.seek(kept)
        if file.read(end - kept) == tail:
            return
        file.seek(0)
        head = file.read(kept)
    write_atomically(path.resolve(), head + tail)


def thin(path: Path, last_steps: int) -> None:
    """Removes most old rows. A removed row's counts are added to the next row that is kept, so sums stay right."""
    lines: list[bytes] = []
    carried: Counter[str] = Counter()
    with path.open("rb") as file:
        rows = ((number, row["steps"], per_row(row)) for number, row in enumerate(map(parse_row, file)) if row)
        kept = rows_to_keep(rows, last_steps)
        file.seek(0)
        for number, line in enumerate(file):
            if (carried or number not in kept) and (row := parse_row(line)):
                carried.update({name: value for name, value in row.items() if name.startswith(COUNTS)})
                carried[ROWS] += row.get(ROWS, 1)
                if number not in kept:
                    continue
                line = encode_row(row | carried)
                carried.clear()
            lines.append(line)
    write_atomically(path.resolve(), b"".join(lines))


class Follower:
    """Returns each row that is added after the first `offset` bytes once, even if the file is thinned meanwhile."""

    def __init__(self, path: Path, offset: int) -> None:
        self._reached = (-1, 0.0)
        if offset:
            with path.open("rb") as file:
                self._reached = next(map(_position, _rows_backwards(file, offset)), self._reached)

    def new_rows(self, path: Path) -> list[Row]:
        with path.open("rb") as file:
            rows = list(takewhile(self._is_new, _rows_backwards(file)))
        self._reached = _position(rows[0]) if rows else self._reached
        return rows[::-1]

    def _is_new(self, row: Row) -> bool:
        """Steps never decrease, but seconds may after a crash, so only steps are ordered."""
        return row["steps"] >= self._reached[0] and _position(row) != self._reached


def _parse_numbers(line: bytes) -> Row | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_row = line.endswith(b"\n") and isinstance(row, dict) and type(row.get("steps")) is int
    return row if is_row and {*map(type, row.values())} <= {int, float} else None


def _rows_backwards(file: BinaryIO, end: int | None = None) -> Iterator[Row]:
    return filter(None, map(parse_row, _backwards(file, end)))


def _position(row: Row) -> tuple[int, float]:
    return row["steps"], row.get("seconds", 0)


def _backwards(file: BinaryIO, end: int | None = None) -> Iterator[bytes]:
    """Yields the file's lines in reverse order."""
    start, rest = file.seek(0, os.SEEK_END) if end is None else end, b""
    while start:
        stop, start = start, max(0, start - _BLOCK_BYTES)
        file.seek(start)
        lines = io.BytesIO(file.read(stop - start) + rest).readlines()
        rest = lines.pop(0) if start and lines else b""
        yield from reversed(lines)
