"""One trainer at a time holds a run's folder, and knows where it is even after it was moved."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sparring.core.errors import SparringError
from sparring.core.files import write_error

LOCK_NAME = ".lock"


@contextmanager
def holding(folder: Path) -> Iterator[Callable[[], Path]]:
    """Gives a function for the folder's path of the moment. The lock ends with its process, however that ends."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK_NAME, timeout=1))  # `is_held` has it for an instant
        except Timeout:
            raise SparringError(f"another trainer is using {folder}; stop it first") from None
        except OSError as error:
            raise write_error(folder, error) from None
        if sys.platform == "win32":  # it moves no folder that has an open file
            yield lambda: folder
        else:
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            opened = os.fstat(descriptor)
            yield lambda: folder if _is_at(folder, opened) else _new_place(folder, descriptor, opened)


def is_held(folder: Path) -> bool:
    try:
        if sys.platform == "win32":
            with FileLock(folder / LOCK_NAME, timeout=0):
                return False
        else:
            import fcntl

            with (folder / LOCK_NAME).open("rb") as file:  # someone who may only read can ask too
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
    except (Timeout, BlockingIOError):
        return True
    except OSError:
        return False


def _is_at(path: Path, opened: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), opened)
    except OSError as error:  # a network drive that fails for a moment has not moved
        return error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE)


def _new_place(old: Path, descriptor: int, opened: os.stat_result) -> Path:
    """For a folder that was deleted, a path at which nothing is: the old one may be another run's by now."""
    with suppress(OSError):
        if sys.platform == "darwin":
            import fcntl

            path = Path(os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")))
        else:
            path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if _is_at(path, opened):
            return path
    return Path(f"{old} (deleted)")
