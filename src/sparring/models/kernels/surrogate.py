"""What `PPOLearner.step_losses` computes after the network, in one pass, compiled by Numba.

Shapes: N steps, K next observations.
"""

import numpy as np

from sparring.compiling import compiler

_compiled = compiler(__file__, nogil=True, error_model="numpy")


@_compiled("f4[:, ::1](f4[::1], f4[::1], f4[::1], f4[::1], f4[::1], i8[::1], i8, UniTuple(f8, 8))")
def step_losses(
    log_ratios: np.ndarray,  # [N]
    values: np.ndarray,  # [N + K]
    rewards: np.ndarray,  # [N]
    next_discounts: np.ndarray,  # [K]
    demonstrated: np.ndarray,  # [N]
    places: np.ndarray,  # [N + K] as in `SegmentLayout`
    segments: int,
    numbers: tuple[float, ...],
) -> np.ndarray:
    """[6, N] policy and value losses, advantages, targets, and the slopes of those losses in log-ratio and value."""
    gamma, gae_lambda, clip, dual_clip, largest_value, mean, deviation, value_scale = numbers
    steps, ends, out = len(rewards), np.zeros(segments), np.empty((6, len(rewards)), np.float32)
    for row in range(len(next_discounts)):
        value = values[steps + row]
        value = largest_value if value > largest_value else -largest_value if value < -largest_value else value
        ends[places[steps + row] % segments] = value * next_discounts[row]
    following = carried = 0.0
    for row in range(steps - 1, -1, -1):
        if row == steps - 1 or places[row + 1] != places[row] + segments:
            following, carried = ends[places[row] % segments], 0.0
        ratio = np.exp(np.float64(log_ratios[row]))
        advantage = rewards[row] + gamma * following - values[row] + gamma * gae_lambda * carried
        following, carried = values[row], np.minimum(ratio * (1 - demonstrated[row]), 1.0) * advantage
        scaled, error = (advantage - mean) / deviation, -carried / value_scale
        free, clipped = np.minimum(ratio, dual_clip) * scaled, min(max(ratio, 1 - clip), 1 + clip) * scaled
        out[0, row], out[1, row] = -np.minimum(free, clipped), 0.5 * error * error
        out[2, row], out[3, row] = advantage, values[row] + carried
        out[4, row], out[5, row] = -free if free <= clipped and ratio <= dual_clip else 0, error / value_scale
    return out
