"""The simulator behind the `Game` interface, with no socket and no encoding.

`start` and `send` only take note. `poll` then plays every waiting match. Shapes: M matches.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays, Setups, Step
from sparring.core.spec import DEFAULT
from sparring.games.dota.referee import Outcome, Referee
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.simulator.figures import FIRST_TICK
from sparring.games.dota.world import TICKS_PER_S, TICKS_PER_STEP, no_orders

if TYPE_CHECKING:
    from sparring.games.dota.simulator.engine import Engine

_IDLE, _SENT, _WAITING = range(3)


class SimulatedLanes:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._settings = settings
        self._referee = Referee(settings, slots)
        self.spec = self._referee.spec
        self._phase = np.full(slots, _IDLE)
        self._orders = no_orders(slots, 2)
        self._limits_s = np.full(slots, np.nan)  # until a slot's first match

    @cached_property
    def engine(self) -> "Engine":
        from sparring.games.dota.simulator.engine import Engine  # Numba is slow to import, and the spec needs none

        return Engine(len(self._phase))

    def read_weights(self, weights: np.ndarray) -> None:
        self._referee.weights[:] = weights

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._referee.seat(matches, setups)
        self._orders[matches] = orders = no_orders(len(matches), 2)
        self.engine.start(matches, setups.seed, self._referee.controls[matches])
        waiting = math.ceil((self._settings.wait_until_s * TICKS_PER_S - FIRST_TICK) / TICKS_PER_STEP)
        self.engine.advance(matches, orders, max(waiting - 1, 0) * TICKS_PER_STEP)
        self._referee.begin(matches, self.engine.look(matches))
        first_s, last_s = self._settings.wait_until_s, self._settings.time_limit_s
        cut = self._settings.stagger & np.isnan(self._limits_s[matches]) & ~setups.rated.astype(bool)
        self._limits_s[matches] = last_s - cut * (last_s - first_s) * matches / len(self._phase)
        self._phase[matches] = _SENT

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        if (self._phase[matches] != _WAITING).any():
            raise GameError("actions came for a match that is not waiting for them; send once after each poll")
        self._orders[matches] = self._referee.orders(matches, actions[DEFAULT])
        self._phase[matches] = _SENT

    def poll(self, timeout: float) -> Step:
        matches = np.flatnonzero(self._phase == _SENT)
        if not len(matches):
            return self._referee.no_news()
        self.engine.advance(matches, self._orders[matches], TICKS_PER_STEP)
        played = self.engine.matches[matches]
        out_of_time = played["tick"] >= self._limits_s[matches] * TICKS_PER_S
        unwon = np.where(out_of_time, Outcome.OUT_OF_TIME, Outcome.RUNNING)
        outcomes = np.where(played["winner"] >= 0, played["winner"], unwon)
        self._phase[matches] = np.where(outcomes == Outcome.RUNNING, _WAITING, _IDLE)
        return self._referee.judge(matches, self.engine.look(matches), outcomes)

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        return {DEFAULT: self._referee.choices(matches, self.engine.bot_orders(matches))}

    def abort(self, matches: np.ndarray) -> None:
        self._phase[matches] = _IDLE

    def close(self) -> None:
        self._phase[:] = _IDLE
