"""Varies a kickoff, so that players who take no random action do not repeat a few games."""

import numpy as np

from sparring.games.rocket.dice import Dice, Stream
from sparring.games.rocket.starts.basic import park
from sparring.games.rocket.state import Scene, team_size

_SHIFT = np.array([800.0, 300.0])  # in x and y; the last spot stays 200 clear of the back wall
_TURN = np.pi / 4


def varied(kickoff: Scene, seeds: np.ndarray) -> Scene:
    """A team moves as one, so its cars stay apart, and each car turns. Orange is blue turned half round."""
    dice, cars = Dice(seeds, Stream.OPENING), kickoff.cars.shape[1]
    shift = dice.uniform(-_SHIFT, _SHIFT, 1, 2) * kickoff.attack[:, None]
    turn = np.tile(dice.uniform(-_TURN, _TURN, team_size(cars)), 2)[:, :cars]
    yaw = np.arctan2(kickoff.forward[..., 1], kickoff.forward[..., 0])
    park(kickoff, kickoff.position[..., :2] + shift, yaw + turn, speed=np.zeros(1))
    return kickoff
