"""Writes that happen whole or not at all, and what a stored file says of itself."""

import json
import os
from pathlib import Path

from sparring.core.errors import SparringError

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A reader sees the old file or the new one. If `durable`, so does one after a power cut."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise SparringError(f"cannot write {path}: {error.strerror}; earlier files are untouched") from None


def metadata_of(data: bytes) -> dict[str, str]:
    """Of a safetensors file, whose own library reads it only from a path. Empty if the bytes are no such file."""
    try:
        return dict(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}
