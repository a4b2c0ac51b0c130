"""A hero's choices, which of them are legal, and the orders that they stand for. Shapes: as in `sight`, A choices.

The choices are 8 directions; the basic attack and then each of three skills on each of T targets; hold; retreat.
A skill on target 0 is cast on the hero itself.
"""

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.facts import SLOTS
from sparring.games.moba.moment import ATTACK, CAST, MOVE, ORDER, Layout
from sparring.games.moba.referee import in_lane
from sparring.games.moba.sight import Sight

MOVES = 8
_ANGLES = np.arange(MOVES) * (2 * np.pi / MOVES)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6).astype(np.float32)  # [x or z, direction]
SHELTER = (-facts.OUTER_TOWER[0] - 3000, -facts.OUTER_TOWER[1])  # behind one's own tower
RECALL_BELOW = 0.6  # of its health
_STRIDE_S = 0.6  # a little over a frame, so that a hero does not halt between orders


def choices(layout: Layout) -> int:
    return MOVES + SLOTS * layout.targets + 2


def hold(layout: Layout) -> int:
    return choices(layout) - 2


def retreat(layout: Layout) -> int:
    return choices(layout) - 1


def use(layout: Layout, slot: np.ndarray | int, target: np.ndarray | int) -> np.ndarray:
    return np.asarray(MOVES + slot * layout.targets + target)


def nearest_direction(dx: np.ndarray, dz: np.ndarray) -> np.ndarray:
    return np.rint(np.arctan2(dz, dx) * (MOVES / (2 * np.pi))).astype(int) % MOVES


def describe(layout: Layout, choice: int) -> str:
    if choice < MOVES:
        return f"move {choice * 360 // MOVES}"
    if choice >= hold(layout):
        return "hold" if choice == hold(layout) else "retreat"
    slot, target = divmod(choice - MOVES, layout.targets)
    names = ["self" if slot else "tower", *(f"rival{n + 1}" for n in range(layout.team_size))]
    names += [f"minion{n + 1}" for n in range(layout.minion_targets)]
    return f"skill{slot} {names[target]}" if slot else f"attack {names[target]}"


def legal(sight: Sight) -> np.ndarray:
    """[M, H, A]"""
    layout, heroes = sight.layout, sight.moment.heroes
    stride = (heroes["speed"] * _STRIDE_S).astype(np.float32)[:, :, None]
    x, z = sight.x[:, :, None] + stride * DIRECTIONS[0], sight.z[:, :, None] + stride * DIRECTIONS[1]
    inside = in_lane(x, z) if layout.is_lane else x * x + z * z <= sight.verdict.radius[:, None, None] ** 2
    reach = facts.CAST_RANGE[sight.kinds]  # [M, H, slot]
    uses = sight.present[:, :, None] & (sight.target_distance[:, :, None] < reach[:, :, :, None])
    uses[:, :, :, 0] = (reach == 0) | (sight.kinds == facts.UNKNOWN_HERO)[:, :, None]
    uses &= sight.ready[:, :, :, None]
    uses[:, :, facts.BASIC] = sight.present  # the hero walks up to its target, and waits for its next swing
    mask = np.ones((*sight.x.shape, choices(layout)), bool)
    mask[:, :, :MOVES] = inside & (heroes["locked"] == 0)[:, :, None]
    mask[:, :, MOVES:-2] = uses.reshape(*sight.x.shape, SLOTS * layout.targets)
    return mask


def target_of(sight: Sight, chosen: np.ndarray) -> np.ndarray:
    """[M, H] UNIT. It is the hero itself where the choice has no other target."""
    layout = sight.layout
    slot, target = np.divmod(chosen - MOVES, layout.targets)
    has_target = (slot >= 0) & (slot < SLOTS) & ((slot == facts.BASIC) | (target > 0))
    rows = np.where(has_target, np.take_along_axis(sight.targets, target[:, :, None], 2)[:, :, 0], layout.seats)
    return sight.moment.units.take(rows + layout.rows * np.arange(len(rows))[:, None])


def to_orders(sight: Sight, chosen: np.ndarray) -> np.ndarray:
    """[M, H] ORDER. To hold is to move to where one stands, because the game's own HOLD goes on attacking."""
    layout, orders = sight.layout, np.zeros(chosen.shape, ORDER)
    slot, target = (chosen - MOVES) // layout.targets, target_of(sight, chosen)
    uses, retreats = (slot >= 0) & (slot < SLOTS), chosen == retreat(layout)
    recalls = retreats & layout.is_lane & ~sight.present.any(2) & (sight.health[:, : layout.heroes] < RECALL_BELOW)
    orders["kind"] = np.where(uses & (slot == facts.BASIC), ATTACK, np.where(uses | recalls, CAST, MOVE))
    orders["slot"] = np.where(recalls, facts.RECALL, slot * uses)
    orders["target"] = target["id"] * (uses | recalls)
    stride = (chosen < MOVES) * sight.moment.heroes["speed"] * _STRIDE_S * layout.facing
    for n, axis in enumerate("xz"):
        shelter = SHELTER[n] * layout.facing if layout.is_lane else layout.centre[n]
        ahead = target[axis] + np.rint(stride * DIRECTIONS[n].take(chosen, mode="clip"))
        orders[axis] = np.where(retreats & ~recalls, shelter, ahead)
    return orders
