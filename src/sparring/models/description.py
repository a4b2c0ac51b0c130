"""The metadata that every kind of policy file has: its game, without secrets, and its checksum."""

import json
import zlib
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from pydantic import AfterValidator, BaseModel, PlainSerializer

from sparring.core.files import metadata_of
from sparring.core.game import Arrays
from sparring.core.secret_args import shared_fingerprint, shared_game, without_variables

_READ = AfterValidator(without_variables)


class Description(BaseModel):
    """Secrets are removed on writing and not on reading, so that a file which still holds one plays as it did."""

    format: int
    game: Annotated[dict[str, Any], _READ, PlainSerializer(lambda game: shared_game(game))]
    fingerprint: Annotated[dict[str, Any] | None, _READ, PlainSerializer(shared_fingerprint)] = None
    teachers: tuple[str, ...] = ()  # the players that the weights learned from, and theirs; a licence may follow


def with_checksum(description: str, arrays: Arrays) -> str:
    """Adds a checksum of the arrays and the notes to `description`, the file's JSON."""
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
