"""RocketSim's own types, to and from our arrays."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import RocketSim

from sparring.core.errors import SparringError
from sparring.games.common.extras import MESHES_COMMAND, package_folder
from sparring.games.rocket.actions import BUTTONS
from sparring.games.rocket.reading import StateReader
from sparring.games.rocket.state import CONTROLS, Ball, Car

# The package's type stub does not match its constructors.
rs: Any = RocketSim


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


class Gearbox:
    """Every table of actions that is in use, end to end. The engine copies controls, so each row is built once."""

    RELEASED = 0  # no control is touched

    def __init__(self) -> None:
        self.table = np.zeros((0, len(CONTROLS)), np.float32)
        self.controls: list[Any] = []
        self.add(np.zeros((1, len(CONTROLS)), np.float32))

    def add(self, table: np.ndarray) -> int:
        """The number of its first row."""
        self.table = np.concatenate([self.table, table])
        self.controls += [
            rs.CarControls(**{name: bool(x) if name in BUTTONS else x for name, x in zip(CONTROLS, row, strict=True)})
            for row in table.tolist()
        ]
        return len(self.table) - len(table)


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
