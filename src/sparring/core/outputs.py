"""The files that a command makes for its user. None takes the place of another file, unless it is forced to."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, discard, patiently, write_atomically, write_error


def require_unused(path: Path, flag: str = "--out", *, force: bool = False) -> None:
    """Call it before the work that makes the file."""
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
    """Gives a path to write to, whose file becomes `path` once the block has succeeded."""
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
    try:
        if force:
            patiently(lambda: partial.replace(path))
        elif not _take_name(partial, path):
            kept = partial.rename(path.with_stem(f"{path.stem}-{secrets.token_hex(4)}"))  # it may have taken hours
            raise SparringError(f"{path} was made by something else meanwhile, and is untouched; the result is {kept}")
    except OSError as error:
        raise write_error(path, error) from None


def _take_name(partial: Path, path: Path) -> bool:
    """False if the name is taken. The system checks that in the same call, so no other writer can slip in."""
    try:
        try:
            os.link(partial, path)
        except OSError:  # FAT and some network drives have no hard links
            path.touch(exist_ok=False)
            patiently(lambda: partial.replace(path))
    except FileExistsError:
        return False
    return True
