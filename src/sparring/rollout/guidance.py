"""Lets the game's `scripted` bot take over a learning seat for a few actions, now and then. Shapes: L lanes."""

import numpy as np

from sparring.core.game import Request

REQUESTED_RATE = 0.3


class Guidance:
    def __init__(self, lane_count: int, actions: int, rng: np.random.Generator) -> None:
        self.rate = 0.0  # the chance, at each decision that is the seat's own, that the bot takes over
        self._requested_rate: float | None = None  # it overrides the config's
        self._actions = actions
        self._rng = rng
        self._remaining = np.zeros(lane_count, int)

    def handle(self, request: Request) -> None:
        rates = {Request.GUIDANCE_ON: REQUESTED_RATE, Request.GUIDANCE_OFF: 0.0}
        self._requested_rate = rates.get(request, self._requested_rate)

    def begin(self, lanes: np.ndarray) -> None:
        self._remaining[lanes] = 0

    def guided(self, lanes: np.ndarray) -> np.ndarray:
        """Which of these lanes, all about to act, the bot plays this time."""
        remaining, rate = self._remaining[lanes], self.rate if self._requested_rate is None else self._requested_rate
        if rate:
            remaining[(remaining == 0) & (self._rng.random(len(lanes)) < rate)] = self._actions
        self._remaining[lanes] = np.maximum(remaining - 1, 0)
        return remaining > 0
