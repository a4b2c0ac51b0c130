"""The settings of any game that calls the trainer over HTTP."""

import os
from typing import ClassVar

from pydantic import Field

from sparring.games.options import REAL_GAME, GameOptions
from sparring.settings import Count, Number

PORT = 8780
TOKEN_VARIABLE = "SPARRING_HTTP_TOKEN"


class ServerOptions(GameOptions):
    local_keys: ClassVar[tuple[str, ...]] = ("host", "port", "max_matches", "max_body_kb", "expiry_s")

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on."""
    port: Count = Field(default=PORT, ge=0, le=65535)
    """0 picks a free one."""
    max_matches: Count = Field(default=256, ge=1, le=4096)
    """Matches that may run at once. A further one gets 429."""
    max_body_kb: Count = Field(default=1024, ge=1, le=65536)
    """A larger request gets 413."""
    expiry_s: Number = Field(default=60.0, gt=0)
    """A match that is silent for this long is aborted."""

    def played_on(self) -> str:
        return REAL_GAME


def token() -> str:
    """What callers must show, or "" if nothing. It is no setting, because settings are stored."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
