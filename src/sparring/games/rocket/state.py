"""The field, and the state of many matches as arrays. NumPy only.

Shapes: M matches of one mode, C cars (blue first, then orange). Blue attacks +y. Lengths are in Unreal units.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

TICKS_PER_S = 120
SIDE_WALL_X = 4096.0
BACK_WALL_Y = 5120.0
CEILING_Z = 2044.0
CORNER_SUM = 8064.0  # |x| + |y| on a corner wall
GOAL_LINE_Y = 5215.5  # the whole ball is in
NET_Y = 6000.0
NET_Z = 321.0
BALL_REST_Z = 93.15
CAR_REST_Z = 17.0
BALL_MAX_SPEED = 6000.0
CAR_MAX_SPEED = 2300.0
PADS = 34


class Ball:
    """The columns of `Scene.ball`."""

    POSITION = slice(0, 3)
    VELOCITY = slice(3, 6)
    SPIN = slice(6, 9)
    COLUMNS = 9


class Car:
    """The columns of `Scene.cars`. Flags are 0 or 1."""

    POSITION = slice(0, 3)
    FORWARD = slice(3, 6)
    UP = slice(6, 9)
    VELOCITY = slice(9, 12)
    SPIN = slice(12, 15)
    BOOST = 15  # 0 to 100
    RESPAWN_S = 16  # above 0 while demolished
    ON_GROUND = 17
    BOOSTING_S = 18
    SUPERSONIC_S = 19
    HOLDING_JUMP = 20
    HANDBRAKE = 21
    HAS_JUMPED = 22
    IS_JUMPING = 23
    HAS_FLIPPED = 24
    FLIP_S = 25
    HAS_DOUBLE_JUMPED = 26
    SINCE_JUMP_S = 27
    COLUMNS = 28


@dataclass(frozen=True)
class Scene:
    """One moment of M matches, in float32."""

    ball: np.ndarray  # [M, Ball.COLUMNS]
    cars: np.ndarray  # [M, C, Car.COLUMNS]
    pads: np.ndarray  # [M, PADS] seconds until each is back, in RLGym's order

    @classmethod
    def zeros(cls, matches: int, cars: int) -> "Scene":
        shapes = (matches, Ball.COLUMNS), (matches, cars, Car.COLUMNS), (matches, PADS)
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))

    def __getitem__(self, rows: np.ndarray) -> "Scene":
        return Scene(self.ball[rows], self.cars[rows], self.pads[rows])

    def __setitem__(self, rows: np.ndarray, other: "Scene") -> None:
        self.ball[rows], self.cars[rows], self.pads[rows] = other.ball, other.cars, other.pads

    @property
    def attack(self) -> np.ndarray:  # [C]
        """The sign of y at the goal that each car attacks."""
        return attack_signs(self.cars.shape[1])

    @property
    def goal(self) -> np.ndarray:  # [M]
        """1 where blue has scored, -1 where orange has, else 0."""
        y = self.ball[:, 1]
        return np.sign(y) * (np.abs(y) > GOAL_LINE_Y)


@dataclass(frozen=True)
class Events:
    """How often each thing happened to each car during one step."""

    touches: np.ndarray  # [M, C]
    demos: np.ndarray  # [M, C]
    demoed: np.ndarray  # [M, C]


@cache
def attack_signs(cars: int) -> np.ndarray:  # [C]
    return np.repeat(np.array([1, -1], np.float32), cars // 2)
