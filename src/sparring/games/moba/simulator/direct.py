"""The simulator stepped in this process, with no frames in between."""

import numpy as np

from sparring.games.common.phases import PhasedGame
from sparring.games.moba.battles import News
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.world import World


class DirectBattles(PhasedGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._world = World(settings.layout, settings.line_up, slots)

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self._world.reset(matches, seeds)
        self.phases.start(matches)

    def poll(self, timeout_s: float) -> News:
        matches = self.phases.take_due()
        return News(matches, self._world.moment(matches), matches[:0])

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        self._world.play(matches, orders)
        self.phases.send(matches)
