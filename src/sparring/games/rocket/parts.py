"""Joins the parts in which a match with guests plays one step of the game. Shapes: M matches, C cars."""

import numpy as np

from sparring.games.rocket.state import Events, Scene


class StepParts:
    """Rewards and endings are worked out for whole steps, so they do not depend on the pace of the opponents."""

    def __init__(self, slots: int, cars: int, tick_skip: int) -> None:
        self._tick_skip = tick_skip
        self._before = Scene.zeros(slots, cars)
        self._counts = np.zeros((3, slots, cars), np.float32)  # touches, demos and demoed

    def begin(self, slots: np.ndarray, ticks: np.ndarray, scene: Scene) -> None:
        """A part is about to be played from `scene`, at `ticks` [M]."""
        rows = np.flatnonzero(ticks % self._tick_skip == 0)
        self._before[slots[rows]], self._counts[:, slots[rows]] = scene[rows], 0

    def end(self, slots: np.ndarray, ticks: np.ndarray, events: Events) -> tuple[np.ndarray, Scene, Events]:
        """The rows whose step is now whole, the scene that it began from, and all its events."""
        self._counts[:, slots] += events.touches, events.demos, events.demoed
        rows = np.flatnonzero(ticks % self._tick_skip == 0)
        touches, demos, demoed = self._counts[:, slots[rows]]
        return rows, self._before[slots[rows]], Events(touches, demos, demoed, events.since_touch_s[rows])
