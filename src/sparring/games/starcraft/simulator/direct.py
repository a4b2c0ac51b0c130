"""The simulator as training steps it: no socket and no encoding."""

import numpy as np

from sparring.games.common.phases import PhasedGame
from sparring.games.starcraft.moment import ORDER, News
from sparring.games.starcraft.scenario import Scenario
from sparring.games.starcraft.simulator.world import World


class DirectBattles(PhasedGame):
    def __init__(self, scenario: Scenario, slots: int, frames_per_step: int) -> None:
        super().__init__(slots)
        self._scenario, self._frames = scenario, frames_per_step
        self._world = World(slots, len(scenario.kinds))

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        if len(matches):
            self._world.deploy(matches, seeds, self._scenario)
            # A client of a server also sees its units first one update after it has spawned them.
            self.send(matches, np.zeros((len(matches), 0), ORDER))

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None:
        self._world.play(matches, orders, self._frames)
        self.phases.send(matches)

    def poll(self, timeout: float) -> News:
        matches = self.phases.take_due()
        return News(matches, self._world.moment(matches, len(self._scenario.kinds)), np.zeros(len(matches), bool))
