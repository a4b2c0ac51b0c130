"""Steps RocketSim arenas and reads them into arrays. The only Python loops over arenas and cars are here."""

from collections.abc import Callable, Iterable
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from sparring.games.rocket.bindings import (
    ActionTable,
    ball_state,
    car_state,
    load_meshes,
    read_balls,
    read_cars,
    rs,
    set_boost_use,
)
from sparring.games.rocket.state import BIG_PADS, ENDLESS_BOOST, PADS, TICKS_PER_S, Car, Events, Scene

_TICK_S = np.float32(1 / TICKS_PER_S)
_COOLDOWN_TICKS = 10 * TICKS_PER_S + 2  # by now any pad is back
_BOOST_USED_PER_S = 100 / 3
_TOUCHES, _DEMOS, _DEMOED = range(3)


def _countdown(seconds: float) -> np.ndarray:  # [_COOLDOWN_TICKS + 1]
    """A pad's timer by ticks since it was taken, with the rounding of the engine's own float32 count."""
    ticks = np.full(_COOLDOWN_TICKS + 1, _TICK_S)
    ticks[0] = seconds
    return np.maximum(np.subtract.accumulate(ticks), 0)


_COUNTDOWNS = np.concatenate([_countdown(4), _countdown(10)])
_COUNTDOWN_STARTS = np.isin(np.arange(PADS), BIG_PADS) * (_COOLDOWN_TICKS + 1)  # [PADS] into _COUNTDOWNS


