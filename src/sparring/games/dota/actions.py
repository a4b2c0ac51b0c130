"""The action heads, their masks, and the conversion between actions and orders. Shapes: N views, R rows."""

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Head
from sparring.games.dota.observation import Rows
from sparring.games.dota.world import IDLE, NO_SKILL, RAZES, SKILL_NEEDS, SKILLS, Group, Kind, World, no_orders

MOVES = 9  # on each axis
MOVE_SPACING = 68.75
NO_TARGET = -1
_SKILL_PRIORITY = np.array([0, 3, 1, 2])  # razes, Requiem, Necromastery, Presence


def heads(rows: int) -> dict[str, Head]:
    move = Categorical(MOVES, masked=False, when=("kind", (int(Kind.MOVE),)))
    return {
        "kind": Categorical(len(Kind)),
        "x": move,
        "y": move,
        "target": Categorical(rows, when=("kind", (int(Kind.ATTACK),)), points_at="units"),
        "ability": Categorical(RAZES, when=("kind", (int(Kind.CAST),))),
    }


def targets_of(rows: Rows) -> np.ndarray:
    """[N, R] the handle of each row that may be attacked, else NO_TARGET. Range does not matter."""
    units, group = rows.units, rows.units["group"]
    enemy = (group == Group.ENEMY_HEROES) | (group == Group.ENEMY_CREEPS)
    deniable = (group == Group.ALLIED_CREEPS) & (2 * units["health"] <= units["health_max"])
    busy_tower = (group == Group.ENEMY_TOWER) & (units["activity"] != IDLE)  # bots may not attack an idle tower
    allowed = rows.filled & ~units["protected"] & (enemy | deniable | busy_tower)
    return np.where(allowed, units["handle"].astype(np.int64), NO_TARGET)  # NumPy 2 would keep it unsigned


def masks_of(world: World, targets: np.ndarray) -> Arrays:
    alive = world.own["alive"]
    target, ability = (targets != NO_TARGET) & alive[:, None], (world.own["ready"] > 0) & alive[:, None]
    kind = np.stack([np.ones_like(alive), alive, target.any(1), ability.any(1)], axis=1)
    return {"kind": kind, "target": target, "ability": ability}


def skills_to_train(world: World) -> np.ndarray:
    """[N] the skill that gets an unspent point. It depends only on the state, so a lost order is sent again."""
    needs = SKILL_NEEDS[np.arange(len(SKILLS)), world.own["skills"]]
    allowed = (needs <= world.hero["level"][:, None])[:, _SKILL_PRIORITY] & (world.own["points"] > 0)[:, None]
    return np.where(allowed.any(1), _SKILL_PRIORITY[allowed.argmax(1)], NO_SKILL)


def orders_of(chosen: Arrays, positions: np.ndarray, targets: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """[N] ORDER. `positions` [N, 2] holds each hero's position. `signs` [N] is -1 for a rotated view, else 1."""
    orders = no_orders(len(positions))
    orders["kind"], orders["slot"], orders["once"] = chosen["kind"], chosen["ability"], True
    orders["x"] = positions[:, 0] + signs * MOVE_SPACING * (chosen["x"] - MOVES // 2)
    orders["y"] = positions[:, 1] + signs * MOVE_SPACING * (chosen["y"] - MOVES // 2)
    orders["target"] = np.maximum(targets[np.arange(len(positions)), chosen["target"]], 0)
    return orders


def choices_of(orders: np.ndarray, positions: np.ndarray, targets: np.ndarray, signs: np.ndarray) -> Arrays:
    """The inverse of `orders_of`. A long move keeps its direction; an attack on a unit with no row is dropped."""
    offsets = (np.stack([orders["x"], orders["y"]], axis=1) - positions) * signs[:, None] / MOVE_SPACING
    offsets /= np.maximum(np.abs(offsets).max(1, keepdims=True) / (MOVES // 2), 1)
    x, y = offsets.round().T + MOVES // 2
    wanted = targets == orders["target"][:, None]
    kind = np.where((orders["kind"] == Kind.ATTACK) & ~wanted.any(1), Kind.NONE, orders["kind"])
    return {"kind": kind, "x": x, "y": y, "target": wanted.argmax(1), "ability": orders["slot"]}
