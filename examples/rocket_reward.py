"""A reward term of your own: it pays for carrying the ball on the roof.

sparring train rocket --set game.terms.dribble=examples.rocket_reward:dribble --set rewards.dribble=0.05
"""

import numpy as np


def dribble(step):  # -> [matches, cars]
    scene = step.after
    offset = scene.ball_position[:, None] - scene.position  # [matches, cars, 3]
    overhead = (np.linalg.norm(offset[..., :2], axis=-1) < 100) & (offset[..., 2] > 100) & (offset[..., 2] < 200)
    return overhead * scene.on_ground * ~scene.demolished
