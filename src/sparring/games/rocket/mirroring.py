"""Mirrors the field from side to side, so that a policy has half as many positions to learn. NumPy only.

Shapes: M matches.
"""

import numpy as np

from sparring.games.rocket.state import CONTROLS, PAD_PLACES, Ball, Car, Scene

CONTROL_SIGNS = np.where(np.isin(CONTROLS, ("steer", "yaw", "roll")), -1, 1).astype(np.float32)
_ACROSS = np.array([-1, 1, 1], np.float32)
_OPPOSITE_PADS = np.abs(PAD_PLACES[:, None] * _ACROSS - PAD_PLACES).sum(axis=2).argmin(axis=1)


def reflect(scene: Scene, signs: np.ndarray) -> None:  # [M, 3] for x, y and z
    """Reflects the ball and the cars in place."""
    spin_signs = signs * signs.prod(axis=1, keepdims=True)  # a mirror keeps spin about its axis, and reverses the rest
    scene.ball[:, : Ball.SPIN.stop] *= np.concatenate([signs, signs, spin_signs], axis=1)
    scene.cars[..., : Car.SPIN.stop] *= np.concatenate([*[signs] * 4, spin_signs], axis=1)[:, None]


def is_mirrored(scene: Scene) -> np.ndarray:  # [M] bool
    """Where the ball's x and y differ in sign. That is the same for orange, who sees the field turned half round."""
    return scene.ball[:, 0] * scene.ball[:, 1] < 0


def mirrored_view(scene: Scene) -> Scene:
    """A copy in which the matches of `is_mirrored` are mirrored."""
    seen, mirrored = scene[np.arange(len(scene.ball))], is_mirrored(scene)
    rows = np.flatnonzero(mirrored)
    reflect(seen, np.where(mirrored[:, None], _ACROSS, np.float32(1)))
    seen.controls[rows] *= CONTROL_SIGNS
    seen.pads[rows] = seen.pads[rows[:, None], _OPPOSITE_PADS]
    return seen
