"""Where a trainer's log goes, and how any log is kept short."""

import logging
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sparring.core.masking import masked

LARGEST_LOG_BYTES = 4_000_000
_CUT = b"[earlier lines were removed to keep this log short]\n"


def keep_short(descriptor: int) -> None:
    """Leaves the newer half of a log that is too long, and is open to read and append.

    In place, so that a child that shares the descriptor writes on, and so that the folder may have moved.
    """
    with suppress(OSError):
        if os.fstat(descriptor).st_size > LARGEST_LOG_BYTES:
            with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as text:  # a seek would race with the child
                newer = text[-LARGEST_LOG_BYTES // 2 :]
            os.ftruncate(descriptor, 0)
            os.lseek(descriptor, 0, os.SEEK_SET)  # on Windows the child writes where this points
            os.write(descriptor, _CUT + (newer.partition(b"\n")[2] or newer))


class LogFile(logging.FileHandler):
    """On a full disk it drops lines in silence. The next write that matters says so, once."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "a+", encoding="utf-8", errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if self.stream:
            keep_short(self.stream.fileno())

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return masked(super().format(record))


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("sparring")
    level = logger.level
    handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)
        handler.close()
