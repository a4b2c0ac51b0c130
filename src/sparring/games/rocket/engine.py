"""RocketSim arenas behind arrays. These are the only loops over arenas and cars, so each is kept lean."""

import importlib.util
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import chain, starmap
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import RocketSim

from sparring.core.errors import SparringError
from sparring.games.extras import install_command
from sparring.games.rocket.actions import BUTTONS
from sparring.games.rocket.state import BIG_PADS, CONTROLS, PADS, TICKS_PER_S, Ball, Car, Events, Scene

# The package's type stub does not match its constructors.
rs: Any = RocketSim

_TICK_S = np.float32(1 / TICKS_PER_S)
_COOLDOWN_TICKS = 10 * TICKS_PER_S + 2  # by now any pad is back
_TOUCHES, _DEMOS, _DEMOED = range(3)


def _xyz(*vectors: str) -> list[str]:
    return [f"{vector}.{axis}" for vector in vectors for axis in "xyz"]


def _reader(fields: list[str]) -> Callable[[Iterable[Any]], np.ndarray]:
    """Reads `fields` from engine states into a flat float32 array, with no Python code run for each state."""
    get, pack = attrgetter(*fields), struct.Struct(f"{len(fields)}f").pack
    return lambda states: np.frombuffer(b"".join(starmap(pack, map(get, states))), np.float32)


# In the order of the columns of `Ball` and `Car`.
_read_balls = _reader(_xyz("pos", "vel", "ang_vel"))
_read_cars = _reader(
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
    ]
)


def _countdown(seconds: float) -> np.ndarray:  # [_COOLDOWN_TICKS + 1]
    """A pad's timer by ticks since it was taken, with the rounding of the engine's own float32 count."""
    ticks = np.full(_COOLDOWN_TICKS + 1, _TICK_S)
    ticks[0] = seconds
    return np.maximum(np.subtract.accumulate(ticks), 0)


_COUNTDOWNS = np.concatenate([_countdown(4), _countdown(10)])
_COUNTDOWN_STARTS = np.isin(np.arange(PADS), BIG_PADS) * (_COOLDOWN_TICKS + 1)  # [PADS] into _COUNTDOWNS


@cache
def load_meshes() -> None:
    package = importlib.util.find_spec("rlgym")
    roots = (package.submodule_search_locations or []) if package else []
    for root in roots:
        folder = Path(root, "rocket_league", "sim", "collision_meshes")
        if folder.is_dir():
            with suppress(RuntimeError):  # RLGym has loaded them already
                rs.init(str(folder))
            return
    raise SparringError(f"the arena's collision meshes are missing; install them with: {install_command('rocket')}")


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


