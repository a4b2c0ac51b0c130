"""A unit's choices: stop, move one of eight ways, or attack the enemy in a slot. Shapes: M battles, S seats."""

import numpy as np

from sparring.games.starcraft.commands import UnitCommandType
from sparring.games.starcraft.moment import NOBODY, ORDER
from sparring.games.starcraft.protocol.frames import WALKTILE
from sparring.games.starcraft.scenario import MAP_PIXELS, Scenario

STOP, FIRST_MOVE, FIRST_ATTACK = 0, 1, 9
STRIDE = 96  # pixels to the goal of a move
FIELD = 640  # no move leads further than this from the centre, along either axis
_ANGLES = np.arange(FIRST_ATTACK - FIRST_MOVE) * np.pi / 4
# [8, 2] as the unit's team sees the field: right, down and right, down, and so on.
MOVES = np.rint(STRIDE * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)).astype(np.float32)


def field_limits(scenario: Scenario) -> np.ndarray:  # [2]
    """How far from the centre a move may lead. The field grows to take in spawns that are far apart."""
    return np.maximum(FIELD, np.abs(scenario.formation - scenario.centre).max(0) + 2 * STRIDE)


def to_orders(scenario: Scenario, moment: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """All are [M, S]."""
    attacks, moves = actions >= FIRST_ATTACK, (actions >= FIRST_MOVE) & (actions < FIRST_ATTACK)
    orders = np.zeros(moment.shape, ORDER)
    orders["type"] = np.where(attacks, UnitCommandType.ATTACK_UNIT, UnitCommandType.STOP)
    orders["type"][moves] = UnitCommandType.MOVE
    orders["target"] = np.where(attacks, _first_enemies(scenario) + actions - FIRST_ATTACK, NOBODY)
    strides = MOVES[np.where(moves, actions - FIRST_MOVE, 0)] * (1 - 2 * scenario.teams)[:, None]
    for number, axis in enumerate("xy"):
        goal = np.rint((moment[axis] + strides[..., number]) / WALKTILE)
        orders[axis] = np.clip(goal, 0, MAP_PIXELS // WALKTILE - 1)
    return orders


def nearest_actions(scenario: Scenario, moment: np.ndarray, attacks: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """[M, S] the legal actions most like a bot's orders. A unit that cannot see its target walks towards it."""
    is_attack = attacks["type"] == UnitCommandType.ATTACK_UNIT
    wanted = np.where(is_attack, FIRST_ATTACK + attacks["target"] - _first_enemies(scenario), STOP)
    way = np.stack([np.take_along_axis(moment[axis], attacks["target"], 1) - moment[axis] for axis in "xy"], axis=2)
    progress = (way * (1 - 2 * scenario.teams)[:, None]) @ MOVES.T
    best_move = FIRST_MOVE + np.where(masks[..., FIRST_MOVE:FIRST_ATTACK], progress, -np.inf).argmax(2)
    return np.where(np.take_along_axis(masks, wanted[..., None], 2)[..., 0], wanted, best_move).astype(np.int32)


def _first_enemies(scenario: Scenario) -> np.ndarray:  # [S] seats
    return np.where(scenario.teams == 0, len(scenario.armies[0]), 0)
