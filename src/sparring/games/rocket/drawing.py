"""Rocket League for the viewer. The field lies on its side, and blue attacks to the right. Shapes: C cars.

The game's axes are left-handed, so its y is drawn to the right and its x upwards: a right turn then looks like one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.core.scene import Box, Disc, Line, Shape, Sketch, Stage
from sparring.games.common.drawing import LINE_COLOUR, cross, faded
from sparring.games.rocket import keys
from sparring.games.rocket.mirroring import is_mirrored
from sparring.games.rocket.state import (
    BACK_WALL_Y,
    BALL_RADIUS,
    BALL_REST_Z,
    BIG_PADS,
    CAR_REST_Z,
    CORNER_SUM,
    GOAL_LINE_Y,
    GOAL_POST_X,
    NET_Y,
    PAD_PLACES,
    SIDE_WALL_X,
    Car,
    Scene,
)
from sparring.games.rocket.views import HEAD, PlayerInterface

TEAMS = {"Blue": "#3b8cff", "Orange": "#ff8a2b"}
# Larger than life, or a car would be ten pixels long.
_CAR_LENGTH, _CAR_WIDTH, _BALL_RADIUS = 340, 210, 1.6 * BALL_RADIUS
_MARGIN, _STRIPES = 200, 11
_GRASS, _BOOST = "#1d3b2c", "#f5c542"
_BALL_ID, _FIRST_FLAME_ID = 100, 200
_PADS = [(y, x, 120 if pad in BIG_PADS else 55) for pad, (x, y, _) in enumerate(PAD_PLACES.tolist())]


def _field() -> Stage:
    length, width, post = BACK_WALL_Y, SIDE_WALL_X, GOAL_POST_X
    half = [(0, width), (CORNER_SUM - width, width), (length, CORNER_SUM - length)]
    half += [(x, -y) for x, y in reversed(half)]
    walls = [*half, *((-x, -y) for x, y in half)]
    shapes: list[Shape] = [Line(walls, _GRASS, filled=True)]
    for left in np.linspace(-length, length, _STRIPES, endpoint=False)[::2].tolist():
        along = np.linspace(left, left + 2 * length / _STRIPES, 9)
        edge = np.column_stack([along, np.minimum(width, CORNER_SUM - np.abs(along))])
        shapes.append(Line(np.concatenate([edge, edge[::-1] * (1, -1)]), "#ffffff06", filled=True))
    for side, colour in zip((-1, 1), TEAMS.values(), strict=True):
        net = [(side * x, y) for x, y in ((length, post), (NET_Y, post), (NET_Y, -post), (length, -post))]
        area = [(side * x, y) for x, y in ((length, 1700), (3750, 1700), (3750, -1700), (length, -1700))]
        shapes += [Line(net, faded(colour, 0.35), filled=True), Line(net, colour, 30), Line(area, LINE_COLOUR)]
    shapes += [Line(walls, "#ffffff90", 24), Line([(0, -width), (0, width)], LINE_COLOUR)]
    shapes.append(Disc(0, 0, 1400, colour=LINE_COLOUR, filled=False))
    shapes += [Disc(x, y, radius, colour=faded(_BOOST, 0.55)) for x, y, radius in _PADS]
    right, top = NET_Y + _MARGIN, width + _MARGIN
    return Stage((-right, -top, right, top), "#111a1c", shapes, TEAMS)


FIELD = _field()


def sketch_of(ball: np.ndarray, cars: np.ndarray, pads: np.ndarray, teams: Sequence[int], seconds: float) -> Sketch:
    """`ball` is its position, `cars` is [C, Car.COLUMNS] by seat, and `pads` has the seconds until each respawns."""
    taken = (_PADS[pad] for pad in np.flatnonzero(pads > 0))
    shapes: list[Shape] = [Disc(x, y, radius + 6, colour=faded(_GRASS, 0.85)) for x, y, radius in taken]
    for seat, (car, team) in enumerate(zip(cars.tolist(), teams, strict=True)):
        if car[Car.RESPAWN_S] <= 0:
            shapes += _car(car, seat, team)
        else:
            shapes += cross(car[Car.POSITION][1], car[Car.POSITION][0], _CAR_LENGTH / 2, team)
    x, y, z = ball.tolist()
    shapes.append(Disc(y, x, _BALL_RADIUS, colour="#f4f4f0", id=_BALL_ID, z=max(z - BALL_REST_Z, 0)))
    scorer = list(TEAMS)[y < 0] if abs(y) > GOAL_LINE_Y else ""
    return Sketch(shapes, seconds=seconds, caption=scorer and f"{scorer} scores", reason=f"{scorer or 'nobody'} scored")


def _car(car: list[float], seat: int, team: int) -> list[Shape]:
    (x, y, z), (ahead_x, ahead_y, _) = car[Car.POSITION], car[Car.FORWARD]
    angle, height = math.atan2(ahead_x, ahead_y), max(z - CAR_REST_Z, 0)
    fuel = min(car[Car.BOOST] / 100, 1)
    body = Box(y, x, _CAR_LENGTH, _CAR_WIDTH, angle, colour=team, id=seat, seat=seat, bar=fuel, z=height)
    if car[Car.BOOSTING_S] <= 0:
        return [body]
    behind = y - 0.8 * _CAR_LENGTH * math.cos(angle), x - 0.8 * _CAR_LENGTH * math.sin(angle)
    return [Box(*behind, 0.6 * _CAR_LENGTH, 80, angle, colour=_BOOST, id=_FIRST_FLAME_ID + seat, z=height), body]


class SceneBuilder(ABC):
    """Gives the viewer its scenes, the names of actions and the keyboard controls."""

    @abstractmethod
    def state_of(self, match: int) -> tuple[Scene, float]:
        """The current scene of that one match, and the seconds since it began."""

    @abstractmethod
    def scoreboard(self, match: int) -> str:
        """The score and the clock of a full game, and "" for any other match."""

    @abstractmethod
    def interface_of(self, match: int, seat: int) -> PlayerInterface:
        """How that seat sees and acts."""

    def stage(self, match: int) -> Stage:
        return FIELD

    def scene(self, match: int) -> Sketch:
        state, seconds = self.state_of(match)
        teams = (state.attack < 0).astype(int).tolist()
        sketch = sketch_of(state.ball_position[0], state.cars[0], state.pads[0], teams, seconds)
        return replace(sketch, caption=score, reason=score) if (score := self.scoreboard(match)) else sketch

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        table = self._table_of(match, seat)
        return [keys.name_of(table[choice]) for choice in choices]

    def key_legend(self) -> Mapping[str, Sequence[str]]:
        return keys.LEGEND

    def action_for_keys(self, match: int, seat: int, held: Set[str]) -> Mapping[str, Any]:
        scene = self.state_of(match)[0]
        row = keys.nearest_row(self._table_of(match, seat), held, scene.cars[0, seat])
        return {HEAD: int(self.interface_of(match, seat).allowed(np.full(scene.boost.shape, row), scene)[0, seat])}

    def _table_of(self, match: int, seat: int) -> np.ndarray:  # [actions, CONTROLS] as they would act just now
        return self.interface_of(match, seat).controls[int(is_mirrored(self.state_of(match)[0])[0])]
