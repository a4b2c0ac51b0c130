"""Checks that the paths in a game's settings can be written to, without writing."""

import os
from pathlib import Path

from sparring.core.errors import SparringError


def require_writable_folder(key: str, name: str) -> None:
    """The folder need not exist yet. An empty `name` means that nothing is written."""
    if name:
        folder = Path(name).expanduser().absolute()
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise SparringError(f"{key} is {name}, but {nearest} is not a writable folder; choose another")


def require_writable_file(key: str, name: str) -> None:
    path = Path(name).expanduser().absolute()
    target = path if os.path.exists(path) else path.parent
    if name and (os.path.isdir(path) or not os.path.isdir(path.parent) or not os.access(target, os.W_OK)):
        raise SparringError(f"{key} is {name}, which cannot be written; name a file in a folder that exists")
