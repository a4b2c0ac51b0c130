"""Dota 2, 1v1 mid. It runs on dotaservices if the settings name any, and otherwise directly on the simulator."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sparring.core.game import Arrays, Game, Setups, Step
from sparring.core.spec import DEFAULT
from sparring.games.dota.base import DotaGame, Outcome
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.simulator.constants import FIRST_TICK
from sparring.games.dota.world import TICKS_PER_S, TICKS_PER_STEP, World, no_orders

if TYPE_CHECKING:
    from sparring.games.dota.simulator.engine import Engine


def make(target: str, settings: GameSettings, slots: int) -> Game:
    if settings.servers:
        from sparring.games.dota.remote import RemoteDota  # the simulator does not need gRPC

        return RemoteDota(settings, slots)
    return SimulatedDota(settings, slots)


class SimulatedDota(DotaGame):
    """Steps the simulator's arrays with no socket. `start` and `send` mark matches as due, and `poll` plays them."""

    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(settings, slots)
        self._orders = no_orders(slots, 2)
        self._limits_s = np.full(slots, np.nan)  # NaN until a slot's first match

    @cached_property
    def engine(self) -> "Engine":
        from sparring.games.dota.simulator.engine import Engine  # Numba is slow to import, and the spec needs none

        return Engine(len(self.phases))

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._steps.assign_seats(matches, setups)
        self._orders[matches] = orders = no_orders(len(matches), 2)
        self.engine.start(matches, setups.seed, self._steps.controls[matches])
        waiting = math.ceil((self._settings.wait_until_s * TICKS_PER_S - FIRST_TICK) / TICKS_PER_STEP)
        self.engine.advance(matches, orders, max(waiting - 1, 0) * TICKS_PER_STEP)
        self._steps.set_baseline(matches, self.engine.observe(matches))
        first_s, last_s = self._settings.wait_until_s, self._settings.time_limit_s
        cut = self._settings.stagger & np.isnan(self._limits_s[matches]) & ~setups.rated.astype(bool)
        self._limits_s[matches] = last_s - cut * (last_s - first_s) * matches / len(self.phases)
        self.phases.start(matches)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        self.phases.require_waiting(matches)
        self._orders[matches] = self._steps.orders(matches, actions[DEFAULT])
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        matches = self.phases.take_due()
        if not len(matches):
            return self._steps.empty_step()
        self.engine.advance(matches, self._orders[matches], TICKS_PER_STEP)
        played = self.engine.matches[matches]
        out_of_time = played["tick"] >= self._limits_s[matches] * TICKS_PER_S
        at_limit = np.where(
            self._limits_s[matches] < self._settings.time_limit_s, Outcome.STAGGERED, Outcome.OUT_OF_TIME
        )
        undecided = np.where(out_of_time, at_limit, Outcome.RUNNING)
        outcomes = np.where(played["winner"] >= 0, played["winner"], undecided)
        self.phases.stop(matches[outcomes != Outcome.RUNNING])
        return self._steps.build(matches, self.engine.observe(matches), outcomes)

    def advise(self, matches: np.ndarray, seats: np.ndarray) -> dict[str, Arrays]:
        return {DEFAULT: self._steps.choices(matches, self.engine.bot_orders(matches))}

    def _world_of(self, match: int) -> World:
        return self.engine.observe(np.array([match]))
