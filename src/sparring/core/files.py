"""Atomic writes, and the reading code that several kinds of file share."""

import errno
import json
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    """Writes so that a reader sees the old file or the new one. If `durable`, the new one survives a power cut."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        retry_if_in_use(lambda: partial.replace(path))
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        discard(partial)
    if durable:
        _sync_folder(path.parent)


def write_error(path: Where, error: OSError) -> SparringError:
    """The error to raise when writing `path` has failed."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError(f"cannot write {path}: {DISK_FULL}")
    advice = f"; {READ_ONLY}" if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) else ""
    return SparringError(f"cannot write {path}: {error.strerror or error}{advice}")


@contextmanager
def writing(path: Where) -> Iterator[None]:
    """Turns an `OSError` in the block into a `write_error`."""
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from None


def retry_if_in_use(action: Callable[[], T]) -> T:
    """Retries on Windows, which cannot replace a file while it is being read, or open one while it is replaced."""
    for wait_s in _SHARING_WAITS_S if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(wait_s)
    return action()


def discard(path: Path) -> None:
    """Deletes a file if it can. One that is in use on Windows stays until a later attempt."""
    with suppress(OSError):
        path.unlink()


def require_format(stored: object, known: int, label: Where, error: type[SparringError] = SparringError) -> None:
    """Refuses a file that a later release wrote. A format that is not a number is left to the caller's checks."""
    if isinstance(stored, int | float) and stored > known:
        raise error(f"{label} has format {stored}; upgrade sparring to read it")


def metadata_of(data: bytes) -> dict[str, str]:
    """The metadata in a safetensors file's bytes, or {} if they are invalid. `safe_open` works only on a path."""
    try:
        return dict(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def read_config_text(path: Path, errors: str = "strict") -> str:
    """Reads a hand-written file, in UTF-8 or UTF-16 and with any line endings."""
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


def require_unused(path: Path, flag: str = "--out", *, force: bool = False) -> None:
    """Raises if `path` cannot be used for output. Call it before the work that makes the file."""
    folder = path.absolute().parent
    if path.exists() and not path.is_file():
        raise SparringError(f"{path} is a folder or a device; give {flag} the name of a file")
    if os.path.lexists(path) and not force:
        raise SparringError(f"{path} exists already; choose another {flag}, or add --force to replace it")
    if not folder.is_dir():
        raise SparringError(f"there is no folder {path.parent} to write {path.name} in")
    if not os.access(folder, os.W_OK):
        raise SparringError(f"cannot write in {path.parent}; choose another {flag}")


def write_output(path: Path, data: bytes, *, force: bool = False) -> None:
    with output_file(path, force=force) as partial:
        write_atomically(partial, data)


@contextmanager
def output_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yields a temporary path to write to. Its file is moved to `path` if the block succeeds."""
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}").absolute()  # FFmpeg reads `a:b` as a URL
    try:
        yield partial
        _put_in_place(partial, path, force)
    except SparringError as error:
        error.args = (str(error).replace(str(partial), str(path)),)
        raise
    finally:
        discard(partial)


def _put_in_place(partial: Path, path: Path, force: bool) -> None:
    with writing(path):
        if force:
            retry_if_in_use(lambda: partial.replace(path))
        elif not _move_if_free(partial, path):
            kept = partial.rename(path.with_stem(f"{path.stem}-{secrets.token_hex(4)}"))  # it may have taken hours
            raise SparringError(f"{path} was made by something else meanwhile, and is untouched; the result is {kept}")


def _move_if_free(partial: Path, path: Path) -> bool:
    """Gives the file the name `path`, or returns False if that exists. The check is atomic with taking the name."""
    try:
        try:
            os.link(partial, path)
        except OSError:  # FAT and some network drives have no hard links
            path.touch(exist_ok=False)
            retry_if_in_use(lambda: partial.replace(path))
    except FileExistsError:
        return False
    return True
