"""The simulator stepped in this process, with no frames in between."""

import numpy as np

from sparring.games.moba.battles import News
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.world import World


class DirectBattles:
    def __init__(self, settings: GameSettings, slots: int) -> None:
        self._world = World(settings.layout, settings.line_up, slots)
        self._ready = np.zeros(slots, bool)

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._world.reset(matches, seeds)
        self._ready[matches] = True

    def poll(self, timeout_s: float) -> News:
        matches = np.flatnonzero(self._ready)
        self._ready[:] = False
        return News(matches, self._world.scene(matches), matches[:0])

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        self._world.play(matches, orders)
        self._ready[matches] = True

    def release(self, matches: np.ndarray) -> None:
        self._ready[matches] = False

    def close(self) -> None:
        pass
