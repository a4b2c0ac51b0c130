"""The messages between an actor process and its parent. Each is a list of byte strings, sent over a pipe."""

import logging
import struct
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

BY_FUNCTION = "--profile"  # the flag that makes an actor profile its functions
# The first frame of an actor's message gives its kind. FAILURE and BROKEN (every match fails) are its last message.
REPORT, HEARTBEAT, WARNING, FAILURE, BROKEN = b"report", b"heartbeat", b"warning", b"failure", b"broken"
# The game's status, sent with each report. Any other value is the error with which every match has failed so far.
NOT_STARTED, PLAYING, FINISHED_A_MATCH = b"untried", b"steps", b"finishes"
MIN_ERRORS = 3  # a game that has finished no match counts as broken after this many errors
_LENGTH = struct.Struct("<Q")

Send = Callable[[list[bytes]], None]


def start_heartbeat(progress: Callable[[], object], send: Send, every_s: float) -> None:
    """Sends heartbeats only while `progress` changes, so that a hung game times out and a slow one does not."""

    def beat() -> None:
        seen = progress()
        with suppress(OSError):  # the parent has gone
            while True:
                time.sleep(every_s)
                if seen != (seen := progress()):
                    send([HEARTBEAT])

    threading.Thread(target=beat, daemon=True).start()


class WarningRelay(logging.Handler):
    """Passes notices and an `ErrorLog`'s lines to the parent. Tracebacks go to the actor's own log."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        texts = getattr(record, "key", ""), record.getMessage()
        with suppress(OSError):
            self._send([WARNING, *(text.encode(errors="replace") for text in texts)])
            if error := getattr(record, "error", None):
                traceback.print_exception(error)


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
