"""The field, and the state of many matches as arrays. NumPy only.

Shapes: M matches of one mode, C cars (blue first, then as many orange; a lone car is blue). Blue attacks +y. Lengths
are in Unreal units.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

TICKS_PER_S = 120
SIDE_WALL_X = 4096.0
BACK_WALL_Y = 5120.0
CEILING_Z = 2044.0
CORNER_SUM = 8064.0  # |x| + |y| on a corner wall
GOAL_LINE_Y = 5215.5  # the whole ball is in
GOAL_POST_X = 892.755
CROSSBAR_Z = 642.775
NET_Y = 6000.0
NET_Z = 321.0
NETS = np.array([[0, NET_Y, NET_Z], [0, -NET_Y, NET_Z]], np.float32)  # the one that blue attacks, then orange's
BALL_RADIUS = 91.25
BALL_REST_Z = 93.15
CAR_REST_Z = 17.0
BALL_MAX_SPEED = 6000.0
CAR_MAX_SPEED = 2300.0
CAR_MAX_SPIN = 5.5
FLIP_WINDOW_S = 1.25
UNITS_PER_KPH = 1000 / 36
ENDLESS_BOOST = 200.0  # what a tank reads in a match with infinite boost
CONTROLS = ("throttle", "steer", "pitch", "yaw", "roll", "jump", "boost", "handbrake")

PADS = 34
BIG_PADS = (3, 4, 15, 18, 29, 30)


def _pad_places() -> np.ndarray:
    pairs = {1: (1792, -4184), 3: (3072, -4096), 5: (940, -3308), 8: (3584, -2484), 10: (1788, -2300)}
    half = {0: (0, -4240), 7: (0, -2816), 12: (-2048, -1036), 13: (0, -1024), 14: (2048, -1036)}
    half |= {15: (-3584, 0), 16: (-1024, 0)}
    for pad, (x, y) in pairs.items():
        half |= {pad: (-x, y), pad + 1: (x, y)}
    near = np.array([half[pad] for pad in range(PADS // 2)])
    far = -near[::-1]
    places = np.concatenate([near, far])
    return np.column_stack([places, np.where(np.isin(np.arange(PADS), BIG_PADS), 73, 70)]).astype(np.float32)


PAD_PLACES = _pad_places()  # [PADS, 3] in RLGym's order, which reversed is the field turned half round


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
    BOOST = 15  # 0 to 100, or ENDLESS_BOOST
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


def _columns(array: str, columns: slice | int) -> Any:
    """A view, so that a setter can write through it."""
    return property(lambda scene: getattr(scene, array)[..., columns])


@dataclass(frozen=True)
class Scene:
    """One moment of M matches, in float32. Users' own code receives it, so the documented names must stay."""

    ball: np.ndarray  # [M, Ball.COLUMNS]
    cars: np.ndarray  # [M, C, Car.COLUMNS]
    pads: np.ndarray  # [M, PADS] seconds until each is back
    controls: np.ndarray  # [M, C, CONTROLS] each car's previous action; zeros before its first

    ball_position = _columns("ball", Ball.POSITION)  # [M, 3]
    ball_velocity = _columns("ball", Ball.VELOCITY)
    ball_spin = _columns("ball", Ball.SPIN)
    position = _columns("cars", Car.POSITION)  # [M, C, 3]
    forward = _columns("cars", Car.FORWARD)
    up = _columns("cars", Car.UP)
    velocity = _columns("cars", Car.VELOCITY)
    spin = _columns("cars", Car.SPIN)
    boost = _columns("cars", Car.BOOST)  # [M, C]
    on_ground = _columns("cars", Car.ON_GROUND)

    @classmethod
    def zeros(cls, matches: int, cars: int) -> "Scene":
        shapes = (Ball.COLUMNS,), (cars, Car.COLUMNS), (PADS,), (cars, len(CONTROLS))
        return cls(*(np.zeros((matches, *shape), np.float32) for shape in shapes))

    def __getitem__(self, rows: np.ndarray) -> "Scene":
        """A copy of some matches, by index."""
        return Scene(*(array.take(rows, axis=0) for array in (self.ball, self.cars, self.pads, self.controls)))

    def __setitem__(self, rows: np.ndarray, other: "Scene") -> None:
        self.ball[rows], self.cars[rows], self.pads[rows] = other.ball, other.cars, other.pads
        self.controls[rows] = other.controls

    @property
    def attack(self) -> np.ndarray:  # [C]
        """The sign of y at the goal that each car attacks."""
        return attack_signs(self.cars.shape[1])

    @property
    def goal(self) -> np.ndarray:  # [M]
        """1 where blue has scored, -1 where orange has, else 0."""
        y = self.ball[:, 1]
        return np.sign(y) * (np.abs(y) > GOAL_LINE_Y)

    @property
    def demolished(self) -> np.ndarray:  # [M, C] bool
        return self.cars[..., Car.RESPAWN_S] > 0

    @property
    def has_flip(self) -> np.ndarray:  # [M, C] bool
        spent = self.cars[..., Car.HAS_FLIPPED] + self.cars[..., Car.HAS_DOUBLE_JUMPED]
        return (spent == 0) & (self.cars[..., Car.SINCE_JUMP_S] < FLIP_WINDOW_S)


