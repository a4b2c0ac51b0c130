"""The simulator's state. Lengths are in pixels and times in frames."""

import numpy as np

from sparring.games.starcraft.moment import NOBODY
from sparring.games.starcraft.protocol.frames import OrderType
from sparring.games.starcraft.units import KIND_FIELDS, KINDS

LAG_FRAMES = 2  # from a command to its effect
_LONG_AGO = -(2**30)
_FIRST_COOLDOWN = 4  # a unit does not fire in the frame that it appears in

# `goal` is where its order leads, `home` the other end of a patrol, and `aim` where it heads in this frame.
_POINTS = ("", "velocity_", "goal_", "home_", "aim_")
_REAL = (*(point + axis for point in _POINTS for axis in "xy"), "health", "shield")
_WHOLE = (
    "kind",
    "player",
    "cooldown",
    "rooted",  # attack frames left
    "order",
    "order_frame",
    "target",  # a slot
    "fires",  # in this frame
    "walks",
    "turn",  # 1 or -1: the way that it goes round what blocks it
    "detour",  # frames for which it keeps to that way
    "command_frame",
    "hurt_frame",
)
# A slot with no health is free. Each unit carries the figures of its kind.
UNIT = np.dtype(
    [(name, np.float64) for name in _REAL] + [(name, np.int32) for name in _WHOLE] + KIND_FIELDS, align=True
)
# `used` is the number of slots that may hold a unit.
BATTLE = np.dtype([("dice", np.int64), ("frame", np.int32), ("used", np.int32)], align=True)


def _fresh_units() -> np.ndarray:
    units = np.zeros(len(KINDS), UNIT)
    for name, _ in KIND_FIELDS:
        units[name] = KINDS[name]
    units["kind"], units["health"], units["shield"] = np.arange(len(KINDS)), KINDS["max_health"], KINDS["max_shield"]
    units["order"], units["target"], units["cooldown"] = OrderType.PLAYER_GUARD, NOBODY, _FIRST_COOLDOWN
    units["command_frame"] = units["hurt_frame"] = _LONG_AGO
    return units


FRESH = _fresh_units()  # by kind
