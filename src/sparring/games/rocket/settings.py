"""The `[game]` table of Rocket League."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from sparring.games.options import GameOptions
from sparring.games.rocket.observations import BUILDERS
from sparring.games.rocket.state import team_size
from sparring.settings import Count, Number, Settings, suggest

CARS = {"1v0": 1, "1v1": 2, "2v2": 4, "3v3": 6}
RLGYM = "rlgym"
LARGEST_PADDING = 4


def _built_in_or_code(*built_in: str) -> AfterValidator:
    def check(value: str) -> str:
        if value in built_in or re.fullmatch(r"(?!.*\.py:)[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*", value):
            return value
        form = "write your own as MODULE:NAME, such as my_bot:build for `build` in my_bot.py"
        raise ValueError(f"{form}, or {suggest(value, built_in)}" if built_in else form)

    return AfterValidator(check)


class Starts(Settings):
    """The weight of each way to start a training match. Only their ratios matter."""

    kickoff: Number = Field(default=1.0, ge=0)
    """The game's own kickoff."""
    random: Number = Field(default=0.0, ge=0)
    """The ball and the cars anywhere, at any speed."""
    near_ball: Number = Field(default=0.0, ge=0)
    """A drill: a resting ball anywhere, and each car a short drive away, usually lined up for a shot."""

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError(f"every weight is 0; raise one of {', '.join(type(self).model_fields)}")
        return self


class ViewSettings(Settings):
    """How a player sees and acts. A guest brings these, and the rest of its table is ignored."""

    modes: tuple[Literal["1v0", "1v1", "2v2", "3v3"], ...] = ("1v1",)
    """The modes that are played."""
    observation: Annotated[str, _built_in_or_code(*BUILDERS)] = RLGYM
    """A built-in observation, or MODULE:NAME."""
    padding: Count = Field(default=0, ge=0, le=LARGEST_PADDING)
    """Cars a team that the observation has room for. 0 means those of the largest mode."""
    actions: Annotated[str, _built_in_or_code(RLGYM)] = RLGYM
    """RLGym's table of 90 actions, or MODULE:NAME."""
    tick_skip: Count = Field(default=8, ge=1, le=120)
    """Ticks between decisions. A second has 120."""
    action_delay: Count = Field(default=1, ge=0)
    """Ticks of each step that still run on the old controls, at most `tick_skip`."""

    @property
    def largest_team(self) -> int:
        return max(team_size(CARS[mode]) for mode in self.modes)

    @property
    def observed_team(self) -> int:
        return self.padding or self.largest_team

    @property
    def view_keys(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ViewSettings.model_fields if key != "modes"}
        return keys | {"padding": self.observed_team}

    @field_validator("modes", mode="before")
    @classmethod
    def _is_a_list(cls, modes: object) -> object:
        if not isinstance(modes, list | tuple) or not modes or any(modes.count(mode) > 1 for mode in modes):
            raise ValueError('it must list one or more different modes, such as ["1v1", "2v2"]')
        return modes

    @model_validator(mode="after")
    def _delay_fits(self) -> Self:
        if self.action_delay > self.tick_skip:
            raise ValueError(f"action_delay is {self.action_delay}; it must be at most tick_skip, {self.tick_skip}")
        return self


class GameSettings(ViewSettings, GameOptions):
    starts: Starts = Starts()
    """How training matches begin. Rated matches always begin at kickoff."""
    no_touch_s: Number = Field(default=30.0, ge=0)
    """A training match is cut short after this long without a touch. 0 means no limit."""
    time_limit_s: Number = Field(default=300.0, ge=0)
    """A training match is cut short after this long. 0 means no limit."""
    match_s: Number = Field(default=60.0, ge=0)
    """A rated match with no goal is a draw after this long. 0 means no limit."""

    def user_code(self) -> tuple[str, ...]:
        return tuple(name for name in (self.observation, self.actions) if ":" in name)

    @model_validator(mode="after")
    def _padding_fits(self) -> Self:
        if 0 < self.padding < self.largest_team:
            raise ValueError(f"padding is {self.padding}; for these modes it must be 0 or at least {self.largest_team}")
        return self
