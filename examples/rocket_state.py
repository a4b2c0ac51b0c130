"""A reward, an end condition and a statistic that remember earlier steps of their match.

sparring train rocket --set game.terms.reset_goal=examples.rocket_state:reset_goal --set rewards.reset_goal=10 \
    --set game.truncations.stalled=examples.rocket_state:stalled --set game.stats.airtime=examples.rocket_state:airtime
"""

import numpy as np


def reset_goal(step):  # -> [matches, cars]
    """Pays for a goal that follows a flip reset, unless an opponent has touched the ball since."""
    is_reset = step.touched & step.after.has_flip & ~step.before.has_flip & (step.after.position[..., 2] > 300)
    are_opponents = step.after.attack[:, None] != step.after.attack  # [cars, cars]
    step.state["has_reset"] = is_reset | (step.state["has_reset"] > 0) & ~(step.touched @ are_opponents)
    return step.state["has_reset"] * (step.after.goal[:, None] == step.after.attack)


def stalled(step):  # -> [matches]
    """The ball has been touched, and has since been slow for three seconds."""
    is_slow = (np.linalg.norm(step.after.ball_velocity, axis=1) < 200) & np.isfinite(step.since_touch_s).any(axis=1)
    step.state["slow_s"] = (step.state["slow_s"] + step.seconds) * is_slow[:, None]
    return step.state["slow_s"][:, 0] > 3


def airtime(step):  # -> [matches, cars], NaN where there is nothing to count
    """The seconds that a jump lasts, counted as the car lands."""
    in_air, so_far = step.after.on_ground == 0, step.state["seconds"].copy()
    step.state["seconds"] = (so_far + step.seconds) * in_air
    return np.where(~in_air & (so_far > 0), so_far, np.nan)
