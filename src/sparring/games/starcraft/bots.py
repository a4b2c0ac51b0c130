"""Scripted players. They see the whole field, and give every unit a protected attack at every step.

Shapes: M battles, S units.
"""

from collections.abc import Callable

import numpy as np

from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.moment import ORDER
from sparring.games.starcraft.units import CAN_HIT

_BEYOND_ANY_DISTANCE = 1e5


def attack_closest(moment: np.ndarray) -> np.ndarray:
    return _attack_least(moment, _distances(moment))


def attack_weakest(moment: np.ndarray) -> np.ndarray:
    """The enemy with the least health and shield, and of those the closest."""
    strength = (moment["health"] + moment["shield"]).astype(np.float64)
    return _attack_least(moment, strength[:, None, :] * _BEYOND_ANY_DISTANCE + _distances(moment))


# Each gives orders [M, S] to both sides of a moment [M, S].
BOTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"scripted": attack_closest, "focus_fire": attack_weakest}


def _distances(moment: np.ndarray) -> np.ndarray:  # [M, S, S]
    across, down = (moment[axis][:, :, None] - moment[axis][:, None, :] for axis in "xy")
    return np.sqrt(across * across + down * down)


def _attack_least(moment: np.ndarray, costs: np.ndarray) -> np.ndarray:
    alive, team, kind = moment["health"] > 0, moment["team"], moment["kind"]
    allowed = alive[:, None, :] & (team[:, :, None] != team[:, None, :]) & CAN_HIT[kind[:, :, None], kind[:, None, :]]
    orders = np.zeros(moment.shape, ORDER)
    orders["target"] = np.where(allowed, costs, np.inf).argmin(2)
    orders["type"] = np.where(alive & allowed.any(2), UnitCommandType.ATTACK_UNIT, UnitCommandType.NONE)
    return orders
