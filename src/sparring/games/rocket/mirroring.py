"""Mirrors the field from side to side, so that a policy has half as many positions to learn. NumPy only.

Shapes: M matches.
"""

import numpy as np

from sparring.games.rocket.state import CONTROLS, PAD_PLACES, Ball, Car, Scene

CONTROL_SIGNS = np.where(np.isin(CONTROLS, ("steer", "yaw", "roll")), -1, 1).astype(np.float32)
_VECTOR, _SPIN = (-1, 1, 1), (1, -1, -1)  # a mirror keeps spin about its axis, and reverses the rest
_BALL_SIGNS, _CAR_SIGNS = np.ones(Ball.COLUMNS, np.float32), np.ones(Car.COLUMNS, np.float32)
_BALL_SIGNS[: Ball.SPIN.stop] = _VECTOR * 2 + _SPIN
_CAR_SIGNS[: Car.SPIN.stop] = _VECTOR * 4 + _SPIN
_OPPOSITE_PADS = np.abs(PAD_PLACES[:, None] * _VECTOR - PAD_PLACES).sum(axis=2).argmin(axis=1)


def is_mirrored(scene: Scene) -> np.ndarray:  # [M] bool
    """Where the ball's x and y differ in sign. That is the same for orange, who sees the field turned half round."""
    return scene.ball[:, 0] * scene.ball[:, 1] < 0


def mirrored_view(scene: Scene) -> Scene:
    """A copy in which the matches of `is_mirrored` are mirrored."""
    seen, rows = scene[np.arange(len(scene.ball))], np.flatnonzero(is_mirrored(scene))
    seen.ball[rows] *= _BALL_SIGNS
    seen.cars[rows] *= _CAR_SIGNS
    seen.controls[rows] *= CONTROL_SIGNS
    seen.pads[rows] = seen.pads[rows[:, None], _OPPOSITE_PADS]
    return seen
