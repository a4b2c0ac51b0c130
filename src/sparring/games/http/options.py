"""The settings of any game that calls the trainer over HTTP."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic import Field

from sparring.games.common.options import REAL_GAME, GameOptions
from sparring.settings import Count, Number, parse_settings
from sparring.web.tokens import is_loopback, new_token

PORT = 8780
TOKEN_VARIABLE = "SPARRING_HTTP_TOKEN"


class ServerOptions(GameOptions):
    local_keys: ClassVar[tuple[str, ...]] = ("host", "port", "allow_anyone", "max_matches", "max_body_kb", "expiry_s")

    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on."""
    port: Count = Field(default=PORT, ge=0, le=65535)
    """0 picks a free one."""
    allow_anyone: bool = False
    """Make no token for a host beyond loopback. It is for a game that cannot send one."""
    max_matches: Count = Field(default=256, ge=1, le=4096)
    """Matches that may run at once. A further one gets 429."""
    max_body_kb: Count = Field(default=1024, ge=1, le=65536)
    """A larger request gets 413."""
    expiry_s: Number = Field(default=60.0, gt=0)
    """A match that is silent for this long is aborted."""

    def played_on(self) -> str:
        return REAL_GAME

    def required_token(self, port: int) -> str:
        """The token that clients must send, or "" for none. A generated token is printed with the address."""
        if token() or self.allow_anyone or is_loopback(self.host):
            return token()
        _print_once(url_of(self.host, port or "PORT"))
        return _made_token()

    def prepare_to_play(self) -> dict[str, str]:
        """Passes the token to the actors. An actor would print its own to a log file, and change it on a restart."""
        required = self.required_token(self.port) if self.played_on() == REAL_GAME else ""
        return {TOKEN_VARIABLE: required} if required else {}


def environment_for(table: Mapping[str, Any]) -> dict[str, str]:
    """The token's environment for workers, from their own `[game]` keys. Their game need not be known yet."""
    own = {key: value for key, value in table.items() if key in ServerOptions.model_fields}
    return parse_settings(ServerOptions, own, "game.").prepare_to_play() if "host" in own else {}


def token() -> str:
    """The user's token, or "". It comes from the environment, because settings are stored."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def url_of(host: str, port: int | str) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


_made_token = cache(new_token)  # one per process, since a server may reopen for the same clients


@cache
def _print_once(url: str) -> None:
    """Prints the token. It bypasses `logging`, because log lines are stored."""
    hint = f"set {TOKEN_VARIABLE} for one that outlasts this command"
    print(f"Callers need this token: {url}/?token={_made_token()} ({hint})", file=sys.stderr, flush=True)
