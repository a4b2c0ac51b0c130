"""What matches on services and on the simulator have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from sparring.core.scene import Sketch, Stage
from sparring.games.common.phases import PhasedGame
from sparring.games.dota import drawing
from sparring.games.dota.referee import Referee
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import World


class Lanes(PhasedGame, ABC):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        super().__init__(slots)
        self._settings = settings
        self._referee = Referee(settings, slots)
        self.spec = self._referee.spec

    def read_weights(self, weights: np.ndarray) -> None:
        self._referee.weights[:] = weights

    def stage(self, match: int) -> Stage:
        return drawing.STAGE

    def scene(self, match: int) -> Sketch:
        return drawing.sketch_of(self._world_of(match))

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        own = self._world_of(match).pick(np.array([seat]))
        return drawing.name_choices(own, self._referee.layout, int(self._referee.turn[seat]), head, choices)

    @abstractmethod
    def _world_of(self, match: int) -> World:
        """Radiant's view and then Dire's, as of the match's last step."""
