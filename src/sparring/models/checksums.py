"""A policy file's checksum covers its arrays and its notes. A file without one is taken as it is."""

import json
import zlib
from typing import Any

import numpy as np
import safetensors.numpy

from sparring.core.files import metadata_of
from sparring.core.game import Arrays


def with_checksum(description: str, arrays: Arrays) -> str:
    """`description` is the file's JSON."""
    stored = json.loads(description)
    return json.dumps(stored | {"checksum": _checksum(stored, arrays)}, separators=(",", ":"))


def matches_checksum(stored: dict[str, Any], arrays: Arrays) -> bool:
    return "checksum" not in stored or stored["checksum"] == _checksum(stored, arrays)


def is_sound(data: bytes) -> bool:
    try:
        return matches_checksum(json.loads(metadata_of(data).get("sparring", "{}")), safetensors.numpy.load(data))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        return False


def _checksum(stored: dict[str, Any], arrays: Arrays) -> int:
    total = zlib.crc32(json.dumps(stored["notes"], sort_keys=True).encode())
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, zlib.crc32(name.encode(), total))
    return total
