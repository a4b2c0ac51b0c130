"""The `[game]` table of StarCraft."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.core.errors import SparringError
from sparring.games.common.options import ClientOptions
from sparring.games.starcraft.battles import MAP_PIXELS, Scenario
from sparring.games.starcraft.client import LONGEST_TIMEOUT_S, full_address
from sparring.settings import Count, Number

MOST_SERVERS = 256
_Pixel = Annotated[Count, Field(ge=0, le=MAP_PIXELS)]


class GameSettings(ClientOptions):
    view_fields = ("frames_per_step",)
    training_keys = ("timeout_s", "give_up_s", "computer")

    scenario: str = "3m"
    """The army of both sides, such as `2d_3z`, or of each, such as `5m_vs_8zl`."""
    spawns: tuple[tuple[_Pixel, _Pixel], tuple[_Pixel, _Pixel]] | None = None
    """The centre of each army at the start, in pixels. By default it is where the real maps have it."""
    frames_per_step: Count = Field(default=7, ge=1, le=240)
    """Frames between decisions. A second has 24."""
    time_limit_s: Number = Field(default=60.0, gt=0, le=86_400)
    """A battle is a draw after this much game time."""
    servers: tuple[str, ...] = ()
    """TorchCraft servers to play on, each `HOST:PORT`, or `HOST:PORT+HOST:PORT` for both players of one game."""
    setup: Literal["spawn", "map"] = "spawn"
    """Who sets up a battle on a server: the client, by killing and spawning units, or a micro map by itself."""
    timeout_s: Number = Field(default=10.0, gt=0, le=LONGEST_TIMEOUT_S)
    """If a server is silent for this long, its battle is aborted and the client reconnects."""
    give_up_s: Number = Field(default=60.0, ge=0)
    """The run fails when all servers have been down for this long. 0 means never."""
    computer: Literal["scripted", "focus_fire", "idle"] = "scripted"
    """How the served simulator plays a side that has no client."""

    @property
    def battle(self) -> Scenario:
        return Scenario.parse(self.scenario, self.spawns)

    @property
    def addresses(self) -> list[list[str]]:
        """For each server, the addresses of its one or two players."""
        return _addresses(self.servers)

    def share(self, actor: int, actors: int) -> Self:
        if actors == 1 or not self.servers:
            return self
        # Other actors' servers may still be up, so an actor that has lost its own must not stop the run.
        return super().share(actor, actors).model_copy(update={"give_up_s": 0.0})

    @field_validator("scenario")
    @classmethod
    def _names_armies(cls, name: str) -> str:
        Scenario.parse(name)
        return name

    @field_validator("servers", mode="before")
    @classmethod
    def _as_list(cls, servers: object) -> object:
        return (servers,) if isinstance(servers, str) else servers

    @field_validator("servers")
    @classmethod
    def _are_addresses(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        if len(servers) > MOST_SERVERS:
            raise ValueError(f"there can be at most {MOST_SERVERS}")
        try:
            games = _addresses(servers)
        except SparringError as error:
            raise ValueError(str(error)) from None
        if {len(players) for players in games} not in (set(), {1}, {2}):
            raise ValueError("either each must be one address, or each must be two, joined by +")
        if len({address for players in games for address in players}) < sum(map(len, games)):
            raise ValueError("an address is there twice, and a server takes one client")
        return servers

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        self.battle.check_room()
        return self


def _addresses(servers: tuple[str, ...]) -> list[list[str]]:
    return [[full_address(address) for address in server.split("+")] for server in servers]
