"""A batch of simulated battles, and the backend that steps it in this process. Shapes: M battles, U slots for units."""

import numpy as np

from sparring.compiling import RNG_MODULUS
from sparring.games.common.slots import PhasedGame
from sparring.games.starcraft.battles import ORDER, UNIT_STATE, PollResult, Scenario
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.simulator import engine
from sparring.games.starcraft.simulator.engine import BATTLE, LAG_FRAMES, NEW_UNITS, UNIT


class World:
    def __init__(self, battles: int, slots: int) -> None:
        self.units = np.zeros((battles, slots), UNIT)
        self.queues = np.zeros((battles, LAG_FRAMES + 1, slots), ORDER)
        self.battles = np.zeros(battles, BATTLE)
        self.clear(np.arange(battles), np.zeros(battles, int))

    def clear(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        """Empties these battles and reseeds them, so that nothing carries over."""
        self.units["health"][matches] = 0
        self.queues["type"][matches] = UnitCommandType.NONE
        self.battles["used"][matches] = 0
        # Scramble the seeds, or small ones would all give similar first draws.
        self.battles["rng_state"][matches] = 1 + seeds.astype(np.int64) * 2654435761 % (RNG_MODULUS - 1)

    def deploy(self, matches: np.ndarray, seeds: np.ndarray, scenario: Scenario) -> None:
        self.clear(matches, seeds)
        armies = np.tile(NEW_UNITS[scenario.kinds], (len(matches), 1))
        positions, present = np.zeros((*armies.shape, 2)), np.zeros(armies.shape, bool)
        for row, (seats, places) in enumerate(map(scenario.start, seeds.tolist())):
            positions[row, seats], present[row, seats] = places, True
        armies["player"], armies["x"], armies["y"] = scenario.teams, positions[..., 0], positions[..., 1]
        armies["health"] *= present
        self.units[matches, : armies.shape[1]] = armies
        self.battles["used"][matches] = armies.shape[1]

    def play(self, matches: np.ndarray, orders: np.ndarray, frames: int) -> None:
        engine.play(self.units, self.queues, self.battles, np.ascontiguousarray(matches, np.int64), orders, frames)

    def snapshot(self, matches: np.ndarray, slots: int) -> np.ndarray:
        snapshot = np.zeros((len(matches), slots), UNIT_STATE)
        engine.report(self.units, np.ascontiguousarray(matches, np.int64), snapshot)
        return snapshot


class DirectBattles(PhasedGame):
    def __init__(self, scenario: Scenario, slots: int, frames_per_step: int) -> None:
        super().__init__(slots)
        self._scenario, self._frames = scenario, frames_per_step
        self._world = World(slots, len(scenario.kinds))

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        if len(matches):
            self._world.deploy(matches, seeds, self._scenario)
            # Play one update, as a server does before a client first sees the units that it has spawned.
            self.send(matches, np.zeros((len(matches), 0), ORDER))

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None:
        self._world.play(matches, orders, self._frames)
        self.phases.send(matches)

    def poll(self, timeout: float) -> PollResult:
        matches = self.phases.take_due()
        return PollResult(
            matches, self._world.snapshot(matches, len(self._scenario.kinds)), np.zeros(len(matches), bool)
        )
