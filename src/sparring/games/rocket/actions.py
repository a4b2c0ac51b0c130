"""The built-in tables of actions. NumPy only."""

from functools import reduce
from itertools import product

import numpy as np

from sparring.games.rocket.state import CONTROLS

BUTTONS = CONTROLS[5:]

_AXIS = (-1, 0, 1)
_BUTTON = (0, 1)

_DRIVING = [
    (throttle, steer, 0, steer, 0, 0, boost, handbrake)
    for throttle, steer, boost, handbrake in product(_AXIS, _AXIS, _BUTTON, _BUTTON)
    if throttle == 1 or not boost
]
_FLYING = [
    (boost, yaw, pitch, yaw, roll, jump, boost, int(jump and (pitch != 0 or roll != 0)))
    for pitch, yaw, roll, jump, boost in product(_AXIS, _AXIS, _AXIS, _BUTTON, _BUTTON)
    if (pitch or roll or jump) and not (jump and yaw)
]
_LANDING = [(1, 0, pitch, 0, roll, 0, 0, 0) for pitch, roll in product(_AXIS, _AXIS) if pitch or roll]
_JUMP = (0, 0, 0, 0, 0, 1, 0, 0)
_COSTS = [4 if name == "jump" else 1 for name in CONTROLS]  # a flip is more like a jump than like any way to drive

LOOKUP_TABLE = np.array(_DRIVING + _FLYING, np.float32)  # [90, CONTROLS], RLGym's
# A fifth of RLGym's rows jump, so a new policy is hardly ever on its wheels. "ground" has just one.
TABLES = {"rlgym": LOOKUP_TABLE, "ground": np.array([*_DRIVING, *_LANDING, _JUMP], np.float32)}


def nearest_rows(table: np.ndarray, controls: np.ndarray) -> np.ndarray:  # [A, CONTROLS], [..., CONTROLS] give [...]
    """The row of `table` that does most nearly the same as each of `controls`."""
    gaps = (cost * np.abs(controls[..., None, column] - table[:, column]) for column, cost in enumerate(_COSTS))
    return reduce(np.add, gaps).argmin(axis=-1)


def action_for(**controls: int) -> int:
    """The row of the table that has exactly these controls, with the others at 0."""
    return LOOKUP_TABLE.tolist().index([controls.get(name, 0) for name in CONTROLS])
