"""RLGym's table of 90 actions. NumPy only."""

from itertools import product

import numpy as np

from sparring.games.rocket.state import CONTROLS

BUTTONS = CONTROLS[5:]

_AXIS = (-1, 0, 1)
_BUTTON = (0, 1)


def _lookup_table() -> np.ndarray:
    ground = [
        (throttle, steer, 0, steer, 0, 0, boost, handbrake)
        for throttle, steer, boost, handbrake in product(_AXIS, _AXIS, _BUTTON, _BUTTON)
        if throttle == 1 or not boost
    ]
    air = [
        (boost, yaw, pitch, yaw, roll, jump, boost, int(jump and (pitch != 0 or roll != 0)))
        for pitch, yaw, roll, jump, boost in product(_AXIS, _AXIS, _AXIS, _BUTTON, _BUTTON)
        if (pitch or roll or jump) and not (jump and yaw)
    ]
    return np.array(ground + air, np.float32)


LOOKUP_TABLE = _lookup_table()  # [90, CONTROLS]


def action_for(**controls: int) -> int:
    """The row of the table that has exactly these controls, with the others at 0."""
    return LOOKUP_TABLE.tolist().index([controls.get(name, 0) for name in CONTROLS])
