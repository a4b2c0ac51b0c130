"""The `[game]` table of Doom."""

import os
import sys
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from sparring.core.errors import SparringError
from sparring.games.common.options import REAL_GAME, GameOptions
from sparring.games.doom.network import NO_NAMESPACE, can_isolate_network
from sparring.games.doom.spawner import require_process_groups
from sparring.settings import Count, Number

MAX_PLAYERS = 8
_DEFAULT_BUTTONS = (
    *("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_LEFT", "MOVE_RIGHT", "TURN_LEFT_RIGHT_DELTA", "ATTACK", "SPEED", "USE"),
    *(f"SELECT_WEAPON{slot}" for slot in range(1, 8)),
)


def _absolute(path: str) -> str:
    """Paths are stored as absolute, because a run may be resumed or evaluated from another folder."""
    if "\0" in path:
        raise ValueError("a path cannot hold a NUL character")
    return path and os.path.abspath(os.path.expanduser(path))


def _absolute_unless_shipped(name: str) -> str:
    is_bare = os.path.basename(name) == name and "\0" not in name
    return name if is_bare and not os.path.isfile(name) else _absolute(name)


_File = Annotated[str, AfterValidator(_absolute_unless_shipped)]
_Seconds = Annotated[Number, Field(ge=1, le=86400)]
_Counts = Annotated[
    tuple[Count, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else (value,)),
    PlainSerializer(lambda counts: counts[0] if len(counts) == 1 else list(counts)),
]


class GameSettings(GameOptions):
    run_keys: ClassVar[tuple[str, ...]] = ("person", "record", "record_every")
    local_keys: ClassVar[tuple[str, ...]] = (*run_keys, "fence", "engines", "cores")
    view_fields = ("frame_skip", "resolution", "buttons", "turns")
    training_keys = ("time_limit_s", "timeout_s", "repeatable")

    players: _Counts = (2,)
    """Seats of a match. A list gives one mode for each count."""
    bots: Count = Field(default=0, ge=0, lt=MAX_PLAYERS)
    """The number of built-in bots that join every match, in addition to the seats."""
    person: bool = False
    """A person plays in a window: in the first seat that `scripted` has, or else as an extra player."""
    wad: _File = ""
    """A WAD file, or the name of one that ViZDoom ships. Empty means the config's, or else `multi_deathmatch`."""
    map: str = ""
    """Empty means the config's, or else the WAD's first map with deathmatch starts."""
    config: _File = ""
    """A ViZDoom `.cfg` file, or the name of one that it ships."""
    frame_skip: Count = Field(default=4, ge=1, le=35)
    """Tics between decisions. A second has 35."""
    time_limit_s: _Seconds = 60
    """Length of a training match."""
    match_s: _Seconds = 60
    """Length of a rated match."""
    respawn_s: Count = Field(default=1, ge=0, le=60)
    """The delay before a dead player respawns."""
    resolution: tuple[Count, Count] = (128, 72)
    """Width and height of the picture that a policy sees."""
    buttons: tuple[str, ...] = Field(default=_DEFAULT_BUTTONS, min_length=1)
    """ViZDoom's names. They are grouped into heads."""
    turns: tuple[Annotated[Number, Field(gt=0, le=90)], ...] = Field(
        default=tuple(1.25 * step for step in range(1, 11)), min_length=1, max_length=100
    )
    """Degrees a tic that the turn and look deltas offer, each in both directions."""
    record: Annotated[str, AfterValidator(_absolute)] = ""
    """A folder for the demo and the video of matches."""
    record_every: Count = Field(default=1, ge=1)
    """Each process records one in this many matches."""
    engines: Count = Field(default=32, ge=MAX_PLAYERS, le=512)
    """The most engines that one process runs at once. Each seat of a match takes one."""
    cores: tuple[Annotated[Count, Field(ge=0)], ...] = ()
    """The CPU cores that engines run on, divided among the actors. Empty means all. Linux only."""
    timeout_s: Number = Field(default=10, gt=0, le=3600)
    """Engines that take longer for a step or a reset are replaced. Starting may take six times as long."""
    repeatable: bool = False
    """Play one match at a time, each on new engines, so that a seed repeats it. That is much slower."""
    fence: bool = True
    """Keep the engines of each match in a network namespace of their own. If false, their ports are open."""

    def played_on(self) -> str:
        return REAL_GAME

    def prepare_to_play(self) -> dict[str, str]:
        require_process_groups()
        if self.fence and not can_isolate_network():
            raise SparringError(NO_NAMESPACE)
        return {}

    def most_matches(self) -> int:
        return 1 if self.person or self.repeatable else self.engines // max(self.players)

    def most_actors(self) -> int | None:
        return 1 if self.person else None

    def usable_cores(self) -> tuple[int, ...]:
        """Returns the cores for the engines, or () on a system that cannot pin a process."""
        if sys.platform != "linux":
            return ()
        allowed = sorted(os.sched_getaffinity(0))
        if not set(self.cores) <= set(allowed):
            raise SparringError(f"game.cores is {list(self.cores)}; it must be among this process's cores, {allowed}")
        return self.cores or tuple(allowed)

    def share(self, actor: int, actors: int) -> Self:
        """Gives each actor its own cores. An actor and its engines alternate, so together they fill one core."""
        cores = self.usable_cores()
        return self.model_copy(update={"cores": cores[actor % len(cores) :: actors]}) if cores else self

    @field_validator("players")
    @classmethod
    def _are_counts(cls, counts: tuple[int, ...]) -> tuple[int, ...]:
        if not counts or len(set(counts)) < len(counts) or not all(1 <= count <= MAX_PLAYERS for count in counts):
            raise ValueError(f"it must be a number from 1 to {MAX_PLAYERS}, or a list of different ones")
        return counts

    @field_validator("resolution", mode="before")
    @classmethod
    def _is_a_pair(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise ValueError("it must be a width and a height, such as [128, 72]")
        return value

    @field_validator("resolution")
    @classmethod
    def _fits_a_screen(cls, size: tuple[int, int]) -> tuple[int, int]:
        if min(size) < 8 or size[0] > 640 or size[1] > 480:
            raise ValueError("it must be from [8, 8] to [640, 480]")
        return size

    @model_validator(mode="after")
    def _fills_a_match(self) -> Self:
        if max(self.players) + self.bots > MAX_PLAYERS:
            raise ValueError(
                f"players is {max(self.players)} and bots is {self.bots}; together they must be at most {MAX_PLAYERS}"
            )
        if min(self.players) + self.bots + self.person < 2:
            raise ValueError("players is 1, with nobody to fight; raise players or bots")
        return self