@dataclass(frozen=True)
class Events:
    """How often each thing happened to each car during one step, and when it last touched the ball."""

    touches: np.ndarray  # [M, C]
    demos: np.ndarray  # [M, C]
    demoed: np.ndarray  # [M, C]
    since_touch_s: np.ndarray  # [M, C] as the step ends; infinite if it never has


class Transition:
    """One step of M matches, as a reward term receives it.

    Users' own terms may read what `__init__` sets. The geometry below is worked out when a term first needs it.
    """

    state: Any  # a `MatchState`, while one of a user's functions runs

    def __init__(
        self, before: Scene, after: Scene, events: Events, seconds: float, elapsed_s: np.ndarray | None = None
    ) -> None:
        self.before, self.after, self.seconds = before, after, seconds
        self.elapsed_s = np.full(len(after.ball), seconds) if elapsed_s is None else elapsed_s  # [M] since its start
        self.touched = events.touches > 0  # [M, C]
        self.demos, self.demoed, self.since_touch_s = events.demos, events.demoed, events.since_touch_s

    @cached_property
    def alive(self) -> np.ndarray:  # [M, C]
        """A demolished car keeps its last position and velocity, which must not go on earning."""
        return ~self.after.demolished

    @cached_property
    def to_ball(self) -> np.ndarray:  # [M, C, 3] unit; 0 while demolished
        offset = self.after.ball_position[:, None] - self.after.position
        return offset * (self.alive / length(offset))[..., None]

    @cached_property
    def to_net(self) -> np.ndarray:  # [M, C, 3] unit, from the ball to the net that each car attacks
        offset = NETS - self.after.ball_position[:, None]
        cars = self.touched.shape[1]
        return (offset / length(offset)[..., None]).repeat(team_size(cars), axis=1)[:, :cars]

    @cached_property
    def scored(self) -> np.ndarray:  # [M, C] 1 if the car's team has scored, -1 if the other has
        return self.after.goal[:, None] * self.after.attack


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # Written out because NumPy reduces a short last axis slowly.
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def length(vectors: np.ndarray) -> np.ndarray:
    """Never exactly 0, so that it is safe to divide by."""
    return np.sqrt(dot(vectors, vectors) + 1e-12)


def axes_of(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [..., 3] thrice
    """A car's forward and up, from its pitch, yaw and roll."""
    (cp, cy, cr), (sp, sy, sr) = np.moveaxis(np.cos(angles), -1, 0), np.moveaxis(np.sin(angles), -1, 0)
    forward = np.stack([cp * cy, cp * sy, sp], axis=-1)
    return forward, np.stack([-cr * cy * sp - sr * sy, -cr * sy * sp + sr * cy, cp * cr], axis=-1)


def angles_of(forward: np.ndarray, up: np.ndarray) -> np.ndarray:  # [..., 3] thrice
    """The inverse of `axes_of`."""
    yaw = np.arctan2(forward[..., 1], forward[..., 0])
    pitch = np.arctan2(forward[..., 2], np.hypot(forward[..., 0], forward[..., 1]))
    level_up = axes_of(np.stack([pitch, yaw, 0 * yaw], axis=-1))[1]
    return np.stack([pitch, yaw, np.arctan2(dot(up, np.cross(level_up, forward)), dot(up, level_up))], axis=-1)


def team_size(cars: int) -> int:
    """Blue's cars. Orange has the rest."""
    return (cars + 1) // 2


@cache
def attack_signs(cars: int) -> np.ndarray:  # [C]
    signs = np.where(np.arange(cars) < team_size(cars), np.float32(1), np.float32(-1))
    signs.flags.writeable = False
    return signs


@cache
def half_turns(cars: int) -> np.ndarray:  # [C, 3]
    """Multiplied by a vector, it gives what each car's team sees: orange has the field turned half round."""
    return np.stack([attack_signs(cars), attack_signs(cars), np.ones(cars, np.float32)], axis=-1)


@cache
def other_cars(cars: int, padding: int) -> tuple[np.ndarray, np.ndarray]:
    """[C, C - 1] each car's mates, then its opponents; and [C - 1] their rows among `2 * padding - 1` padded ones."""
    size = team_size(cars)
    others = [sorted(set(range(cars)) - {seat}, key=lambda o: (o // size != seat // size, o)) for seat in range(cars)]
    return np.array(others, np.intp), np.concatenate([np.arange(size - 1), padding - 1 + np.arange(cars - size)])
