"""Makes more scenes of the same kind: the field is symmetric, and the order within a team means nothing."""

import numpy as np

from sparring.games.rocket.dice import Dice
from sparring.games.rocket.state import Scene, team_size


def mirror(scene: Scene, dice: Dice) -> None:
    """Shuffle each team, mirror x, and mirror y with the teams swapped: each mirror in half of the matches."""
    matches, count, _ = scene.cars.shape
    flips = dice.uniform(0, 1, 2) < 0.5
    flips[:, 1] &= count > 1  # a lone car has no team to swap with
    signs = np.ones((matches, 3), np.float32)
    signs[:, :2][flips] = -1
    spin_signs = signs * signs.prod(axis=1, keepdims=True)  # a mirror keeps spin about its axis, and reverses the rest

    scene.ball[:] *= np.concatenate([signs, signs, spin_signs], axis=1)
    for vectors in (scene.position, scene.forward, scene.up, scene.velocity):
        vectors *= signs[:, None]
    scene.spin[:] *= spin_signs[:, None]
    goes_last = (np.arange(count) >= team_size(count)) != flips[:, 1:]
    scene.cars[:] = scene.cars[np.arange(matches)[:, None], (goes_last + dice.uniform(0, 1, count)).argsort(axis=1)]
