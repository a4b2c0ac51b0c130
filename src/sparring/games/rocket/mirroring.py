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


def mirrored(scene: Scene, matches: np.ndarray) -> Scene:  # [M] bool
    """A copy in which those `matches` are mirrored."""
    sides = matches.astype(np.intp)
    return Scene(
        scene.ball * _SIGNS.ball.take(sides, axis=0),
        scene.cars * _SIGNS.cars.take(sides, axis=0),
        np.where(matches[:, None], scene.pads.take(_OPPOSITE_PADS, axis=1), scene.pads),
        scene.controls * _SIGNS.controls.take(sides, axis=0),
    )


def mirrored_view(scene: Scene) -> Scene:
    return mirrored(scene, is_mirrored(scene))


def _signs() -> Scene:
    """What each number is multiplied by in a match that stays as it is, and in one that is mirrored."""
    signs = Scene(*map(np.ones_like, vars(Scene.zeros(2, 1)).values()))
    reflect(signs, np.stack([np.abs(_ACROSS), _ACROSS]))
    signs.controls[1] = CONTROL_SIGNS
    return signs


_SIGNS = _signs()
