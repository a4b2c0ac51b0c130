"""An observation of your own: the ball and the other cars as offsets, with orange's field turned half round.

sparring train rocket --set game.observation=examples.rocket_observation:offsets
"""

import numpy as np


def offsets(scene, padding):
    """`me` is [matches, cars, 24]. `others` is [matches, cars, 2 * padding, 4]: a set; a row of zeros is empty."""
    matches, cars = scene.boost.shape
    turn = np.stack([scene.attack, scene.attack, np.ones(cars)], axis=-1)  # [cars, 3]
    to_ball = scene.ball_position[:, None] - scene.position
    closing = scene.ball_velocity[:, None] - scene.velocity
    vectors = [scene.position / 2300, scene.velocity / 2300, scene.forward, to_ball / 2300, closing / 2300]
    me = np.concatenate([*(vector * turn for vector in vectors), scene.boost[..., None] / 100, scene.controls], axis=-1)

    others = np.zeros((matches, cars, 2 * padding, 4))
    others[:, :, :cars, :3] = (scene.position[:, None] - scene.position[:, :, None]) * turn[:, None] / 2300
    others[:, :, :cars, 3] = np.outer(scene.attack, scene.attack) - np.eye(cars)  # mates 1, opponents -1, itself empty
    return {"me": me, "others": others}
