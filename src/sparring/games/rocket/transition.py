"""One step of M matches of C cars, as a reward term receives it."""

from functools import cached_property

import numpy as np

from sparring.games.rocket.state import NET_Y, NET_Z, Events, Scene, dot, team_size

NETS = np.array([[0, NET_Y, NET_Z], [0, -NET_Y, NET_Z]], np.float32)  # the one that blue attacks, then orange's


class Transition:
    """Users' own terms may read what `__init__` sets. The geometry below is worked out when a term first needs it."""

    def __init__(self, before: Scene, after: Scene, events: Events, seconds: float) -> None:
        self.before, self.after, self.seconds = before, after, seconds
        self.touched = events.touches > 0  # [M, C]
        self.demos, self.demoed, self.since_touch_s = events.demos, events.demoed, events.since_touch_s

    @cached_property
    def alive(self) -> np.ndarray:  # [M, C]
        """A demolished car keeps its last position and velocity, which must not go on earning."""
        return ~self.after.demolished

    @cached_property
    def to_ball(self) -> np.ndarray:  # [M, C, 3] unit; 0 while demolished
        offset = self.after.ball_position[:, None] - self.after.position
        return offset * (self.alive / length(offset))[..., None]

    @cached_property
    def to_net(self) -> np.ndarray:  # [M, C, 3] unit, from the ball to the net that each car attacks
        offset = NETS - self.after.ball_position[:, None]
        cars = self.touched.shape[1]
        return (offset / length(offset)[..., None]).repeat(team_size(cars), axis=1)[:, :cars]

    @cached_property
    def scored(self) -> np.ndarray:  # [M, C] 1 if the car's team has scored, -1 if the other has
        return self.after.goal[:, None] * self.after.attack


def length(vectors: np.ndarray) -> np.ndarray:
    """Never quite 0, so that it can divide."""
    return np.sqrt(dot(vectors, vectors) + 1e-12)
