"""Lists of byte strings over a pipe."""

import struct
from collections.abc import Sequence
from typing import IO

_LENGTH = struct.Struct("<Q")


def write_frames(pipe: IO[bytes], frames: Sequence[bytes]) -> None:
    pipe.write(_LENGTH.pack(len(frames)))
    for frame in frames:
        pipe.write(_LENGTH.pack(len(frame)))
        pipe.write(frame)
    pipe.flush()


def read_frames(pipe: IO[bytes]) -> list[bytes]:
    """Raises `EOFError` if the other end has gone."""
    return [_read(pipe, _read_length(pipe)) for _ in range(_read_length(pipe))]


def _read_length(pipe: IO[bytes]) -> int:
    return _LENGTH.unpack(_read(pipe, _LENGTH.size))[0]


def _read(pipe: IO[bytes], size: int) -> bytes:
    data = pipe.read(size)
    if len(data) < size:
        raise EOFError
    return data