class Arenas:
    """A slot for each match of one mode.

    An arena lays out its collision grid on its first tick, which takes as long as 400 steps. It remembers no contacts,
    so it is reused with new cars.
    """

    def __init__(self, slots: int, cars: int, action_table: ActionTable, *, tick_skip: int, action_delay: int) -> None:
        self._count = cars
        self._tick_skip, self._delay = tick_skip, action_delay
        self._action_table = action_table
        # Cells of this size give the same results as the default ones. They step as fast, and are laid out in
        # 60% of the time. Coarser ones slow every tick: by 7% at 750.
        self._config = rs.ArenaConfig(max_aabb_len=500.0)
        self._spares: list[Any] = []
        self._arenas: list[Any] = [None] * slots
        self._balls: list[Any] = [None] * slots
        self._cars: list[list[Any]] = [[] for _ in range(slots)]
        self._origins = [(0, 0)] * slots  # the arena's tick and its first car's id as each match began
        self._seeds = np.zeros(slots, np.int64)
        self._taken_at = np.zeros((slots, PADS), np.int64)  # the tick at whose end each pad was last taken
        self._events = np.zeros((3, slots, cars), np.float32)
        self._touched_at = np.zeros((slots, cars))  # a tick, or minus infinity
        self._endless = np.zeros(slots, bool)  # boost is free
        self.shots, self.saves = np.zeros((2, slots, cars))  # since each match began, as the engine judges them
        self.ticks = np.zeros(slots, np.int64)  # since each match began
        self.held = np.zeros((slots, cars), np.intp)  # each car's row of the action table
        self.scene = Scene.zeros(slots, cars)  # the latest of each slot

    def start(self, slots: np.ndarray, scene: Scene, seeds: np.ndarray) -> None:
        """Takes motion, boost and `ON_GROUND` from `scene`. Jumps and pads begin fresh."""
        self.drop(slots.tolist())
        self._endless[slots] = scene.boost[:, 0] == ENDLESS_BOOST
        for slot, ball, cars in zip(slots.tolist(), scene.ball.tolist(), scene.cars.tolist(), strict=True):
            arena = self._empty_arena()
            arena.set_ball_touch_callback(self._on_touch, slot)
            arena.set_boost_pickup_callback(self._on_pickup, slot)
            arena.set_car_demo_callback(self._on_demo, slot)
            arena.set_shot_event_callback(self._on_shot, slot)
            arena.set_save_event_callback(self._on_save, slot)
            set_boost_use(arena, 0 if self._endless[slot] else _BOOST_USED_PER_S)
            arena.ball.set_state(ball_state(ball))
            self._cars[slot] = [arena.add_car(2 * seat // self._count) for seat in range(self._count)]
            for car, columns in zip(self._cars[slot], cars, strict=True):
                car.set_state(car_state(columns))
            self._arenas[slot], self._balls[slot] = arena, arena.ball
            self._origins[slot] = arena.tick_count, self._cars[slot][0].id
        self._seeds[slots] = seeds
        self._taken_at[slots] = -_COOLDOWN_TICKS
        self._touched_at[slots] = -np.inf
        self.ticks[slots] = self.shots[slots] = self.saves[slots] = 0
        self.held[slots] = ActionTable.RELEASED
        self._read(slots)

    def step(
        self, slots: np.ndarray, actions: np.ndarray, delays: np.ndarray | None = None, spans: np.ndarray | None = None
    ) -> tuple[Scene, Events]:
        """`actions` [M, C] are rows of the action table.

        `delays` [M, C] and `spans` [M] are given together, in ticks. They replace the game's delay and tick skip.
        """
        self._events.fill(0)
        timers = self.scene.cars[slots, :, Car.RESPAWN_S]
        due = (timers > 0) & (timers < (self._tick_skip + 1) * _TICK_S)
        respawning = set(slots[due.any(axis=1)].tolist())

        arenas, cars, delay, rest = self._arenas, self._cars, self._delay, self._tick_skip - self._delay
        controls = map(self._action_table.controls.__getitem__, actions.ravel().tolist())
        staggered = {}
        if delays is not None and spans is not None:
            rows = (delays != delay).any(axis=1) | (spans != self._tick_skip)
            timings = zip(delays[rows].tolist(), spans[rows].tolist(), strict=True)
            staggered = dict(zip(slots[rows].tolist(), timings, strict=True))
        for slot in slots.tolist():
            advance = self._respawning_stepper(slot) if slot in respawning else arenas[slot].step
            if slot in staggered:
                waits, span = staggered[slot]
                self._stagger(advance, zip(waits, cars[slot], controls, strict=False), span)
                continue
            advance(delay)
            for car in cars[slot]:
                car.set_controls(next(controls))
            advance(rest)

        self.ticks[slots] += self._tick_skip if spans is None else spans
        self.held[slots] = actions
        touches, demos, demoed = self._events.take(slots, axis=1)
        since_touch_s = (self.ticks[slots, None] - self._touched_at[slots]) / TICKS_PER_S
        return self._read(slots), Events(touches, demos, demoed, since_touch_s)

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
        balls = read_balls(map(rs.Ball.get_state, map(self._balls.__getitem__, order)))
        cars = read_cars(map(rs.Car.get_state, chain.from_iterable(map(self._cars.__getitem__, order))))
        waited = np.minimum(self.ticks[slots, None] - self._taken_at[slots], _COOLDOWN_TICKS)
        pads = _COUNTDOWNS.take(waited + _COUNTDOWN_STARTS)
        cars = cars.reshape(-1, self._count, Car.COLUMNS)
        if self._endless.any():
            cars[self._endless[slots], :, Car.BOOST] = ENDLESS_BOOST
        controls = self._action_table.rows.take(self.held[slots], axis=0)
        scene = Scene(balls, cars, pads, controls)
        self.scene[slots] = scene
        return scene

    def _stagger(self, advance: Callable[[int], None], changes: Iterable[tuple[int, Any, Any]], span: int) -> None:
        """Plays `span` ticks, and gives each car its new controls at its own tick."""
        now = 0
        for tick, car, controls in sorted(changes, key=itemgetter(0)):
            advance(tick - now)
            car.set_controls(controls)
            now = tick
        advance(span - now)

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
        seat = self._seat(data, car)
        self._events[_TOUCHES, data, seat] += 1
        self._touched_at[data, seat] = self._tick(data) + 1

    def _on_shot(self, arena: Any, shooter: Any, passer: Any, data: int) -> None:
        self.shots[data, self._seat(data, shooter)] += 1

    def _on_save(self, arena: Any, saver: Any, data: int) -> None:
        self.saves[data, self._seat(data, saver)] += 1

    def _on_demo(self, arena: Any, bumper: Any, victim: Any, data: int) -> None:
        self._events[_DEMOS, data, self._seat(data, bumper)] += 1
        self._events[_DEMOED, data, self._seat(data, victim)] += 1

    def _on_pickup(self, arena: Any, car: Any, boost_pad: Any, data: int) -> None:
        self._taken_at[data, arena.get_boost_pads().index(boost_pad)] = self._tick(data) + 1
