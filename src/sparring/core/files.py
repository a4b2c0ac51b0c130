"""Writes that happen whole or not at all, and the reads that several kinds of file share."""

import codecs
import json
import os
from pathlib import Path

from sparring.core.errors import SparringError

PARTIAL_SUFFIX = ".partial"
_LARGEST_CONFIG_BYTES = 1 << 20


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


def read_config_text(path: Path, errors: str = "strict") -> str:
    """A file that a person wrote, in UTF-8 or UTF-16 and with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_CONFIG_BYTES + 1)
        if len(data) > _LARGEST_CONFIG_BYTES:
            raise SparringError(f"{path} is over 1 MiB, too large for a config")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig", errors).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SparringError(f"{path} is neither UTF-8 nor UTF-16; save it as UTF-8") from None
