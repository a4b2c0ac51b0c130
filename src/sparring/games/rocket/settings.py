"""The `[game]` table of Rocket League."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from sparring.games.common.options import ONE_OR_MORE, ClientOptions, with_port
from sparring.games.rocket.actions import TABLES
from sparring.games.rocket.observations import BUILDERS, DEFAULT_SCALES
from sparring.games.rocket.observations.scales import Scales
from sparring.games.rocket.state import team_size
from sparring.settings import Count, Number, Settings, suggest

CARS = {"1v0": 1, "1v1": 2, "2v2": 4, "3v3": 6}
RLGYM = "rlgym"
LARGEST_PADDING = 4
RLBOT_PORT = 23234
BOT_VIEW: dict[str, Any] = {"actions": RLGYM, "tick_skip": 8, "action_delay": 1}  # of `random` and `scripted`


def _built_in_or_code(*built_in: str) -> AfterValidator:
    def check(value: str) -> str:
        if value in built_in or re.fullmatch(r"(?!.*\.py:)[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*", value):
            return value
        form = "write your own as MODULE:NAME, such as my_bot:build for `build` in my_bot.py"
        raise ValueError(f"{form}, or {suggest(value, built_in)}" if built_in else form)

    return AfterValidator(check)


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError("a name is a letter from A to Z, then up to 39 such letters, digits, _ or -")
    return name


def _address(text: str) -> str:
    if not (address := with_port(text, RLBOT_PORT)):
        raise ValueError(f"each must be HOST or HOST:PORT, such as 127.0.0.1:{RLBOT_PORT}")
    return address


def _quotient(value: Any) -> float:
    """RLGym's users write a scale as 1/2300 or 1/pi, which TOML has no numbers for."""
    terms = [math.pi if term.strip() == "pi" else term for term in str(value).split("/", 1)]
    try:
        number = float(terms[0]) / float(terms[1] if len(terms) > 1 else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not abs(number) <= 1e6:
        raise ValueError('it must be a number, or a quotient such as "1/2300" or "1/pi"')
    return number


def _by_axis(value: Any) -> float | tuple[float, ...]:
    if not isinstance(value, list | tuple):
        return _quotient(value)
    if len(value) != 3:
        raise ValueError("it must be one number, or three: for x, y and z")
    return tuple(map(_quotient, value))


Coef = Annotated[float, BeforeValidator(_quotient)]
AxisCoefs = Annotated[float | tuple[float, ...], BeforeValidator(_by_axis)]
Name = Annotated[str, AfterValidator(_plain_name)]
Code = Annotated[str, _built_in_or_code()]
Weight = Annotated[Number, Field(ge=0, le=1e9)]
Fraction = Annotated[Number, Field(ge=0, le=1)]


class Starts(Settings):
    """The weight of each way to start a training match. Only their ratios matter."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Weight] = Field(init=False)  # for the names in `setters` and `replays`

    kickoff: Weight = 1.0
    """The game's own kickoff."""
    uneven_kickoff: Weight = 0.0
    """A kickoff that one team is late for."""
    random: Weight = 0.0
    """The ball and the cars anywhere, at any speed."""
    near_ball: Weight = 0.0
    """A drill: a resting ball anywhere, and each car a short drive away, usually lined up for a shot."""
    goalie: Weight = 0.0
    """A shot is on its way, and a defender is near the goal line."""
    wall: Weight = 0.0
    """The ball rolls at a side wall, or crosses the backboard."""
    wall_carry: Weight = 0.0
    """A car climbs a side wall with the ball just above it."""
    pop_up: Weight = 0.0
    """A car meets a ball that rolls back at it."""
    hoops: Weight = 0.0
    """A still ball high up, and a car of each team below it."""

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError(f"every weight is 0; raise one of {', '.join(type(self).model_fields)}")
        return self


class Record(Settings):
    """Which matches have all their states saved."""

    folder: str = ""
    """Where to save them. Empty for nowhere."""
    matches: Literal["rated", "training", "all"] = "rated"
    """The kind of match to choose from."""
    share: Fraction = 1.0
    """The chance that such a match is chosen."""
    goals_only: bool = False
    """Keep only those that end in a goal."""
    most_mb: Number = Field(default=1000.0, gt=0)
    """Saving stops when the folder's saved matches reach this size. None is deleted."""


class ViewSettings(Settings):
    """How a player sees and acts. A player with its own view brings only these keys."""

    modes: tuple[Literal["1v0", "1v1", "2v2", "3v3"], ...] = ("1v1",)
    """The modes that are played."""
    observation: Annotated[str, _built_in_or_code(*BUILDERS)] = RLGYM
    """A built-in observation, or MODULE:NAME."""
    padding: Count = Field(default=0, ge=0, le=LARGEST_PADDING)
    """Cars a team that the observation has room for. 0 means those of the largest mode."""
    actions: Annotated[str, _built_in_or_code(*TABLES)] = RLGYM
    """A built-in table of actions, or MODULE:NAME."""
    mask_actions: bool = False
    """Of actions that would do the same just now, allow only one."""
    mirror_view: bool = False
    """Mirror what a player sees and does, so that the ball is always in the same two quarters of the field."""
    tick_skip: Count = Field(default=8, ge=1, le=120)
    """Ticks between decisions. A second has 120."""
    action_delay: Count = Field(default=1, ge=0)
    """Ticks of each step that still run on the old controls, at most `tick_skip`."""
    pos_coef: AxisCoefs | None = None
    """What RLGym's observations multiply positions by. This and the other scales default to RLGym's."""
    ang_coef: AxisCoefs | None = None
    """Angles. As in RLGym it has no effect, since no input is one."""
    lin_vel_coef: AxisCoefs | None = None
    """Velocities."""
    ang_vel_coef: AxisCoefs | None = None
    """Spins."""
    pad_timer_coef: Coef | None = None
    """The seconds until each pad is back. Only `rlgym` has them."""
    boost_coef: Coef | None = None
    """Boost, which runs to 100 in `rlgym`, and to 1 in RLGym 1's observations."""

    @property
    def largest_team(self) -> int:
        return max(team_size(CARS[mode]) for mode in self.modes)

    @property
    def observed_team(self) -> int:
        return self.padding or self.largest_team

    @property
    def view_keys(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ViewSettings.model_fields if key != "modes"}
        scales = DEFAULT_SCALES[self.observation]._asdict() if self.observation in DEFAULT_SCALES else {}
        return (
            scales | {key: value for key, value in keys.items() if value is not None} | {"padding": self.observed_team}
        )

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

    @model_validator(mode="after")
    def _scales_apply(self) -> Self:
        for key in Scales._fields:
            having = [RLGYM] if key == "pad_timer_coef" else list(DEFAULT_SCALES)
            if getattr(self, key) is not None and self.observation not in having:
                raise ValueError(f"{key} is a scale of {' or '.join(having)}, not of {self.observation}; leave it out")
        return self


class GameSettings(ViewSettings, ClientOptions):
    local_keys: ClassVar[tuple[str, ...]] = ("record", "servers", "launcher", "game_speed", "lockstep")
    run_keys: ClassVar[tuple[str, ...]] = local_keys
    view_fields: ClassVar[tuple[str, ...]] = tuple(key for key in ViewSettings.model_fields if key != "modes")
    init_keeps_view: ClassVar[bool] = True
    training_keys: ClassVar[tuple[str, ...]] = (
        *("starts", "setters", "replays", "mirror", "infinite_boost"),
        *("terms", "terminations", "truncations", "stats", "team_spirit", "zero_sum", "no_touch_s", "time_limit_s"),
    )
    match_bytes: ClassVar[int] = 750_000  # of RocketSim's arena, for the estimate of a run's memory
    bot_view: ClassVar[Mapping[str, Any]] = BOT_VIEW | {"mask_actions": False}

    starts: Starts = Starts()
    """How training matches begin. Rated matches always begin at kickoff."""
    setters: dict[Name, Code] = Field(default_factory=dict)
    """Your own setters, as `NAME = "MODULE:NAME"`. Each needs a weight in `starts`."""
    replays: dict[Name, tuple[str, ...]] = Field(default_factory=dict)
    """Sets of .npy or .npz files of states, as `NAME = ["FILE", ...]`. Each needs a weight in `starts`."""
    mirror: bool = False
    """Mirror each training start at random, and shuffle its teams."""
    infinite_boost: Fraction = 0.0
    """The chance that boost is free throughout a training match."""
    terms: dict[Name, Code] = Field(default_factory=dict, max_length=64)
    """Your own reward terms, as `NAME = "MODULE:NAME"`. Each takes its weight from `[rewards]`."""
    terminations: dict[Name, Code] = Field(default_factory=dict, max_length=16)
    """Your own conditions that end a training match for good, as `NAME = "MODULE:NAME"`."""
    truncations: dict[Name, Code] = Field(default_factory=dict, max_length=16)
    """Those that only cut it short, so that its value is bootstrapped."""
    stats: dict[Name, Code] = Field(default_factory=dict, max_length=16)
    """Your own statistics of training matches, as `NAME = "MODULE:NAME"`."""
    team_spirit: Fraction = 0.0
    """How far each car's reward is replaced by its team's mean."""
    zero_sum: Fraction = 0.0
    """How much of the opponents' mean reward each car is charged. At 1 every term adds up to 0."""
    no_touch_s: Number = Field(default=30.0, ge=0)
    """A training match is cut short after this long without a touch. 0 means no limit."""
    time_limit_s: Number = Field(default=300.0, ge=0)
    """A training match is cut short after this long. 0 means no limit."""
    match_s: Number = Field(default=60.0, ge=0)
    """A rated match with no goal is a draw after this long. 0 means no limit."""
    full_game: bool = False
    """A rated match is a whole game, with kickoffs after goals and overtime. Otherwise its first goal ends it."""
    game_s: Number = Field(default=300.0, gt=0, le=3600)
    """The length of a full game. It is a draw if overtime lasts as long again."""
    record: Record = Record()
    """Saves the states of chosen matches."""
    servers: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], ONE_OR_MORE] = Field(
        default=(), max_length=64
    )
    """RLBot servers to play the real game on, as `HOST` or `HOST:PORT`. Each takes an actor."""
    launcher: Literal["steam", "epic", "none"] = "steam"
    """How an RLBot server starts the game, if it is not running."""
    game_speed: Number = Field(default=1.0, gt=0, le=100)
    """How many times faster than real time the game runs on a server."""
    lockstep: bool = False
    """`sparring sim` plays each tick as soon as all cars have their controls. The real game never waits."""

    def user_code(self) -> tuple[str, ...]:
        tables = self.terms, self.setters, self.terminations, self.truncations, self.stats
        names = (self.observation, self.actions, *(name for table in tables for name in table.values()))
        return tuple(dict.fromkeys(name for name in names if ":" in name))

    def most_matches(self) -> int | None:
        return 1 if self.servers else None  # the real game does not wait while another match is stepped

    def settle(self, others: Sequence[Self]) -> dict[str, Any]:
        """All their modes. The first is the default: it has two teams, is the most widely known, and the smallest."""
        lists = [options.modes for options in (self, *others)]
        if len(set(lists)) == 1:
            return {}
        known = [mode for modes in lists for mode in modes]
        return {"modes": sorted(set(known), key=lambda mode: (CARS[mode] == 1, -known.count(mode), mode))}

    @field_validator("servers")
    @classmethod
    def _are_distinct(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(servers)) < len(servers):
            raise ValueError("a server holds one match, so name each only once")
        return servers

    @field_validator("replays", mode="before")
    @classmethod
    def _takes_one_file(cls, sets: object) -> object:
        if not isinstance(sets, dict):
            return sets
        return {name: [files] if isinstance(files, str) else files for name, files in sets.items()}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for name in (*self.setters, *self.replays):  # any other built-in gives way, so new ones break no stored run
            if name == "kickoff" or (name in self.setters and name in self.replays):
                raise ValueError(f"the start {name} has a name that is taken; choose another")
        own = [*self.setters, *self.replays]
        for name in self.starts.model_extra or ():
            if name not in own:
                known = [f"game.starts.{other}" for other in (*Starts.model_fields, *own)]
                raise ValueError(f"unknown key game.starts.{name}; {suggest(f'game.starts.{name}', known)}")
        for name in own:
            if name not in dict(self.starts):
                raise ValueError(f"the start {name} has no weight; set game.starts.{name}")
        return self

    @model_validator(mode="after")
    def _padding_fits(self) -> Self:
        if 0 < self.padding < self.largest_team:
            raise ValueError(f"padding is {self.padding}; for these modes it must be 0 or at least {self.largest_team}")
        return self
