"""Which controller plays each lane. A lane is one seat of one slot: `slot * seats + seat`."""

from collections.abc import Iterator

import numpy as np

from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import NOBODY, Controller
from sparring.rollout.policy_map import PolicyMap


class LaneControllers:
    def __init__(self, policy_map: PolicyMap, slots: int, seats: int) -> None:
        self.learns = np.zeros(slots * seats, bool)
        self._controllers, self._seats = policy_map.controllers, seats
        self._numbers = np.full(slots * seats, NOBODY)

    def of(self, slots: np.ndarray) -> np.ndarray:  # [M] gives [M, S]
        return slots[:, None] * self._seats + np.arange(self._seats)

    def begin(self, lanes: np.ndarray, numbers: np.ndarray) -> None:
        """Seats the controllers that have these `numbers` in the policy map."""
        self._numbers[lanes], self.learns[lanes] = numbers, False
        for controller, _, indices in self.by_controller(lanes):
            controller.begin(lanes[indices])
            self.learns[lanes[indices]] = controller.buffer is not None

    def controller_of(self, lane: int) -> tuple[Controller, str]:
        """Also gives the name of its view. No bot of the game may be playing the lane."""
        return self._controllers[self._numbers[lane]]

    def by_controller(self, lanes: np.ndarray) -> Iterator[tuple[Controller, str, np.ndarray]]:
        """Each controller, the name of its view, and its indices into `lanes`."""
        if len(lanes):
            numbers = self._numbers[lanes]
            for number in np.flatnonzero(np.bincount(numbers + 1)[1:]).tolist():
                yield *self._controllers[number], np.flatnonzero(numbers == number)

    def by_buffer(self, lanes: np.ndarray) -> Iterator[tuple[RolloutBuffer, str, np.ndarray]]:
        """The same, for the controllers that learn."""
        for controller, view, indices in self.by_controller(lanes):
            if controller.buffer is not None:
                yield controller.buffer, view, indices
