"""Writes a command's output files. An existing file is replaced only with `force`."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, discard, retry_if_in_use, write_atomically, writing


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
