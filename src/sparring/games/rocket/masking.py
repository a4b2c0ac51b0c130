"""Masks each action that would do just what another does, such as boosting with an empty tank. NumPy only.

Shapes: M matches, C cars, A actions.
"""

from itertools import product

import numpy as np

from sparring.games.rocket.state import CONTROLS, Car, Scene

_THROTTLE, _JUMP, _BOOST = map(CONTROLS.index, ("throttle", "jump", "boost"))
_ON_ROOF_Z = 60  # a car in the air that is this low may lie on its roof, where a jump rights it


class ActionMasks:
    def __init__(self, table: np.ndarray) -> None:  # [A, CONTROLS]
        self._kept_rows = np.array([_kept_rows(table, *flags) for flags in product((False, True), repeat=3)])  # [8, A]
        self._masks = self._kept_rows == np.arange(len(table))

    def masks(self, scene: Scene) -> np.ndarray:  # [M, C, A] bool
        return self._masks.take(_situations(scene), axis=0)

    def allowed(self, rows: np.ndarray, scene: Scene) -> np.ndarray:  # [M, C], or [..., M, C]
        """For each car's row of the table, the one that does the same and is not masked."""
        return self._kept_rows[_situations(scene), rows]


def _situations(scene: Scene) -> np.ndarray:  # [M, C]
    can_jump = scene.has_flip | (scene.cars[..., Car.IS_JUMPING] > 0) | (scene.position[..., 2] < _ON_ROOF_Z)
    return 4 * (scene.on_ground > 0) + 2 * can_jump + (scene.boost > 0)


def _kept_rows(table: np.ndarray, on_ground: bool, can_jump: bool, has_boost: bool) -> np.ndarray:  # [A]
    """Of rows with the same effect, it keeps the one with the least idle input, and then the most throttle."""
    jumps = table[:, _JUMP, None] > 0
    if on_ground:
        matters = np.isin(CONTROLS, ("jump", "boost")) | (
            np.isin(CONTROLS, ("throttle", "steer", "handbrake")) & ~jumps
        )
    else:
        matters = np.isin(CONTROLS, ("pitch", "yaw", "roll", "boost", *["jump"] * can_jump))
    effects = table * matters
    effects[:, _BOOST] *= has_boost
    idle = np.abs(np.delete(table - effects, _THROTTLE, axis=1)).sum(axis=1)
    order = np.lexsort((-table[:, _THROTTLE], idle))
    _, firsts, groups = np.unique(effects[order] + 0, axis=0, return_index=True, return_inverse=True)  # -0 + 0 is 0
    return order[firsts[groups.ravel()]][order.argsort()]
