"""What a game may add so that people can watch it and play it. All of it is optional.

Shapes lie on a field seen from above, in the game's own units: x grows to the right and y upwards. Angles are in
radians, anticlockwise from the x axis. Nothing here may change how a match goes: it draws no random number from it.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

Colour = int | str  # a team's number, or "#rrggbb", or "#rrggbbaa"
TEAM_COLOURS = ("#3b82f6", "#f97316", "#22c55e", "#e11d48", "#a855f7", "#eab308", "#06b6d4", "#ec4899")  # by default
Points: TypeAlias = Sequence[Sequence[float]] | np.ndarray  # [points, 2]


@dataclass(frozen=True, kw_only=True)
class _Solid:
    colour: Colour = "#e8e8e8"
    filled: bool = True  # else only its outline
    id: int | None = None  # the same from one scene to the next, so that it glides between them
    seat: int | None = None  # the seat that steers it
    bar: float | None = None  # from 0 to 1, such as health or boost
    z: float = 0.0  # height above the field
    label: str = ""
    choices: Sequence[int] = ()  # the legal moves that a click on it may mean; further clicks narrow them down


@dataclass(frozen=True)
class Disc(_Solid):
    x: float
    y: float
    radius: float
    angle: float | None = None  # the way that it faces, if it has a front


@dataclass(frozen=True)
class Box(_Solid):
    """Centred on `x` and `y`. Its length lies along `angle`."""

    x: float
    y: float
    length: float
    width: float
    angle: float = 0.0


@dataclass(frozen=True)
class Line:
    """Through `points`. With no `width` it is a thin line at any scale. A `filled` one is a polygon."""

    points: Points
    colour: Colour = "#e8e8e8"
    width: float = 0.0
    filled: bool = False


@dataclass(frozen=True)
class Text:
    """One line, centred on `x` and `y`, whose font is `size` high."""

    x: float
    y: float
    text: str
    size: float
    colour: Colour = "#e8e8e8"


Shape = Disc | Box | Line | Text


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # [height, width, 3] uint8; it needs to stay valid only until the next `send`
    seat: int | None = None  # whose eyes these are; None for the whole match


@dataclass(frozen=True)
class Sketch:
    """One moment of one match: shapes, pictures, text, or a mix."""

    shapes: Sequence[Shape] = ()  # later ones lie on top
    pictures: Sequence[Picture] = ()
    text: str = ""  # shown in a fixed-width font
    seconds: float | None = None  # game time since the match began, which sets the pace; None where players take turns
    caption: str = ""  # one short line, such as the score
    reason: str = ""  # why the match has ended, such as "the Dire tower fell"; it is read only from the last scene
    chips: Sequence[float] = ()  # what each team has won, in a game whose matches add up; likewise


@dataclass(frozen=True)
class Stage:
    """What stays the same for a whole match."""

    bounds: tuple[float, float, float, float] | None = None  # left, bottom, right, top; shapes need them
    background: str = "#1c2530"
    backdrop: Sequence[Shape] = ()  # lies under each scene's shapes
    teams: Mapping[str, str] = field(default_factory=dict)  # name: "#rrggbb", in the teams' order
    clock_start: float = 0  # what the game's own clock shows, in seconds, when a sketch's `seconds` are 0


@runtime_checkable
class Draws(Protocol):
    """A game that can show a match.

    Both are called between the `poll` that returned the match and its next `send` or `start`. That includes the poll
    in which it ended, unless it was aborted. `stage` is called once, after the first.
    """

    def stage(self, match: int) -> Stage: ...

    def scene(self, match: int) -> Sketch: ...


@runtime_checkable
class KeepsSecrets(Protocol):
    """A game with hidden information that a person may play."""

    def scene_for(self, match: int, seat: int) -> Sketch:
        """Only what this seat may know. It is called in place of `Draws.scene`."""


@runtime_checkable
class PreparesToDraw(Protocol):
    """A game that must know beforehand which match it will be asked to show, such as one that turns rendering on."""

    def film(self, match: int, wanted: bool) -> None:
        """True just before that slot's `start`. False once no more scenes are wanted, which may be in mid-match."""


@runtime_checkable
class NamesActions(Protocol):
    """A game that has words for its actions. They label the actions in a replay, and the moves that a person clicks."""

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        """A short name for each of these legal choices of a categorical head. The seat must move now."""


@runtime_checkable
class TakesKeys(Protocol):
    """A game that a person can play in real time. Keys are named as a browser's `KeyboardEvent.code`: "KeyW"."""

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        """What can be done, and the keys that each do it: {"boost": ("ShiftLeft", "ShiftRight")}. Empty if nothing."""

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, Any]:
        """A legal value for each head of the seat's view. The seat must move now."""
