"""Many simulated battles. Shapes: M battles, U slots for units."""

import numpy as np

from sparring.compiling import DICE_SIDES
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.moment import NOBODY, ORDER, SEEN
from sparring.games.starcraft.scenario import Scenario
from sparring.games.starcraft.simulator import engine
from sparring.games.starcraft.simulator.records import BATTLE, FRESH, LAG_FRAMES, UNIT


class World:
    def __init__(self, battles: int, slots: int) -> None:
        self.units = np.zeros((battles, slots), UNIT)
        self.queues = np.zeros((battles, LAG_FRAMES + 1, slots), ORDER)
        self.battles = np.zeros(battles, BATTLE)
        self.clear(np.arange(battles), np.zeros(battles, int))

    def clear(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        """What follows depends on the seeds, and not on what went before."""
        self.units["health"][matches] = 0
        self.queues["type"][matches] = UnitCommandType.NONE
        self.battles["used"][matches] = 0
        # Spread out, or small seeds would all roll alike at first.
        self.battles["dice"][matches] = 1 + seeds.astype(np.int64) * 2654435761 % (DICE_SIDES - 1)

    def deploy(self, matches: np.ndarray, seeds: np.ndarray, scenario: Scenario) -> None:
        self.clear(matches, seeds)
        armies = np.tile(FRESH[scenario.kinds], (len(matches), 1))
        positions = np.array([scenario.start_positions(seed) for seed in seeds.tolist()])
        armies["player"], armies["x"], armies["y"] = scenario.teams, positions[..., 0], positions[..., 1]
        self.units[matches, : armies.shape[1]] = armies
        self.battles["used"][matches] = armies.shape[1]

    def play(self, matches: np.ndarray, orders: np.ndarray, frames: int) -> None:
        engine.play(self.units, self.queues, self.battles, np.ascontiguousarray(matches, np.int64), orders, frames)

    def moment(self, matches: np.ndarray, slots: int) -> np.ndarray:
        units = self.units[matches, :slots]
        alive = units["health"] > 0
        moment = np.zeros(units.shape, SEEN)
        moment["kind"], moment["team"] = units["kind"], units["player"]
        moment["target"] = np.where(alive, units["target"], NOBODY)
        for name in ("x", "y"):
            moment[name] = np.rint(units[name]) * alive
        for name in ("health", "shield"):
            moment[name] = np.ceil(units[name]) * alive
        for name in ("velocity_x", "velocity_y", "cooldown"):
            moment[name] = units[name] * alive
        return moment
