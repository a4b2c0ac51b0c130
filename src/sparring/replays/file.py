"""The replay file: lines of JSON in gzip. The first is the header, and each other one is a frame."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from sparring.core.errors import SparringError
from sparring.core.files import require_format, write_atomically
from sparring.replays.records import (
    LONGEST_LINE,
    MOST_FRAMES,
    REPLAY_FORMAT,
    BadRecordError,
    Record,
    check_frame,
    check_header,
    line_of,
)

SUFFIX = ".replay"
LARGEST_BYTES = 48 << 20  # before compression
_GZIP = 31  # zlib's `wbits` for it


class Reel:
    """Gathers a match's frames, checked and compressed as they come, until it is full."""

    def __init__(self, header: Record, *, most_frames: int = MOST_FRAMES, most_bytes: int = LARGEST_BYTES) -> None:
        """`most_bytes` is of the file, which may pass it by the last frame and what zlib holds back."""
        self.header = header
        self.frames = 0
        self._most_frames, self._most_bytes = most_frames, most_bytes
        self._ending: Record = {}
        self._text_bytes = 0
        self._packed = bytearray()
        self._packer = zlib.compressobj(4, wbits=_GZIP)

    @property
    def is_full(self) -> bool:
        room = LARGEST_BYTES - 2 * LONGEST_LINE  # for the header and one more frame
        return self.frames >= self._most_frames or len(self._packed) >= self._most_bytes or self._text_bytes > room

    def add(self, frame: Record) -> None:
        """A frame that comes when it is full is dropped."""
        if self.is_full:
            return
        line = line_of(frame)
        check_frame(line, self.header)
        self._packed += self._packer.compress(line)
        self._text_bytes += len(line)
        self.frames += 1
        self._ending = {"seconds": frame.get("seconds"), "outcome": frame.get("outcome")}

    def save(self, path: Path) -> None:
        line = line_of(self.header | self._ending | {"frames": self.frames})
        check_header(line)
        # Two gzip members in a row are one gzip file, so the frames need not be compressed again.
        data = zlib.compress(line, wbits=_GZIP) + self._packed + self._packer.copy().flush()
        write_atomically(path, data, durable=False)


class Frames(Sequence[Record]):
    """Each is parsed when it is asked for, since all of them as objects would take twenty times the memory."""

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
    """It reads no frames, so the rest of the file may still turn out to be damaged."""
    with _lines_of(path) as lines:
        return _header(next(lines, b""), path)


def read_replay(path: Path) -> Replay:
    with _lines_of(path) as lines:
        header, kept = _header(next(lines, b""), path), list[bytes]()
        for line in lines:
            if len(kept) == header["frames"]:
                raise BadRecordError("it has more frames than its header says")
            check_frame(line, header)
            kept.append(line)
        if len(kept) < header["frames"]:
            raise BadRecordError(f"it has {len(kept)} of its {header['frames']} frames")
    return Replay(header, Frames(kept))


def replay_json(path: Path) -> bytes:
    """`{"header": ..., "frames": [...]}`, checked."""
    replay = read_replay(path)
    return b'{"header":%b,"frames":[%b]}' % (to_json(replay.header), b",".join(replay.frames.lines))


@contextmanager
def _lines_of(path: Path) -> Iterator[Iterator[bytes]]:
    try:
        if not path.is_file():
            raise SparringError(f"there is no replay {path}; a run thins its replays as it goes on")
        if path.stat().st_size > LARGEST_BYTES:
            raise BadRecordError(f"it is over {LARGEST_BYTES >> 20} MiB")
        with gzip.open(path) as file:
            yield _bounded_lines(file)
    except (BadRecordError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SparringError(f"{path} is cut off, damaged or not a sparring replay ({error})") from None
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None


def _bounded_lines(file: gzip.GzipFile) -> Iterator[bytes]:
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise BadRecordError(f"a line is over {LONGEST_LINE >> 20} MiB")
        if file.tell() > LARGEST_BYTES:
            raise BadRecordError(f"it unpacks to over {LARGEST_BYTES >> 20} MiB")
        yield line


def _header(line: bytes, path: Path) -> Record:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        raise BadRecordError("its first line is not JSON") from None
    if isinstance(header, dict):
        require_format(header.get("format"), REPLAY_FORMAT, path)
    check_header(line)
    if not header.keys() >= {"frames", "seconds", "outcome"}:
        raise BadRecordError("its header does not say how long it is, or how it ended")
    return header
