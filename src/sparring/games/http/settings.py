"""The `[game]` table of `http`: the server's settings, and what a client has declared."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sparring.core.spec import DEFAULT, Categorical, Continuous, Entities, GameSpec, Image, Input, Mode, Vector, View
from sparring.games.http.options import ServerOptions
from sparring.settings import Count, Settings

PROTOCOL = 1
LARGEST_OBSERVATION = 100_000  # numbers, for all the seats of a match
MOST_ROWS = 512  # of entities, since attention grows with their square
MOST_SEATS = 32

_Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
_Size = Annotated[Count, Field(ge=1, le=LARGEST_OBSERVATION)]
_Choices = Annotated[Count, Field(ge=1, le=4096)]
_Shape = Annotated[
    tuple[_Size, ...],
    Field(min_length=1, max_length=3),
    BeforeValidator(lambda shape: shape if isinstance(shape, list | tuple) else (shape,)),
]


class Declaration(Settings):
    observations: Annotated[dict[_Name, _Shape], Field(max_length=16)] = Field(default_factory=dict)
    """The shape of each: `[size]`, `[rows, features]` of entities, or `[height, width, channels]` of pixels."""
    actions: Annotated[dict[_Name, _Choices], Field(max_length=16)] = Field(default_factory=dict)
    """The number of choices of each categorical head."""
    continuous: Annotated[dict[_Name, _Choices], Field(max_length=16)] = Field(default_factory=dict)
    """How many numbers from -1 to 1 each continuous head has."""
    teams: Annotated[tuple[Annotated[Count, Field(ge=0, lt=MOST_SEATS)], ...], Field(max_length=MOST_SEATS)] = (0,)
    """Each seat's team."""

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if bool(self.observations) != bool(self.actions or self.continuous):
            raise ValueError("give at least one of observations, and one of actions or continuous")
        if len(self.teams) * sum(math.prod(shape) for shape in self.observations.values()) > LARGEST_OBSERVATION:
            raise ValueError(f"observations must hold at most {LARGEST_OBSERVATION:,} numbers in all, over all seats")
        if any(len(shape) == 2 and shape[0] > MOST_ROWS for shape in self.observations.values()):
            raise ValueError(f"observations must have at most {MOST_ROWS} rows of entities")
        if both := set(self.actions) & set(self.continuous):
            raise ValueError(f"{both.pop()} is in both actions and continuous; rename one")
        if not self.teams or set(self.teams) != set(range(max(self.teams) + 1)):
            raise ValueError("teams must be numbered from 0 with no gap, as in [0, 1]")
        return self

    @property
    def declared(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Declaration.model_fields))

    @property
    def spec(self) -> GameSpec:
        """The declared game. Names are sorted, because many languages do not keep the order of an object's keys."""
        inputs = {name: _input(shape) for name, shape in sorted(self.observations.items())}
        choices = {name: Categorical(size) for name, size in sorted(self.actions.items())}
        numbers = {name: Continuous(size) for name, size in sorted(self.continuous.items())}
        return GameSpec({DEFAULT: View(inputs, {**choices, **numbers})}, {DEFAULT: Mode(self.teams)})


class ClientDeclaration(Declaration):
    protocol: Literal[1] = 1


class GameSettings(ServerOptions, Declaration):
    def most_actors(self) -> int | None:
        return 1

    def slots_needed(self) -> int | None:
        return self.max_matches

    def listening(self) -> Self:
        return self


def _input(shape: tuple[int, ...]) -> Input:
    if len(shape) == 3:
        return Image(*shape)
    return Entities(shape[0], shape[1]) if len(shape) == 2 else Vector(shape[0])
