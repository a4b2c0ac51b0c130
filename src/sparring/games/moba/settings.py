"""The `[game]` table of the MOBA."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from sparring.games.common.options import REAL_GAME, SIMULATOR
from sparring.games.http.options import ServerOptions
from sparring.games.moba.constants import FIRST_HERO_ID, HEROES
from sparring.games.moba.snapshot import LAYOUTS, Layout
from sparring.settings import Count, Number, Settings


class ClientSettings(Settings):
    battles: Count = Field(default=16, ge=1, le=4096)
    """How many battles `sparring sim` plays at once."""
    frames_per_s: Number = Field(default=0, ge=0, le=1000)
    """Frames a second of each battle. 0 is as fast as replies come."""


class GameSettings(ServerOptions):
    run_keys: ClassVar[tuple[str, ...]] = ("simulator", "person", "log")
    local_keys: ClassVar[tuple[str, ...]] = (*ServerOptions.local_keys, *run_keys, "log_mb", "late_ms", "sim")
    view_fields = ("mode",)
    training_keys = ("reward_delay",)
    simulator_choice = ("simulator", "true")

    mode: Literal["lane", "teamfight"] = "lane"
    simulator: bool = True
    """Step the simulator directly. Otherwise wait for battles to call."""
    heroes: tuple[Count, ...] = ()
    """The simulator's line-up, from hero 27 on. By default it is 101 against 102, or one of each on both teams."""
    time_limit_s: Number = Field(default=600, gt=0, le=86_400)
    """A battle is a draw after this much game time."""
    reward_delay: Count = Field(default=1, ge=0, le=32)
    """A hit's reward goes back up to this many decisions, to the action that caused it."""
    person: Count = 0
    """The id of a hero that a person plays, or 0."""
    log: str = ""
    """A file that each received frame is appended to."""
    log_mb: Number = Field(default=256, gt=0)
    """The log stops at this size."""
    late_ms: Number = Field(default=500, gt=0)
    """A reply that takes longer is late. The next frame is due after about this long."""
    sim: ClientSettings = ClientSettings()

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.mode]

    @property
    def line_up(self) -> tuple[int, ...]:
        return self.heroes or (HEROES[:2] if self.layout.is_lane else HEROES * 2)

    def played_on(self) -> str:
        return SIMULATOR if self.simulator else REAL_GAME

    def most_actors(self) -> int | None:
        return None if self.simulator else 1

    def slots_needed(self) -> int | None:
        return None if self.simulator else self.max_matches

    def listening(self) -> Self:
        return self.model_copy(update={"simulator": False})

    @model_validator(mode="after")
    def _fits_the_mode(self) -> Self:
        count = self.layout.heroes
        if len(self.line_up) != count or not set(self.line_up) <= set(HEROES):
            raise ValueError(f"heroes must be {count} of {', '.join(map(str, HEROES))}")
        if self.person and not FIRST_HERO_ID <= self.person < FIRST_HERO_ID + count:
            raise ValueError(f"person must be a hero's id from {FIRST_HERO_ID} to {FIRST_HERO_ID + count - 1}, or 0")
        return self
