"""Writes that happen whole or not at all, and the reads that several kinds of file share."""

import errno
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sparring.core.errors import DiskFullError, SparringError

T = TypeVar("T")
Where = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
DISK_FULL = "the disk is full, and all that was saved before is whole; free some space, then resume or try again"
READ_ONLY = "make it writable, or work in a copy elsewhere"
_LARGEST_CONFIG_BYTES = 1 << 20
_SHARING_WAITS_S = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A reader sees the old file or the new one. If `durable`, the new one outlasts a power cut."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        patiently(lambda: partial.replace(path))
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        discard(partial)
    if durable:
        _sync_folder(path.parent)


def write_error(path: Where, error: OSError) -> SparringError:
    """What to raise when writing `path` has failed."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError(f"cannot write {path}: {DISK_FULL}")
    cure = f"; {READ_ONLY}" if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) else ""
    return SparringError(f"cannot write {path}: {error.strerror or error}{cure}")


def patiently(action: Callable[[], T]) -> T:
    """Windows refuses to replace or delete a file while it is being read, and to open one while it is replaced."""
    for wait_s in _SHARING_WAITS_S if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(wait_s)
    return action()


def discard(path: Path) -> None:
    """Delete a file that is needed no more. One that is in use on Windows stays, for a later turn to try again."""
    with suppress(OSError):
        path.unlink()


def require_format(stored: object, known: int, label: Where, error: type[SparringError] = SparringError) -> None:
    """Refuses a file that a later release wrote. A format that is no number is left to the file's own checks."""
    if isinstance(stored, int | float) and stored > known:
        raise error(f"{label} has format {stored}; upgrade sparring to read it")


def metadata_of(data: bytes) -> dict[str, str]:
    """Of a safetensors file, whose own library reads it only from a path. Empty if the bytes are no such file."""
    try:
        return dict(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def read_config_text(path: Path, errors: str = "strict") -> str:
    """A file that a person wrote, in UTF-8 or UTF-16 and with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_CONFIG_BYTES + 1)
        if len(data) > _LARGEST_CONFIG_BYTES:
            raise SparringError(f"{path} is over 1 MiB, too large for a config")
        return data.decode(json.detect_encoding(data), errors).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SparringError(f"{path} is neither UTF-8 nor UTF-16; save it as UTF-8") from None


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder, and some network drives cannot sync one
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
