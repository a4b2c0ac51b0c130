"""Checks a file that a command is to write, before the work that makes it."""

import os
from pathlib import Path

from sparring.core.errors import SparringError


def require_unused(path: Path, flag: str = "--out") -> None:
    folder = path.absolute().parent
    if path.exists():
        raise SparringError(f"{path} exists already; remove it, or choose another {flag}")
    if not folder.is_dir():
        raise SparringError(f"there is no folder {path.parent} to write {path.name} in")
    if not os.access(folder, os.W_OK):
        raise SparringError(f"cannot write in {path.parent}; choose another {flag}")
