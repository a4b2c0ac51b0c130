"""Replay files, and a run's folder of them. A file is lines of JSON in gzip: a header, and then the frames."""

import gzip
import io
import json
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from pydantic_core import to_json

from sparring.core.errors import SparringError
from sparring.core.files import Where, discard, require_format, write_atomically
from sparring.replays.records import (
    MAX_FRAMES,
    MAX_LINE_BYTES,
    REPLAY_FORMAT,
    BadRecordError,
    Record,
    check_frame,
    check_header,
    line_of,
)

SUFFIX = ".replay"
MAX_REPLAY_BYTES = 48 << 20  # before compression
_GZIP = 31  # zlib's `wbits` for the gzip format


class ReplayWriter:
    """Writes a replay. It checks and compresses each frame as it is added, until it is full."""

    def __init__(self, header: Record, *, most_frames: int = MAX_FRAMES, most_bytes: int = MAX_REPLAY_BYTES) -> None:
        """`most_bytes` limits the file, which may exceed it by the last frame and by what zlib has buffered."""
        self.header = header
        self.frames = 0
        self._most_frames, self._most_bytes = most_frames, most_bytes
        self._ending: Record = {"outcome": header.get("outcome")}
        self._text_bytes = 0
        self._compressed = bytearray()
        self._compressor = zlib.compressobj(4, wbits=_GZIP)

    @property
    def is_full(self) -> bool:
        room = MAX_REPLAY_BYTES - 2 * MAX_LINE_BYTES  # for the header and one more frame
        return self.frames >= self._most_frames or len(self._compressed) >= self._most_bytes or self._text_bytes > room

    def add(self, frame: Record) -> None:
        """A full replay takes only the frame's outcome."""
        if "outcome" in frame:
            self._ending["outcome"] = frame["outcome"]
        if self.is_full:
            return
        line = line_of(frame)
        check_frame(line, self.header)
        self._compressed += self._compressor.compress(line)
        self._text_bytes += len(line)
        self.frames += 1
        self._ending["seconds"] = frame.get("seconds")

    def cut(self) -> None:
        self._most_frames = self.frames

    def to_bytes(self) -> bytes:
        line = line_of(self.header | self._ending | {"frames": self.frames})
        check_header(line)
        # Two gzip members in a row are one gzip file, so the frames need not be compressed again.
        return zlib.compress(line, wbits=_GZIP) + self._compressed + self._compressor.copy().flush()

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes(), durable=False)


class Frames(Sequence[Record]):
    """Parses a frame on access, since all of them as objects would take twenty times the memory."""

    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        lines = self.lines[index]
        return [json.loads(line) for line in lines] if isinstance(index, slice) else json.loads(lines)


@dataclass(frozen=True)
class Replay:
    header: Record
    frames: Frames


def read_header(path: Path) -> Record:
    """It counts the frames, to find a file that is cut off, but does not check them."""
    with _lines_of(path) as lines:
        header = _header(next(lines, b""), path)
        _require_count(sum(1 for _ in lines), header)
        return header


def read_replay(path: Path) -> Replay:
    with _lines_of(path) as lines:
        return _replay(lines, path)


def replay_from_bytes(data: bytes) -> Replay:
    with _lines_in(io.BytesIO(data), "the replay") as lines:
        return _replay(lines, "the replay")


def _replay(lines: Iterator[bytes], label: Where) -> Replay:
    header, kept = _header(next(lines, b""), label), list[bytes]()
    for line in lines:
        if len(kept) == header["frames"]:
            raise BadRecordError("it has more frames than its header says")
        check_frame(line, header)
        kept.append(line)
    _require_count(len(kept), header)
    return Replay(header, Frames(kept))


def _require_count(frames: int, header: Record) -> None:
    if frames < header["frames"]:
        raise BadRecordError(f"it has {frames} of its {header['frames']} frames")


def replay_json(path: Path) -> bytes:
    """`{"header": ..., "frames": [...]}`, checked."""
    replay = read_replay(path)
    return b'{"header":%b,"frames":[%b]}' % (to_json(replay.header), b",".join(replay.frames.lines))


@contextmanager
def _lines_of(path: Path) -> Iterator[Iterator[bytes]]:
    try:
        if not path.is_file():
            raise SparringError(f"there is no replay {path}; a run thins its replays as it goes on")
        with _lines_in(path, path) as lines:
            if path.stat().st_size > MAX_REPLAY_BYTES:
                raise BadRecordError(f"it is over {MAX_REPLAY_BYTES >> 20} MiB")
            yield lines
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def _lines_in(source: Path | io.BytesIO, label: Where) -> Iterator[Iterator[bytes]]:
    try:
        with gzip.open(source) as file:
            yield _bounded_lines(file)
    except (BadRecordError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SparringError(f"{label} is cut off, damaged or not a sparring replay ({error})") from None


def _bounded_lines(file: gzip.GzipFile) -> Iterator[bytes]:
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise BadRecordError(f"a line is over {MAX_LINE_BYTES >> 20} MiB")
        if file.tell() > MAX_REPLAY_BYTES:
            raise BadRecordError(f"it unpacks to over {MAX_REPLAY_BYTES >> 20} MiB")
        yield line


def _header(line: bytes, label: Where) -> Record:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        raise BadRecordError("its first line is not JSON") from None
    if isinstance(header, dict):
        require_format(header.get("format"), REPLAY_FORMAT, label)
    check_header(line)
    if not header.keys() >= {"frames", "seconds", "outcome"}:
        raise BadRecordError("its header does not say how long it is, or how it ended")
    return header


_NAME = re.compile(rf"(\d{{13}})-\d+{re.escape(SUFFIX)}")  # the run's steps, and the time in milliseconds


class ReplaySink(Protocol):
    """Where captured matches go."""

    most_bytes: int

    @property
    def is_empty(self) -> bool: ...

    def put(self, writer: ReplayWriter) -> None: ...


class ReplayStore:
    """A run's folder of replays, kept within a count and a size."""

    def __init__(self, folder: Path, most: int, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._folder, self._most = folder, most

    @property
    def is_empty(self) -> bool:
        return not self._own_files()

    def put(self, writer: ReplayWriter) -> None:
        self._folder.mkdir(exist_ok=True)
        newest = self._folder / f"{writer.header['steps']:013d}-{time.time_ns() // 10**6}{SUFFIX}"
        writer.save(newest)
        sizes = {}
        for path in self._own_files():
            with suppress(FileNotFoundError):  # an actor and the trainer both thin the folder
                sizes[path] = path.stat().st_size
        while len(sizes) > 1 and (len(sizes) > self._most or sum(sizes.values()) > self.most_bytes):
            redundant = _most_redundant(list(sizes), newest)
            del sizes[redundant]
            discard(redundant)

    def _own_files(self) -> list[Path]:
        """The files that this store wrote, by steps. It leaves alone any that a user has renamed or added."""
        return sorted(path for path in self._folder.glob(f"*{SUFFIX}") if _NAME.fullmatch(path.name))


def _most_redundant(paths: list[Path], newest: Path) -> Path:
    """Picks the replay whose neighbours are closest together, and the first or the last only if no other is left."""
    steps = np.array([int(path.name.partition("-")[0]) for path in paths], float)
    gaps = np.concatenate([[np.inf], steps[2:] - steps[:-2], [np.inf]])
    return min((gap, path) for gap, path in zip(gaps.tolist(), paths, strict=True) if path != newest)[1]
