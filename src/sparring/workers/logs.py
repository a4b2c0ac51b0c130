"""Log files with a size limit, and log handlers that mask secrets."""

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


def trim_log(descriptor: int) -> None:
    """Drops the older part of a log that is too long. `descriptor` must be open for reading and appending.

    It works in place, because a child may share the descriptor, and the folder may have moved.
    """
    with suppress(OSError):
        if os.fstat(descriptor).st_size > LARGEST_LOG_BYTES:
            with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as text:  # a seek would race with the child
                newer = text[-LARGEST_LOG_BYTES // 2 :]
            os.ftruncate(descriptor, 0)
            os.lseek(descriptor, 0, os.SEEK_SET)  # on Windows the child writes where this points
            os.write(descriptor, _CUT + (newer.partition(b"\n")[2] or newer))


class LogFile(logging.FileHandler):
    """A log file with a size limit. On a full disk it drops lines silently, and other writes report the problem."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "a+", encoding="utf-8", errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if self.stream:
            trim_log(self.stream.fileno())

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
def logging_to(handler: logging.Handler, level: str = "info") -> Iterator[None]:
    logger = logging.getLogger("sparring")
    earlier_level = logger.level
    handler.setLevel(level.upper())
    handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(min(logger.getEffectiveLevel(), handler.level))
    try:
        yield
    finally:
        logger.setLevel(earlier_level)
        logger.removeHandler(handler)
        handler.close()