class Arenas:
    """A slot for each match of one mode.

    An arena lays out its collision grid on its first tick, which takes as long as 150 steps. It remembers no contacts,
    so it serves again with new cars.
    """

    def __init__(self, slots: int, cars: int, gearbox: Gearbox, *, tick_skip: int, action_delay: int) -> None:
        self._count = cars
        self._tick_skip, self._delay = tick_skip, action_delay
        self._gearbox = gearbox
        # Cells of this size give the same results as the default ones. They step a little faster, and are laid out in
        # a quarter of the time. Much coarser ones slow every tick.
        self._config = rs.ArenaConfig(max_aabb_len=750.0)
        self._spares: list[Any] = []
        self._arenas: list[Any] = [None] * slots
        self._balls: list[Any] = [None] * slots
        self._cars: list[list[Any]] = [[] for _ in range(slots)]
        self._origins = [(0, 0)] * slots  # the arena's tick and its first car's id as each match began
        self._seeds = np.zeros(slots, np.int64)
        self._taken_at = np.zeros((slots, PADS), np.int64)  # the tick at whose end each pad was last taken
        self._events = np.zeros((3, slots, cars), np.float32)
        self.ticks = np.zeros(slots, np.int64)  # since each match began
        self.held = np.zeros((slots, cars), np.intp)  # each car's row of the gearbox
        self.scene = Scene.zeros(slots, cars)  # the latest of each slot

    def start(self, slots: np.ndarray, scene: Scene, seeds: np.ndarray) -> None:
        """Takes motion, boost and `ON_GROUND` from `scene`. Jumps and pads begin fresh."""
        self.drop(slots.tolist())
        for slot, ball, cars in zip(slots.tolist(), scene.ball.tolist(), scene.cars.tolist(), strict=True):
            arena = self._empty_arena()
            arena.set_ball_touch_callback(self._on_touch, slot)
            arena.set_boost_pickup_callback(self._on_pickup, slot)
            arena.set_car_demo_callback(self._on_demo, slot)
            arena.ball.set_state(_ball_state(ball))
            self._cars[slot] = [arena.add_car(2 * seat // self._count) for seat in range(self._count)]
            for car, columns in zip(self._cars[slot], cars, strict=True):
                car.set_state(_car_state(columns))
            self._arenas[slot], self._balls[slot] = arena, arena.ball
            self._origins[slot] = arena.tick_count, self._cars[slot][0].id
        self._seeds[slots] = seeds
        self._taken_at[slots] = -_COOLDOWN_TICKS
        self.ticks[slots] = 0
        self.held[slots] = Gearbox.RELEASED
        self._read(slots)

    def step(self, slots: np.ndarray, actions: np.ndarray, delays: np.ndarray | None = None) -> tuple[Scene, Events]:
        """`actions` [M, C] are rows of the gearbox. `delays` [M, C] gives cars their own, in place of the game's."""
        self._events.fill(0)
        timers = self.scene.cars[slots, :, Car.RESPAWN_S]
        due = (timers > 0) & (timers < (self._tick_skip + 1) * _TICK_S)
        respawning = set(slots[due.any(axis=1)].tolist())

        arenas, cars, delay, rest = self._arenas, self._cars, self._delay, self._tick_skip - self._delay
        controls = map(self._gearbox.controls.__getitem__, actions.ravel().tolist())
        staggered = {}
        if delays is not None:
            rows = (delays != delay).any(axis=1)
            staggered = dict(zip(slots[rows].tolist(), delays[rows].tolist(), strict=True))
        for slot in slots.tolist():
            advance = self._respawning_stepper(slot) if slot in respawning else arenas[slot].step
            if slot in staggered:
                self._stagger(advance, zip(staggered[slot], cars[slot], controls, strict=False))
                continue
            advance(delay)
            for car in cars[slot]:
                car.set_controls(next(controls))
            advance(rest)

        self.ticks[slots] += self._tick_skip
        self.held[slots] = actions
        return self._read(slots), Events(*self._events.take(slots, axis=1))

    def drop(self, slots: Iterable[int]) -> None:
        for slot in slots:
            if self._arenas[slot] is not None:
                self._spares.append(self._arenas[slot])
            self._arenas[slot], self._balls[slot], self._cars[slot] = None, None, []

    def close(self) -> None:
        self.drop(range(len(self._arenas)))
        self._spares.clear()

    def _empty_arena(self) -> Any:
        if not self._spares:
            load_meshes()
            return rs.Arena(rs.GameMode.SOCCAR, config=self._config)
        arena = self._spares.pop()
        for car in arena.get_cars():
            arena.remove_car(car)
        arena.reset_kickoff(0)  # for the pads
        return arena

    def _tick(self, slot: int) -> int:
        return self._arenas[slot].tick_count - self._origins[slot][0]

    def _seat(self, slot: int, car: Any) -> int:
        return car.id - self._origins[slot][1]

    def _read(self, slots: np.ndarray) -> Scene:
        order = slots.tolist()
        balls = _read_balls(map(rs.Ball.get_state, map(self._balls.__getitem__, order)))
        cars = _read_cars(map(rs.Car.get_state, chain.from_iterable(map(self._cars.__getitem__, order))))
        waited = np.minimum(self.ticks[slots, None] - self._taken_at[slots], _COOLDOWN_TICKS)
        pads = _COUNTDOWNS.take(waited + _COUNTDOWN_STARTS)
        controls = self._gearbox.table.take(self.held[slots], axis=0)
        scene = Scene(balls.reshape(-1, Ball.COLUMNS), cars.reshape(-1, self._count, Car.COLUMNS), pads, controls)
        self.scene[slots] = scene
        return scene

    def _stagger(self, advance: Callable[[int], None], changes: Iterable[tuple[int, Any, Any]]) -> None:
        """One step in which each car gets its controls at a tick of its own."""
        now = 0
        for tick, car, controls in sorted(changes, key=itemgetter(0)):
            advance(tick - now)
            car.set_controls(controls)
            now = tick
        advance(self._tick_skip - now)

    def _respawning_stepper(self, slot: int) -> Callable[[int], None]:
        """Like `arena.step`, but respawn spots come from the match's seed. The engine's own choice is unseeded."""
        arena = self._arenas[slot]

        def advance(ticks: int) -> None:
            for _ in range(ticks):
                for car in self._cars[slot]:
                    if 0 < car.get_state().demo_respawn_timer <= _TICK_S:
                        rng = np.random.default_rng([self._seeds[slot], self._tick(slot), self._seat(slot, car)])
                        car.respawn(int(rng.integers(2**31)))
                arena.step(1)

        return advance

    # The engine calls these with keywords. `data` is the slot.

    def _on_touch(self, arena: Any, car: Any, data: int) -> None:
        self._events[_TOUCHES, data, self._seat(data, car)] += 1

    def _on_demo(self, arena: Any, bumper: Any, victim: Any, data: int) -> None:
        self._events[_DEMOS, data, self._seat(data, bumper)] += 1
        self._events[_DEMOED, data, self._seat(data, victim)] += 1

    def _on_pickup(self, arena: Any, car: Any, boost_pad: Any, data: int) -> None:
        self._taken_at[data, arena.get_boost_pads().index(boost_pad)] = self._tick(data) + 1


def _ball_state(columns: list[float]) -> Any:
    state = rs.BallState()
    state.pos = rs.Vec(*columns[Ball.POSITION])
    state.vel = rs.Vec(*columns[Ball.VELOCITY])
    state.ang_vel = rs.Vec(*columns[Ball.SPIN])
    return state


def _car_state(columns: list[float]) -> Any:
    (fx, fy, fz), (ux, uy, uz) = columns[Car.FORWARD], columns[Car.UP]
    state = rs.CarState()
    state.pos = rs.Vec(*columns[Car.POSITION])
    state.rot_mat = rs.RotMat(fx, fy, fz, uy * fz - uz * fy, uz * fx - ux * fz, ux * fy - uy * fx, ux, uy, uz)
    state.vel = rs.Vec(*columns[Car.VELOCITY])
    state.ang_vel = rs.Vec(*columns[Car.SPIN])
    state.boost = columns[Car.BOOST]
    state.is_on_ground = bool(columns[Car.ON_GROUND])
    return state
