"""The protocol between a trainer and its workers: the keys in Redis, the messages, and their compression.

A contributor may read `out:*` and add to their own stream `in:NAME`. Redis's access rules apply to all databases, so
every key includes its database's number. A stream entry is a header and one or more compressed reports.
"""

import hashlib
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any

import zstandard
from pydantic import BaseModel, Field

from sparring.core.errors import BadMessageError, SparringError
from sparring.settings import Settings

PROTOCOL = 3

# Topics of the parameter store in Redis, in addition to the plan and the weights.
RUN = "run"
PLAYERS = "players"
SERIAL = "serial/"  # prefix of the field that holds the serial number of a topic's message

HEADER = b"header"  # the field of a stream entry that holds its `EntryHeader`
MAX_REPORTS = 256  # in one stream entry

HEARTBEAT_FIELD = b"beacon"  # the field of the heartbeat stream's one entry
HEARTBEAT_EVERY_S = 0.5
HEARTBEAT_TTL_S = 5
NAME_RULE = "1 to 40 letters, digits, dots, hyphens or underscores, beginning with a letter or a digit"

_PLAIN, _ZSTD = b"p", b"z"
_SAMPLE_BYTES = 1 << 15
_WORTHWHILE = 0.85  # compress only below this ratio; most observations reach it, and trained weights do not


class ProtocolVersion(BaseModel):
    """The part of a message that every later protocol must keep, so that a mismatch can be reported."""

    protocol: int


class EntryHeader(ProtocolVersion):
    token: Annotated[str, Field(max_length=64)]  # identifies an entry that is sent twice after a lost reply


class Heartbeat(ProtocolVersion):
    """The trainer renews it at every change and every `HEARTBEAT_EVERY_S`. When it expires, the trainer is gone."""

    run_id: str
    session: str
    serials: dict[str, str]


class RunDescription(Settings):
    session: str
    config: dict[str, Any]
    spec: dict[str, Any]
    fingerprint: dict[str, Any] | None = None
    real_game: bool = False  # the config cannot tell, because its local keys were removed
    wants_replays: bool = False
    recordings: dict[str, Any] | None = None  # as from `SharesRecordings.wanted_recordings`


class PlayerFiles(Settings):
    digests: dict[str, Annotated[str, Field(pattern=r"^h[0-9a-f]{32}$")]]  # by name


@dataclass(frozen=True)
class Keys:
    database: int

    @property
    def readable(self) -> str:
        return f"sparring:{self.database}:out:"

    @property
    def parameters(self) -> str:
        return f"{self.readable}board"

    @property
    def heartbeat(self) -> str:
        return f"{self.readable}beacon"

    def player(self, digest: str) -> str:
        return f"{self.readable}player:{digest}"

    def reports(self, name: str) -> str:
        return f"sparring:{self.database}:in:{name}"

    def user(self, name: str) -> str:
        return f"sparring-{self.database}-{unicodedata.normalize('NFC', name)}"


def digest_of(data: bytes) -> str:
    return "h" + hashlib.sha256(data).hexdigest()[:32]


def is_worker_name(name: str) -> bool:
    """Letters of any script are allowed. Other symbols are not, as the name goes into access rules and paths."""
    return len(name) <= 40 and name[:1].isalnum() and all(map(is_name_character, name)) and name != "local"


def is_name_character(character: str) -> bool:
    return character.isalnum() or character in "._-" or unicodedata.category(character) in ("Mn", "Mc")


def worker_name_of(text: str) -> str:
    """Checks a name, and normalises it so that it does not matter how its accents were typed."""
    name = unicodedata.normalize("NFC", text)
    if not is_worker_name(name):
        raise SparringError(f"{name!r} cannot be a worker's name; use {NAME_RULE}, and not 'local'")
    return name


def compress_message(data: bytes, *, worthwhile: bool = True) -> bytes:
    """Compresses `data` if a sample of it compresses well. Pass `worthwhile=False` where the link is fast."""
    if worthwhile:
        compressor = zstandard.ZstdCompressor(level=1)
        sample = data[max(0, len(data) - _SAMPLE_BYTES) // 2 :][:_SAMPLE_BYTES]
        if len(compressor.compress(sample)) < _WORTHWHILE * len(sample):
            return _ZSTD + compressor.compress(data)
    return _PLAIN + data


def decompress_message(packed: bytes, limit: int) -> bytes:
    """Undoes `compress_message`. It raises `BadMessageError` if the result would exceed `limit` bytes."""
    kind, body = packed[:1], memoryview(packed)[1:]
    if kind not in (_PLAIN, _ZSTD):
        raise BadMessageError("the message is not one of sparring's")
    try:
        size = len(body) if kind == _PLAIN else zstandard.frame_content_size(body)
        if not 0 <= size <= limit:
            raise BadMessageError(f"the message does not fit the limit of {limit:,} bytes")
        return bytes(body) if kind == _PLAIN else zstandard.ZstdDecompressor().decompress(body)
    except zstandard.ZstdError:
        raise BadMessageError("the message's compressed bytes are cut off or damaged") from None
