"""Figures about each match, reported when it ends."""

import numpy as np

from sparring.core.game import Arrays
from sparring.games.rocket.state import UNITS_PER_KPH, Ball, Events, Scene

STATS = ("seconds", "goal", "goal_speed_kph", "touches", "demos")


class Tally:
    """Running counts for the slots of one mode."""

    def __init__(self, slots: int, cars: int) -> None:
        self._touches = np.zeros((slots, cars), np.float32)
        self._demos = np.zeros((slots, cars), np.float32)

    def start(self, slots: np.ndarray) -> None:
        self._touches[slots] = self._demos[slots] = 0

    def add(self, slots: np.ndarray, events: Events) -> None:
        self._touches[slots] += events.touches > 0  # the engine reports one hit several times
        self._demos[slots] += events.demos

    def report(self, slots: np.ndarray, last: Scene, seconds: np.ndarray) -> Arrays:  # STATS: [M]
        scored = last.goal != 0
        ball_kph = np.linalg.norm(last.ball[:, Ball.VELOCITY], axis=1) / UNITS_PER_KPH
        return {
            "seconds": seconds,
            "goal": scored,
            "goal_speed_kph": np.where(scored, ball_kph, np.nan),
            "touches": self._touches[slots].mean(axis=1),
            "demos": self._demos[slots].mean(axis=1),
        }
