"""What a game tells the trainer about itself."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sparring.core.errors import GameError

DEFAULT = "default"


@dataclass(frozen=True)
class Grid:
    """A board with `channels` numbers for each cell."""

    height: int
    width: int
    channels: int
    channels_first: bool = False

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels


@dataclass(frozen=True)
class Vector:
    """`size` numbers. Turn `normalise` off for inputs that are already near the range 0 to 1.

    With `grid`, the first of them are that board, flattened. That is a hint for the encoder, so a policy that was
    trained without it still fits.
    """

    size: int
    normalise: bool = True
    kind: Literal["vector"] = "vector"
    grid: Grid | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        grid = self.grid
        if grid and (grid.size > self.size or min(grid.height, grid.width, grid.channels) < 1):
            raise GameError(f"{grid} does not fit in a Vector of {self.size} numbers")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)


@dataclass(frozen=True)
class Entities:
    """Up to `rows` things in any order, each with `features` numbers. A row of zeros is empty."""

    rows: int
    features: int
    normalise: bool = True
    kind: Literal["entities"] = "entities"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.features)


@dataclass(frozen=True)
class Image:
    """Pixels from 0 to 255, channels last. They stay bytes until the network."""

    height: int
    width: int
    channels: int
    kind: Literal["image"] = "image"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, self.channels)


@dataclass(frozen=True)
class Categorical:
    """One of `size` choices.

    A head with `masked` off never has an illegal choice, and carries no mask. With `when=("kind", (1, 2))` the head
    is used only if the earlier head `kind` chose 1 or 2. With `points_at`, it picks a row of that `Entities` input.
    """

    size: int
    masked: bool = True
    when: tuple[str, tuple[int, ...]] | None = None
    points_at: str | None = None
    kind: Literal["categorical"] = "categorical"

    @property
    def shape(self) -> tuple[int, ...]:
        return ()


@dataclass(frozen=True)
class Continuous:
    """`size` numbers, which reach the game clipped to the range -1 to 1. `when` is as for `Categorical`."""

    size: int
    when: tuple[str, tuple[int, ...]] | None = None
    kind: Literal["continuous"] = "continuous"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)


Input = Vector | Entities | Image
Head = Categorical | Continuous


def dtype_of(space: Input | Head) -> np.dtype:
    if isinstance(space, Image):
        return np.dtype(np.uint8)
    return np.dtype(np.int32 if isinstance(space, Categorical) else np.float32)


@dataclass(frozen=True)
class View:
    """What one seat sees and what it can do."""

    observations: dict[str, Input]
    actions: dict[str, Head]

    def __post_init__(self) -> None:
        if not self.observations or not self.actions:
            raise GameError("a view needs at least one observation and one action head")
        spaces: list[tuple[str, Input | Head]] = [*self.observations.items(), *self.actions.items()]
        for name, space in spaces:
            if min((space.size,) if isinstance(space, Categorical) else space.shape) < 1:
                raise GameError(f"{name!r} is {space}; every size must be at least 1")
        earlier: dict[str, Head] = {}
        for name, head in self.actions.items():
            if head.when and not isinstance(earlier.get(head.when[0]), Categorical):
                raise GameError(f"head {name!r} depends on {head.when[0]!r}, which is not an earlier categorical head")
            if isinstance(head, Categorical) and head.points_at is not None:
                target = self.observations.get(head.points_at)
                if not isinstance(target, Entities) or target.rows != head.size:
                    raise GameError(f"head {name!r} must point at an Entities observation of {head.size} rows")
            earlier[name] = head

    @property
    def masks(self) -> dict[str, int]:
        """The size of each head that carries a mask."""
        return {name: head.size for name, head in self.actions.items() if isinstance(head, Categorical) and head.masked}


@dataclass(frozen=True)
class Mode:
    """A way to seat a match. Each tuple has one entry a seat; teams count from 0.

    `views` may be left out if the game has one view. `roles` may be left out; each seat is then its own role.
    """

    teams: tuple[int, ...]
    views: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()

    @property
    def seats(self) -> int:
        return len(self.teams)

    @property
    def team_count(self) -> int:
        return max(self.teams) + 1

    @property
    def groups(self) -> tuple[str, ...]:
        """What each seat's metrics are logged under: its role, or else its team."""
        return self.roles or tuple(f"team{team}" for team in self.teams)


@dataclass(frozen=True)
class GameSpec:
    views: dict[str, View]
    modes: dict[str, Mode]
    rewards: dict[str, float] = field(default_factory=lambda: {"reward": 1.0})  # each term's default weight
    bots: tuple[str, ...] = ()  # those that the game plays itself, the first is `scripted`
    symmetric: bool = False  # the same scene, mirrored, gives the other side the same observation
    hidden_information: bool = False  # best play is a mixed strategy, so training defaults to more entropy
    state: Vector | None = None  # what a central critic sees of the whole match; no policy does

    def __post_init__(self) -> None:
        if not self.views or not self.modes or not self.rewards:
            raise GameError("a game needs at least one view, one mode and one reward term")
        for name, mode in self.modes.items():
            if not mode.teams or set(mode.teams) != set(range(mode.team_count)):
                raise GameError(f"mode {name!r} has teams {mode.teams}; number them from 0 with no gap")
            if any(len(entries) not in (0, mode.seats) for entries in (mode.views, mode.roles)):
                raise GameError(f"mode {name!r} needs one view and one role for each of its {mode.seats} seats")
            if not set(mode.views) <= set(self.views) or (not mode.views and len(self.views) > 1):
                raise GameError(f"mode {name!r} must give each seat one of the views {', '.join(self.views)}")

    @property
    def seats(self) -> int:
        """The length of the seat axis: the most seats of any mode."""
        return max(mode.seats for mode in self.modes.values())

    @property
    def teams(self) -> int:
        return max(mode.team_count for mode in self.modes.values())

    def view_of(self, mode: Mode, seat: int) -> str:
        return mode.views[seat] if mode.views else next(iter(self.views))
