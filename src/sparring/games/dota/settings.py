"""The `[game]` table of Dota 2."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.games.common.options import ClientOptions, with_port
from sparring.settings import Count, Number

DEFAULT_PORT = 13337
MAX_SERVERS = 1024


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
        whole = tuple(filter(None, (with_port(server, DEFAULT_PORT) for server in servers)))
        if len(whole) < len(servers):
            raise ValueError("each must be HOST or HOST:PORT, such as 127.0.0.1:13337")
        if len(set(whole)) < len(whole):
            raise ValueError("a service holds one match, so name each only once")
        return whole

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.wait_until_s >= self.time_limit_s:
            raise ValueError(f"wait_until_s is {self.wait_until_s:g}; it must be before time_limit_s")
        if self.host_mode != "dedicated" and not self.servers:
            raise ValueError(
                f"host_mode is {self.host_mode}, but the simulator has no window; name a service in servers"
            )
        return self
