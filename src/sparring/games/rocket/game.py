"""Rocket League behind the `Game` interface.

`start` and `send` only take note. `poll` then plays every waiting match, in one batch for each mode.
Shapes: M matches, S seats, C cars of one mode.
"""

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import NO_BOT, Arrays, Game, Setups, Status, Step
from sparring.core.spec import DEFAULT, Categorical, GameSpec, Mode, Vector, View
from sparring.games.rocket import observation, relative
from sparring.games.rocket.actions import LOOKUP_TABLE
from sparring.games.rocket.bots import scripted
from sparring.games.rocket.engine import Arenas
from sparring.games.rocket.rewards import DEFAULT_WEIGHTS, reward_terms
from sparring.games.rocket.settings import TEAM_SIZES, GameSettings
from sparring.games.rocket.starts import draw_starts
from sparring.games.rocket.state import TICKS_PER_S, Events, Scene
from sparring.games.rocket.stats import STATS, Tally

__all__ = ["GameSettings", "make"]

_OBSERVATIONS = {"rlgym": observation, "relative": relative}

# What a slot is doing.
_IDLE, _STARTED, _WAITING, _SENT = range(4)


def make(target: str, settings: GameSettings, slots: int) -> Game:
    return RocketLeague(settings, slots)


class RocketLeague:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._settings = settings
        builder = _OBSERVATIONS[settings.observation]
        self._observe, self._size = builder.observe, builder.observation_size(settings.observed_team)
        view = View({"state": Vector(self._size)}, {"controls": Categorical(len(LOOKUP_TABLE), masked=False)})
        modes = {str(name): Mode((0,) * TEAM_SIZES[name] + (1,) * TEAM_SIZES[name]) for name in settings.modes}
        self.spec = GameSpec({DEFAULT: view}, modes, dict(DEFAULT_WEIGHTS), bots=("scripted",), symmetric=True)
        self._seats = self.spec.seats
        self._cars = [mode.seats for mode in modes.values()]
        self._arenas = [
            Arenas(
                slots,
                cars,
                LOOKUP_TABLE,
                tick_skip=settings.tick_skip,
                action_delay=settings.action_delay,
            )
            for cars in self._cars
        ]
        self._tallies = [Tally(slots, cars) for cars in self._cars]

        self._phase = np.full(slots, _IDLE)
        self._mode = np.zeros(slots, np.intp)
        self._bots = np.zeros((slots, self._seats), bool)
        self._players = np.zeros((slots, self._seats), bool)  # seats whose actions come from `send`
        self._actions = np.zeros((slots, self._seats), np.intp)
        self._limit_s = np.zeros(slots)
        self._no_touch_s = np.zeros(slots)
        self._touched_at = np.zeros(slots, np.int64)  # a tick

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        settings = self._settings
        rated = setups.rated.astype(bool)
        for mode in np.unique(setups.mode).tolist():
            if not 0 <= mode < len(self._cars):
                raise GameError(f"there is no mode {mode}; give an index into {', '.join(self.spec.modes)}")
            rows = np.flatnonzero(setups.mode == mode)
            slots, seeds = matches[rows], setups.seed[rows]
            scene = draw_starts(dict(settings.starts), seeds, rated[rows], self._cars[mode])
            self._arenas[mode].start(slots, scene, seeds)
            self._tallies[mode].start(slots)
        seated = np.arange(self._seats) < np.take(self._cars, setups.mode)[:, None]
        self._bots[matches] = seated & (setups.bots != NO_BOT)
        self._players[matches] = seated & (setups.bots == NO_BOT)
        self._limit_s[matches] = np.where(rated, settings.match_s or np.inf, settings.time_limit_s or np.inf)
        self._no_touch_s[matches] = np.where(rated, np.inf, settings.no_touch_s or np.inf)
        self._touched_at[matches] = 0
        self._mode[matches] = setups.mode
        self._phase[matches] = _STARTED

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if not len(matches):
            return
        if (self._phase[matches] != _WAITING).any():
            raise GameError("actions came for a match that is not waiting for them; send once after each poll")
        chosen = np.where(self._players[matches], actions[DEFAULT]["controls"], 0)
        if chosen.min() < 0 or chosen.max() >= len(LOOKUP_TABLE):
            raise GameError(f"an action is outside the table; controls must be from 0 to {len(LOOKUP_TABLE) - 1}")
        self._actions[matches] = chosen
        self._phase[matches] = _SENT

    def poll(self, timeout: float) -> Step:
        matches = np.flatnonzero((self._phase == _STARTED) | (self._phase == _SENT))
        count = len(matches)
        observations = np.zeros((count, self._seats, self._size), np.float32)
        step = Step(
            matches=matches,
            observations={DEFAULT: {"state": observations}},
            masks={DEFAULT: {}},
            acting=self._players[matches],
            rewards=np.zeros((count, self._seats, len(self.spec.rewards)), np.float32),
            status=np.zeros(count, np.int8),
            ranks=np.zeros((count, 2), np.int32),
            stats=dict(zip(STATS, np.full((len(STATS), count), np.nan), strict=True)),
        )
        modes, sent = self._mode[matches], self._phase[matches] == _SENT
        self._phase[matches] = _WAITING
        for mode, (arenas, cars) in enumerate(zip(self._arenas, self._cars, strict=True)):
            playing = modes == mode
            moving, rows = np.flatnonzero(playing & sent), np.flatnonzero(playing)
            if len(moving):
                self._play(mode, moving, step)
            if len(rows):
                observations[rows, :cars] = self._observe(arenas.scene[matches[rows]], self._settings.observed_team)
        return step

    def abort(self, matches: np.ndarray) -> None:
        self._phase[matches] = _IDLE
        for arenas in self._arenas:
            arenas.drop(matches.tolist())

    def close(self) -> None:
        self._phase[:] = _IDLE
        for arenas in self._arenas:
            arenas.close()

    def _play(self, mode: int, rows: np.ndarray, step: Step) -> None:
        """Advance these rows of `step`, which share a mode, and fill in their rewards and endings."""
        arenas, cars, slots = self._arenas[mode], self._cars[mode], step.matches[rows]
        before = arenas.scene[slots]
        actions, bots = self._actions[slots, :cars], self._bots[slots, :cars]
        if bots.any():
            actions = np.where(bots, scripted(before), actions)
        after, events = arenas.step(slots, actions)
        step.rewards[rows, :cars] = reward_terms(before, after, events)
        self._tallies[mode].add(slots, events)
        ended = np.flatnonzero((after.goal != 0) | self._is_out_of_time(slots, arenas.ticks[slots], events))
        if len(ended):
            self._finish(mode, rows[ended], after[ended], step)

    def _is_out_of_time(self, slots: np.ndarray, ticks: np.ndarray, events: Events) -> np.ndarray:  # [M]
        touched = events.touches.any(axis=1)
        self._touched_at[slots[touched]] = ticks[touched]
        untouched_s = (ticks - self._touched_at[slots]) / TICKS_PER_S
        return (ticks / TICKS_PER_S >= self._limit_s[slots]) | (untouched_s >= self._no_touch_s[slots])

    def _finish(self, mode: int, rows: np.ndarray, last: Scene, step: Step) -> None:
        slots, goal = step.matches[rows], last.goal
        step.status[rows] = np.where(goal != 0, Status.TERMINATED, Status.TRUNCATED)
        step.ranks[rows, 0], step.ranks[rows, 1] = goal < 0, goal > 0
        step.acting[rows] = False
        seconds = self._arenas[mode].ticks[slots] / TICKS_PER_S
        for name, values in self._tallies[mode].report(slots, last, seconds).items():
            step.stats[name][rows] = values
        self.abort(slots)
