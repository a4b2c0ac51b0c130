"""The `[game]` table of Dota 2."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.games.common.options import ClientOptions
from sparring.settings import Count, Number

DEFAULT_PORT = 13337
MAX_SERVERS = 1024
_ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\])(:(?P<port>[0-9]{1,5}))?")


class GameSettings(ClientOptions):
    local_keys = run_keys = ("servers", "host_mode")
    view_fields = ("observation",)
    training_keys = ("stagger", "timescale", "timeout_s")

    servers: tuple[str, ...] = Field(default=(), max_length=MAX_SERVERS)
    """Each dotaservice, as `HOST` or `HOST:PORT`. With none, the simulator is stepped directly."""
    observation: Literal["relative", "original"] = "relative"
    """The nearest units relative to the hero, or dotaclient's 40 rows, which are much slower to learn from."""
    wait_until_s: Number = Field(default=-90.0, ge=-90)
    """Until this game time, an agent's hero stands still and takes no actions."""
    time_limit_s: Number = Field(default=600.0, le=36_000)
    """A match is a draw at this game time."""
    stagger: bool = False
    """Cut each slot's first training match on the simulator short, so that a batch holds every stage of a match."""
    host_mode: Literal["dedicated", "gui", "gui_menu"] = "dedicated"
    """How a service runs the game: with no window, in a window, or at its menu, where a person can make a lobby."""
    timescale: Count = Field(default=10, ge=1, le=100)
    """How many times faster than real time a dedicated game may run."""
    timeout_s: Number = Field(default=30.0, gt=0, le=86_400)
    """The deadline of `observe` and `act`. The deadline of `reset` is four times as long."""

    @field_validator("servers", mode="before")
    @classmethod
    def _is_a_list(cls, servers: object) -> object:
        if not isinstance(servers, list | tuple):
            raise ValueError('it must be a list, such as ["127.0.0.1:13337"]')
        return servers

    @field_validator("servers")
    @classmethod
    def _are_addresses(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        whole = []
        for server in servers:
            match = _ADDRESS.fullmatch(server.strip())
            port = int(match["port"] or DEFAULT_PORT) if match else 0
            if not match or not 1 <= port <= 65535:
                raise ValueError("each must be HOST or HOST:PORT, such as 127.0.0.1:13337")
            whole.append(f"{match['host'].lower()}:{port}")
        if len(set(whole)) < len(whole):
            raise ValueError("a service holds one match, so name each only once")
        return tuple(whole)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.wait_until_s >= self.time_limit_s:
            raise ValueError(f"wait_until_s is {self.wait_until_s:g}; it must be before time_limit_s")
        if self.host_mode != "dedicated" and not self.servers:
            raise ValueError(
                f"host_mode is {self.host_mode}, but the simulator has no window; name a service in servers"
            )
        return self
