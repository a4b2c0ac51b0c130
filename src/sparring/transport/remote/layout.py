"""The keys in Redis, and the messages that are not the board's own.

A contributor may read `out:*` and add to their own `in:NAME`. Access rules know nothing of databases, so every key
has its database's number in it.
"""

import re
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
        return f"sparring-{self.database}-{name}"


def is_worker_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", name)) and name != "local"


def require_worker_name(name: str) -> None:
    if not is_worker_name(name):
        raise SparringError(f"{name!r} cannot be a worker's name; use {NAME_RULE}, and not 'local'")
