"""Turns a policy's actions into unit orders, and holds the scripted bots. Shapes: M battles, S seats.

An action is to stop, to move in one of eight directions, or to attack the enemy in a slot. A bot sees the whole field,
and orders every unit at every step.
"""

from collections.abc import Callable

import numpy as np

from sparring.games.starcraft.battles import MAP_PIXELS, NOBODY, ORDER, Scenario
from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.protocol.frames import WALKTILE
from sparring.games.starcraft.units import CAN_HIT, KINDS

STOP, FIRST_MOVE, FIRST_ATTACK = 0, 1, 9
STRIDE = 96  # pixels to the goal of a move
FIELD = 640  # no move leads further than this from the centre, along either axis
_BEYOND_ANY_DISTANCE = 1e5
_KITE_COOLDOWN, _KITE_MARGIN = 8, 48  # frames until the next shot, and pixels beyond an enemy's reach
_MELEE_REACH = 32
_ANGLES = np.arange(FIRST_ATTACK - FIRST_MOVE) * np.pi / 4
# [8, 2] as the unit's team sees the field: right, down and right, down, and so on.
MOVES = np.rint(STRIDE * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)).astype(np.float32)


def field_limits(scenario: Scenario) -> np.ndarray:  # [2]
    """How far from the centre a move may lead. The field grows to take in spawns that are far apart."""
    return np.maximum(FIELD, np.abs(scenario.formation - scenario.centre).max(0) + 2 * STRIDE)


def legal_moves(x: np.ndarray, y: np.ndarray, limits: np.ndarray) -> np.ndarray:  # [...] from the centre give [..., 8]
    """Which moves stay in the field. A unit that is already outside may make any move but one further out."""
    across, down = (
        np.abs(place[..., None] + MOVES[:, axis]) <= np.maximum(np.abs(place[..., None]), limits[axis])
        for axis, place in enumerate((x, y))
    )
    return across & down


def to_orders(scenario: Scenario, snapshot: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The ORDER for each action. All arrays are [M, S]."""
    attacks, moves = actions >= FIRST_ATTACK, (actions >= FIRST_MOVE) & (actions < FIRST_ATTACK)
    orders = np.zeros(snapshot.shape, ORDER)
    orders["type"] = np.where(attacks, UnitCommandType.ATTACK_UNIT, UnitCommandType.STOP)
    orders["type"][moves] = UnitCommandType.MOVE
    orders["target"] = np.where(attacks, _first_enemies(scenario) + actions - FIRST_ATTACK, NOBODY)
    strides = MOVES[np.where(moves, actions - FIRST_MOVE, 0)] * (1 - 2 * scenario.teams)[:, None]
    for number, axis in enumerate("xy"):
        goal = np.rint((snapshot[axis] + strides[..., number]) / WALKTILE)
        orders[axis] = np.clip(goal, 0, MAP_PIXELS // WALKTILE - 1)
    return orders


def nearest_actions(scenario: Scenario, snapshot: np.ndarray, orders: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """[M, S] the legal actions most like a bot's orders. A unit that cannot see its target walks towards it."""
    is_attack, is_move = (orders["type"] == kind for kind in (UnitCommandType.ATTACK_UNIT, UnitCommandType.MOVE))
    wanted = np.where(is_attack, FIRST_ATTACK + orders["target"] - _first_enemies(scenario), STOP)
    goals = (np.where(is_move, orders[axis] * WALKTILE, _of(snapshot[axis], orders["target"])) for axis in "xy")
    way = np.stack([goal - snapshot[axis] for goal, axis in zip(goals, "xy", strict=True)], axis=2)
    progress = (way * (1 - 2 * scenario.teams)[:, None]) @ MOVES.T
    best_move = FIRST_MOVE + np.where(masks[..., FIRST_MOVE:FIRST_ATTACK], progress, -np.inf).argmax(2)
    is_legal = np.take_along_axis(masks, wanted[..., None], 2)[..., 0] & ~is_move
    return np.where(is_legal, wanted, best_move).astype(np.int32)


def _of(values: np.ndarray, seats: np.ndarray) -> np.ndarray:  # [M, S] thrice
    return np.take_along_axis(values, seats, axis=1)


def _first_enemies(scenario: Scenario) -> np.ndarray:  # [S] seats
    return np.where(scenario.teams == 0, len(scenario.armies[0]), 0)


def attack_closest(snapshot: np.ndarray) -> np.ndarray:
    return _attack_least(snapshot, _distances(snapshot))


def attack_weakest(snapshot: np.ndarray) -> np.ndarray:
    """Attacks the enemy with the least health and shield. Distance breaks ties."""
    strength = (snapshot["health"] + snapshot["shield"]).astype(np.float64)
    return _attack_least(snapshot, strength[:, None, :] * _BEYOND_ANY_DISTANCE + _distances(snapshot))


def kite(snapshot: np.ndarray) -> np.ndarray:
    """Attacks the closest enemy. A ranged unit that is reloading backs away from one that could soon hit it."""
    distances, kind = _distances(snapshot), snapshot["kind"]
    orders = _attack_least(snapshot, distances)
    gaps = distances - (KINDS["reach"] + KINDS["width"])[kind][:, None, :]  # from each unit to each other's reach
    gaps = np.where(_can_attack(snapshot).swapaxes(1, 2), gaps, np.inf)
    is_waiting = (snapshot["cooldown"] > _KITE_COOLDOWN) & (KINDS["reach"][kind] > _MELEE_REACH)
    flees, threat = is_waiting & (gaps.min(2) < _KITE_MARGIN), gaps.argmin(2)
    across, down = (snapshot[axis] - _of(snapshot[axis], threat) for axis in "xy")
    scale = STRIDE / np.maximum(np.hypot(across, down), 1)
    for axis, away in zip("xy", (across, down), strict=True):
        orders[axis] = np.rint((snapshot[axis] + away * scale) / WALKTILE).clip(0, MAP_PIXELS // WALKTILE - 1)
    orders["type"][flees] = UnitCommandType.MOVE
    return orders


# Each bot maps a snapshot [M, S] to orders [M, S] for both teams.
BOTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "scripted": attack_closest,
    "focus_fire": attack_weakest,
    "kite": kite,
}


def _distances(snapshot: np.ndarray) -> np.ndarray:  # [M, S, S]
    across, down = (snapshot[axis][:, :, None] - snapshot[axis][:, None, :] for axis in "xy")
    return np.sqrt(across * across + down * down)


def _can_attack(snapshot: np.ndarray) -> np.ndarray:  # [M, S attackers, S]
    alive, team, kind = snapshot["health"] > 0, snapshot["team"], snapshot["kind"]
    are_enemies = alive[:, :, None] & alive[:, None, :] & (team[:, :, None] != team[:, None, :])
    return are_enemies & CAN_HIT[kind[:, :, None], kind[:, None, :]]


def _attack_least(snapshot: np.ndarray, costs: np.ndarray) -> np.ndarray:
    allowed, orders = _can_attack(snapshot), np.zeros(snapshot.shape, ORDER)
    orders["target"] = np.where(allowed, costs, np.inf).argmin(2)
    orders["type"] = np.where(allowed.any(2), UnitCommandType.ATTACK_UNIT, UnitCommandType.NONE)
    return orders
