"""Converts between RocketSim's objects and our arrays."""

import copy
import ctypes
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import starmap
from operator import attrgetter
from typing import Any

import numpy as np
import RocketSim

from sparring.core.errors import SparringError
from sparring.games.common.extras import MESHES_COMMAND, package_folder
from sparring.games.rocket.actions import BUTTONS
from sparring.games.rocket.state import CONTROLS, Ball, Car

_FIRST_MARK = 1234.5
# The package's type stub does not match its constructors.
rs: Any = RocketSim


class StateReader:
    """Reads RocketSim's state objects into an array.

    A state object holds the engine's C struct, and copying its bytes is twice as fast as reading each attribute. Each
    field's offset is found by writing marker values. If that fails, as it may in another build, attributes are read.
    """

    def __init__(self, kind: type, fields: Sequence[str]) -> None:
        self._kind, self._fields = kind, fields
        self._get, self._pack = attrgetter(*fields), struct.Struct(f"{len(fields)}f").pack
        self._bytes_at = (ctypes.c_char * kind.__basicsize__).from_address
        is_flag = np.array([isinstance(value, bool) for value in self._get(kind())])
        self._flags = np.flatnonzero(is_flag)
        offsets = np.array([self._find(field, flag) for field, flag in zip(fields, is_flag, strict=True)])
        self.is_direct = bool((offsets >= 0).all())
        self._words, self._flag_bytes = offsets // 4, offsets[self._flags]

    def __call__(self, states: Iterable[Any]) -> np.ndarray:  # [states, fields] float32
        """`states` must come straight from the engine: setting a vector changes only its Python side."""
        if not self.is_direct:
            return self.by_attribute(states)
        raw = self._raw(states)
        table = raw.view(np.float32).take(self._words, axis=1)
        table[:, self._flags] = raw.take(self._flag_bytes, axis=1)
        return table

    def by_attribute(self, states: Iterable[Any]) -> np.ndarray:
        packed = bytearray().join(starmap(self._pack, map(self._get, states)))
        return np.frombuffer(packed, np.float32).reshape(-1, len(self._fields))

    def _raw(self, states: Iterable[Any]) -> np.ndarray:  # [states, bytes]
        # In CPython an id is an address. Each state is freed once copied, so the next reuses its cached memory.
        bytes_at = self._bytes_at
        joined = b"".join([bytes_at(id(state)).raw for state in states])
        return np.frombuffer(joined, np.uint8).reshape(-1, self._kind.__basicsize__)

    def _find(self, field: str, is_flag: bool) -> int:
        """The one byte offset that holds each marker written to `field`, or -1."""
        marks = [True, False] * 4 if is_flag else [_FIRST_MARK, -_FIRST_MARK, 3 * _FIRST_MARK]
        try:
            raw = self._raw([self._marked(field, mark) for mark in marks])
        except (AttributeError, TypeError):
            return -1
        cells = raw if is_flag else raw.view(np.float32)
        places = np.flatnonzero((cells == np.array(marks)[:, None]).all(axis=0))
        return int(places[0]) * cells.itemsize if len(places) == 1 else -1

    def _marked(self, field: str, mark: float) -> Any:
        state = self._kind()
        owner, _, name = field.rpartition(".")
        setattr(attrgetter(owner)(state) if owner else state, name, mark)
        return copy.deepcopy(state)  # which builds the struct anew from the attributes


def _xyz(*vectors: str) -> list[str]:
    return [f"{vector}.{axis}" for vector in vectors for axis in "xyz"]


# In the order of the columns of `Ball` and `Car`.
read_balls = StateReader(rs.BallState, _xyz("pos", "vel", "ang_vel"))
read_cars = StateReader(
    rs.CarState,
    [
        *_xyz("pos", "rot_mat.forward", "rot_mat.up", "vel", "ang_vel"),
        "boost",
        "demo_respawn_timer",
        "is_on_ground",
        "time_spent_boosting",
        "supersonic_time",
        "last_controls.jump",
        "handbrake_val",
        "has_jumped",
        "is_jumping",
        "has_flipped",
        "flip_time",
        "has_double_jumped",
        "air_time_since_jump",
    ],
)


@cache
def load_meshes() -> None:
    folder = package_folder("rlgym.rocket_league.sim.collision_meshes")
    if folder is None:
        raise SparringError(f"the arena's collision meshes are missing; install them with: {MESHES_COMMAND}")
    with suppress(RuntimeError):  # RLGym has loaded them already
        rs.init(str(folder))


class ActionTable:
    """All action tables in use, joined into one. The engine copies controls, so each row's object is built once."""

    RELEASED = 0  # no control is touched

    def __init__(self) -> None:
        self.rows = np.zeros((0, len(CONTROLS)), np.float32)
        self.controls: list[Any] = []
        self.add(np.zeros((1, len(CONTROLS)), np.float32))

    def add(self, table: np.ndarray) -> int:
        """Appends `table`, and returns the index of its first row."""
        self.rows = np.concatenate([self.rows, table])
        self.controls += [
            rs.CarControls(**{name: bool(x) if name in BUTTONS else x for name, x in zip(CONTROLS, row, strict=True)})
            for row in table.tolist()
        ]
        return len(self.rows) - len(table)


def set_boost_use(arena: Any, per_second: float) -> None:
    mutators = arena.get_mutator_config()
    if bool(mutators.boost_used_per_second) != bool(per_second):
        mutators.boost_used_per_second = per_second
        arena.set_mutator_config(mutators)


def ball_state(columns: list[float]) -> Any:
    state = rs.BallState()
    state.pos = rs.Vec(*columns[Ball.POSITION])
    state.vel = rs.Vec(*columns[Ball.VELOCITY])
    state.ang_vel = rs.Vec(*columns[Ball.SPIN])
    return state


def car_state(columns: list[float]) -> Any:
    (fx, fy, fz), (ux, uy, uz) = columns[Car.FORWARD], columns[Car.UP]
    state = rs.CarState()
    state.pos = rs.Vec(*columns[Car.POSITION])
    state.rot_mat = rs.RotMat(fx, fy, fz, uy * fz - uz * fy, uz * fx - ux * fz, ux * fy - uy * fx, ux, uy, uz)
    state.vel = rs.Vec(*columns[Car.VELOCITY])
    state.ang_vel = rs.Vec(*columns[Car.SPIN])
    state.boost = min(columns[Car.BOOST], 100)
    state.is_on_ground = bool(columns[Car.ON_GROUND])
    return state
