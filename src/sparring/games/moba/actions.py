"""A hero's actions, their mask, and the orders that they become. Shapes: as in `view`, and A actions.

The actions are 8 directions; the basic attack and then each of three skills on each of T targets; hold; retreat.
A skill on target 0 is cast on the hero itself. Fixed rules do the rest: travel, levelling skills and shopping.
"""

import numpy as np

from sparring.games.moba import constants
from sparring.games.moba.constants import SLOTS
from sparring.games.moba.rules import in_lane
from sparring.games.moba.snapshot import ATTACK, CAST, MOVE, NOTHING, ORDER, Layout
from sparring.games.moba.view import AgentView

MOVES = 8
_ANGLES = np.arange(MOVES) * (2 * np.pi / MOVES)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6).astype(np.float32)  # [x or z, direction]
SHELTER = (-constants.OUTER_TOWER[0] - 3000, -constants.OUTER_TOWER[1])  # behind one's own tower
RECALL_BELOW = 0.6  # of its health
_STRIDE_S = 0.6  # a little over a frame, so that a hero does not halt between orders
_AT_BASE, _RESTED = 6000, 0.9
_LINE_X, _LINE_GAP = 5000, 1500  # each team gathers in a line on its side of the circle
_ITEMS, _PRICES = np.array(list(constants.ITEM_PLAN.items())).T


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


def legal(view: AgentView) -> np.ndarray:
    """The action mask [M, H, A]."""
    layout, heroes = view.layout, view.snapshot.heroes
    stride = (heroes["speed"] * _STRIDE_S).astype(np.float32)[:, :, None]
    x, z = view.x[:, :, None] + stride * DIRECTIONS[0], view.z[:, :, None] + stride * DIRECTIONS[1]
    inside = in_lane(x, z) if layout.is_lane else x * x + z * z <= view.outcome.radius[:, None, None] ** 2
    reach = constants.CAST_RANGE[view.kinds]  # [M, H, slot]
    uses = view.present[:, :, None] & (view.target_distance[:, :, None] < reach[:, :, :, None])
    uses[:, :, :, 0] = (reach == 0) | (view.kinds == constants.UNKNOWN_HERO)[:, :, None]
    uses &= view.ready[:, :, :, None]
    uses[:, :, constants.BASIC] = view.present  # the hero walks up to its target, and waits for its next swing
    mask = np.ones((*view.x.shape, choices(layout)), bool)
    mask[:, :, :MOVES] = inside & (heroes["locked"] == 0)[:, :, None]
    mask[:, :, MOVES:-2] = uses.reshape(*view.x.shape, SLOTS * layout.targets)
    return mask


def target_of(view: AgentView, chosen: np.ndarray) -> np.ndarray:
    """[M, H] UNIT: each action's target, or the hero itself if it has none."""
    layout = view.layout
    slot, target = np.divmod(chosen - MOVES, layout.targets)
    has_target = (slot >= 0) & (slot < SLOTS) & ((slot == constants.BASIC) | (target > 0))
    rows = np.where(has_target, np.take_along_axis(view.targets, target[:, :, None], 2)[:, :, 0], layout.seats)
    return view.snapshot.units.take(rows + layout.rows * np.arange(len(rows))[:, None])


def to_orders(view: AgentView, chosen: np.ndarray) -> np.ndarray:
    """[M, H] ORDER. To hold is to move to where one stands, because the game's own HOLD goes on attacking."""
    layout, orders = view.layout, np.zeros(chosen.shape, ORDER)
    slot, target = (chosen - MOVES) // layout.targets, target_of(view, chosen)
    uses, retreats = (slot >= 0) & (slot < SLOTS), chosen == retreat(layout)
    recalls = retreats & layout.is_lane & ~view.present.any(2) & (view.health[:, : layout.heroes] < RECALL_BELOW)
    orders["kind"] = np.where(uses & (slot == constants.BASIC), ATTACK, np.where(uses | recalls, CAST, MOVE))
    orders["slot"] = np.where(recalls, constants.RECALL, slot * uses)
    orders["target"] = target["id"] * (uses | recalls)
    stride = (chosen < MOVES) * view.snapshot.heroes["speed"] * _STRIDE_S * layout.facing
    for n, axis in enumerate("xz"):
        shelter = SHELTER[n] * layout.facing if layout.is_lane else layout.centre[n]
        ahead = target[axis] + np.rint(stride * DIRECTIONS[n].take(chosen, mode="clip"))
        orders[axis] = np.where(retreats & ~recalls, shelter, ahead)
    _add_travel(view, orders)
    _add_upgrades(view, orders)
    return orders


def _add_upgrades(view: AgentView, orders: np.ndarray) -> None:
    """Adds skill levels, purchases and the team fight's starting gold and levels to `orders` [M, H]."""
    heroes, outcome = view.snapshot.heroes, view.outcome
    # The ultimate comes first. Otherwise the two skills take turns, since frames do not give their levels.
    up, turn = heroes["upgradable"] != 0, (outcome.frame % 2 == 0)[:, None]
    first = up[:, :, 1] & ((heroes["usable"][:, :, 1] == 0) & (heroes["cooldown"][:, :, 1] == 0) | turn | ~up[:, :, 2])
    orders["upgrade"] = np.where(up[:, :, constants.ULTIMATE], constants.ULTIMATE, np.where(first, 1, 2 * up[:, :, 2]))
    if (heroes["gold"] >= _PRICES.min()).any():
        lacks = (heroes["items"][:, :, None, :] != _ITEMS[:, None]).all(3)  # [M, H, items of the plan]
        wanted = lacks.argmax(2)
        buys = lacks.any(2) & (heroes["gold"] >= _PRICES[wanted]) & (heroes["items"] == 0).any(2)
        orders["buy"] = _ITEMS[wanted] * buys
    if not view.layout.is_lane:
        opening = outcome.frame == 0
        orders["gold"][opening], orders["levels"][opening] = constants.FIGHT_GOLD, constants.FIGHT_LEVELS
        orders["upgrade"][opening] = orders["buy"][opening] = 0


def _add_travel(view: AgentView, orders: np.ndarray) -> None:
    """Replaces the orders of heroes that no policy controls now: they rest, wait, or walk to the fight."""
    layout, outcome, me = view.layout, view.outcome, view.me
    away = ~outcome.deciding
    if layout.is_lane:
        stays = (view.x < _AT_BASE - constants.BASE_X) & (view.health[:, : layout.heroes] < _RESTED)
        goal = [np.float32(SHELTER[0]), np.float32(SHELTER[1])]
    else:
        stays, gathering = outcome.deaths > 0, (outcome.radius == 0)[:, None]
        # The lines mirror each other, as the bases do, so that both teams arrive together.
        along = (layout.seats % layout.team_size - layout.team_size // 2) * _LINE_GAP * layout.facing
        goal = [-_LINE_X * gathering, along * gathering]
    silent = (me["hp"] <= 0) | (view.snapshot.heroes["recalling"] != 0)
    orders["kind"] = np.where(away, np.where(silent, NOTHING, MOVE), orders["kind"])
    orders["slot"][away] = orders["target"][away] = 0
    for axis, centre, place in zip("xz", layout.centre, goal, strict=True):
        orders[axis] = np.where(away, np.where(stays, me[axis], centre + place * layout.facing), orders[axis])
