"""The keys in Redis, and the messages that are not the board's own.

A contributor may read `out:*` and add to their own `in:NAME`. Access rules know nothing of databases, so every key
has its database's number in it.
"""

import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from sparring.core.errors import SparringError
from sparring.settings import Settings

PROTOCOL = 3

# Topics of the board in Redis, beside the plan and the weights.
RUN = "run"
PLAYERS = "players"
SERIAL = "serial/"  # before a topic: the field that says which message of it is there

BEAT_S = 0.5
BEACON_TTL_S = 5
NAME_RULE = "1 to 40 letters, digits, dots, hyphens or underscores, beginning with a letter or a digit"


class Version(BaseModel):
    """The part of a `Beacon` that no later protocol may change."""

    protocol: int


class Beacon(Version):
    """Renewed at every change and every beat. When it expires, the trainer is away."""

    run_id: str
    session: str
    serials: dict[str, str]


class RunDescription(Settings):
    session: str
    config: dict[str, Any]
    spec: dict[str, Any]
    fingerprint: dict[str, Any] | None = None
    real_game: bool = False  # the config lacks the keys that would say so


class PlayerFiles(Settings):
    digests: dict[str, Annotated[str, Field(pattern=r"^h[0-9a-f]{32}$")]]  # by name


@dataclass(frozen=True)
class Keys:
    database: int

    @property
    def readable(self) -> str:
        return f"sparring:{self.database}:out:"

    @property
    def board(self) -> str:
        return f"{self.readable}board"

    @property
    def beacon(self) -> str:
        return f"{self.readable}beacon"

    def player(self, digest: str) -> str:
        return f"{self.readable}player:{digest}"

    def reports(self, name: str) -> str:
        return f"sparring:{self.database}:in:{name}"

    def user(self, name: str) -> str:
        return f"sparring-{self.database}-{unicodedata.normalize('NFC', name)}"


def is_worker_name(name: str) -> bool:
    """In any script. It goes into Redis's access rules and a folder's name, so no other sign may be in it."""
    return len(name) <= 40 and name[:1].isalnum() and all(map(fits_a_name, name)) and name != "local"


def fits_a_name(character: str) -> bool:
    return character.isalnum() or character in "._-" or unicodedata.category(character) in ("Mn", "Mc")


def worker_name_of(text: str) -> str:
    """One name however its accents were typed."""
    name = unicodedata.normalize("NFC", text)
    if not is_worker_name(name):
        raise SparringError(f"{name!r} cannot be a worker's name; use {NAME_RULE}, and not 'local'")
    return name
