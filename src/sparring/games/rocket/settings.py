"""The `[game]` table of Rocket League."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sparring.settings import Count, Number, Settings

TEAM_SIZES = {"1v1": 1, "2v2": 2, "3v3": 3}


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


class GameSettings(Settings):
    modes: tuple[Literal["1v1", "2v2", "3v3"], ...] = ("1v1",)
    """The modes that are played."""
    observation: Literal["rlgym", "relative"] = "rlgym"
    """RLGym's `DefaultObs`, or one in each car's own frame, which is much quicker to learn from."""
    padding: Count = Field(default=0, ge=0, le=4)
    """Cars a team that the observation has room for. 0 means those of the largest mode."""
    tick_skip: Count = Field(default=8, ge=1, le=120)
    """Ticks between decisions. A second has 120."""
    action_delay: Count = Field(default=1, ge=0)
    """Ticks of each step that still run on the old controls, at most `tick_skip`."""
    starts: Starts = Starts()
    """How training matches begin. Rated matches always begin at kickoff."""
    no_touch_s: Number = Field(default=30.0, ge=0)
    """A training match is cut short after this long without a touch. 0 means no limit."""
    time_limit_s: Number = Field(default=300.0, ge=0)
    """A training match is cut short after this long. 0 means no limit."""
    match_s: Number = Field(default=60.0, ge=0)
    """A rated match with no goal is a draw after this long. 0 means no limit."""

    @property
    def largest_team(self) -> int:
        return max(TEAM_SIZES[mode] for mode in self.modes)

    @property
    def observed_team(self) -> int:
        return self.padding or self.largest_team

    @field_validator("modes", mode="before")
    @classmethod
    def _is_a_list(cls, modes: object) -> object:
        if not isinstance(modes, list | tuple) or not modes or any(modes.count(mode) > 1 for mode in modes):
            raise ValueError('it must list one or more different modes, such as ["1v1", "2v2"]')
        return modes

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if 0 < self.padding < self.largest_team:
            raise ValueError(f"padding is {self.padding}; for these modes it must be 0 or at least {self.largest_team}")
        if self.action_delay > self.tick_skip:
            raise ValueError(f"action_delay is {self.action_delay}; it must be at most tick_skip, {self.tick_skip}")
        return self
