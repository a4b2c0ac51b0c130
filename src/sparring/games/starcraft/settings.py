"""The `[game]` table of StarCraft."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.core.errors import SparringError
from sparring.games.common.options import ONE_OR_MORE, ClientOptions
from sparring.games.starcraft.battles import LARGEST_ARMY, MAP_PIXELS, Scenario
from sparring.games.starcraft.client import LONGEST_TIMEOUT_S, full_address
from sparring.games.starcraft.protocol.frames import FRAMES_PER_S
from sparring.own_code.importing import CODE_NAME
from sparring.settings import Count, Number

MOST_SERVERS = 256
_Pixel = Annotated[Count, Field(ge=0, le=MAP_PIXELS)]
_ScreenPixel = Annotated[Count, Field(ge=0, le=16384)]
_ArmySize = Annotated[Count, Field(ge=1, le=LARGEST_ARMY)]
_WHOLE_GAME_S = 3600
_LOCAL_SERVERS = 4  # that each actor starts for whole games, if it is given none


class GameSettings(ClientOptions):
    local_keys = run_keys = ("servers", "frame_delay_ms", "window", "window_size", "window_position")
    view_fields = ("frames_per_step", "observation", "whole_game")
    training_keys = ("timeout_s", "give_up_s", "computer")

    scenario: str = "3m"
    """The army of both sides, such as `2d_3z`, or of each, such as `5m_vs_8zl`. Counts may be ranges."""
    army_size: tuple[_ArmySize, _ArmySize] = (1, LARGEST_ARMY)
    """The least and the most units of an army whose counts are ranges, as in `0-8m_0-3z`."""
    observation: Literal["vector", "entities"] = "vector"
    """A place for each unit of the scenario, or the nearest units as sets, which fit any scenario."""
    whole_game: Annotated[str, Field(pattern=f"^({CODE_NAME})?$")] = ""
    """Your own class, as `MODULE:NAME`, that plays whole games in place of battles."""
    map_hack: bool = False
    """A whole game has no fog. A battle never has any."""
    spawns: tuple[tuple[_Pixel, _Pixel], tuple[_Pixel, _Pixel]] | None = None
    """The centre of each army at the start, in pixels. By default it is where the real maps have it."""
    frames_per_step: Count = Field(default=7, ge=1, le=240)
    """Frames between decisions. A second has 24."""
    time_limit_s: Number = Field(default=60.0, gt=0, le=86_400)
    """A match is a draw after this much game time. For a whole game the default is an hour."""
    servers: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """TorchCraft servers to play on, each `HOST:PORT`, or `HOST:PORT+HOST:PORT` for both players of one game."""
    setup: Literal["spawn", "map"] = "spawn"
    """Who sets up a battle on a server: the client, by killing and spawning units, or a micro map by itself."""
    timeout_s: Number = Field(default=10.0, gt=0, le=LONGEST_TIMEOUT_S)
    """If a server is silent for this long, its battle is aborted and the client reconnects."""
    give_up_s: Number = Field(default=60.0, ge=0)
    """The run fails when all servers have been down for this long. 0 means never."""
    computer: Literal["scripted", "focus_fire", "kite", "idle"] = "scripted"
    """How the served simulator plays a side that has no client."""
    frame_delay_ms: Count = Field(default=0, ge=0, le=1000)
    """A server's time for each frame. 0 is as fast as it can, and 42 is the game's fastest speed for people."""
    window: bool = False
    """A server draws the game."""
    window_size: tuple[_ScreenPixel, _ScreenPixel] | None = None
    window_position: tuple[_ScreenPixel, _ScreenPixel] | None = None
    command_optimisation: Count = Field(default=0, ge=0, le=4)
    """BWAPI's level. Higher ones group like commands, so that fewer are lost, and may change how units move."""

    @property
    def battle(self) -> Scenario:
        return Scenario.parse(self.scenario, self.spawns, self.army_size)

    @property
    def most_steps(self) -> int:
        return math.ceil(self.time_limit_s * FRAMES_PER_S / self.frames_per_step)

    @property
    def addresses(self) -> list[list[str]]:
        """For each server, the addresses of its one or two players."""
        return _addresses(self.servers)

    def user_code(self) -> tuple[str, ...]:
        return (self.whole_game,) if self.whole_game else ()

    def most_matches(self) -> int | None:
        return len(self.servers) or (_LOCAL_SERVERS if self.whole_game else None)

    def share(self, actor: int, actors: int) -> Self:
        if actors == 1 or not self.servers:
            return self
        # Other actors' servers may still be up, so an actor that has lost its own must not stop the run.
        return super().share(actor, actors).model_copy(update={"give_up_s": 0.0})

    @model_validator(mode="before")
    @classmethod
    def _gives_whole_games_time(cls, table: object) -> object:
        return {"time_limit_s": _WHOLE_GAME_S} | table if isinstance(table, dict) and table.get("whole_game") else table

    @field_validator("scenario")
    @classmethod
    def _names_armies(cls, name: str) -> str:
        Scenario.parse(name)
        return name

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
        if self.battle.ranges and self.setup == "map":
            raise ValueError('a map has armies of one size, so a scenario with a range needs setup = "spawn"')
        return self


def _addresses(servers: tuple[str, ...]) -> list[list[str]]:
    return [[full_address(address) for address in server.split("+")] for server in servers]
