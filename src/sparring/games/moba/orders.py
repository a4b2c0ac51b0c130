"""Turns heroes' actions into orders. Fixed rules add the rest: travel, levelling skills and shopping.

Shapes: as in `view`.
"""

from typing import Any

import numpy as np

from sparring.compiling import Record, Records, compiler, rule
from sparring.games.moba.actions import DIRECTIONS, MOVES, SHELTER, STRIDE_S
from sparring.games.moba.constants import BASE_X, BASIC, FIGHT_GOLD, FIGHT_LEVELS, ITEM_PLAN, RECALL, SLOTS, ULTIMATE
from sparring.games.moba.snapshot import ATTACK, CAST, MOVE, NOTHING, ORDER
from sparring.games.moba.view import AgentView

_RECALL_BELOW, _RESTED = np.float32(0.6), np.float32(0.9)  # shares of its health
_AT_BASE = 6000
_LINE_X, _LINE_GAP = 5000, 1500  # each team gathers in a line on its side of the circle
_PLAN = tuple(ITEM_PLAN.items())
_compiled = compiler(__file__)


def to_orders(view: AgentView, chosen: np.ndarray) -> np.ndarray:
    """[M, H] ORDER. To hold is to move to where one stands, because the game's own HOLD goes on attacking."""
    layout, outcome, orders = view.layout, view.outcome, np.zeros(chosen.shape, ORDER)
    seen = view.snapshot.units, view.snapshot.heroes, view.seats, view.targets
    state = outcome.frame, outcome.radius, outcome.deciding, outcome.deaths
    _write(seen, state, chosen.astype(np.int64), layout.centre, layout.is_lane, orders)
    return orders


@_compiled
def _write(seen: tuple, state: tuple, chosen: Any, centre: tuple[int, int], is_lane: bool, orders: Records) -> None:
    (units, heroes, seats, targets), (frames, radius, deciding, deaths) = seen, state
    size = seats.shape[1] // 2
    for at in np.ndindex(seats.shape):
        (match, seat), order, me, hero, own = at, orders[at], units[at], heroes[at], seats[at]
        if deciding[at]:
            _act(order, chosen[at], units[match], me, hero, own, targets[at], centre, is_lane)
        else:  # no policy controls it now: it rests, waits, or walks to the fight
            order.kind, order.x, order.z = NOTHING if me.hp <= 0 or hero.recalling else MOVE, me.x, me.z
            if is_lane and not (own.x < _AT_BASE - BASE_X and own.health < _RESTED):
                order.x, order.z = SHELTER[0] * own.facing, SHELTER[1] * own.facing
            elif not is_lane and not deaths[at]:
                # The lines mirror each other, as the bases do, so that both teams arrive together.
                gathering = radius[match] == 0
                order.x = centre[0] - _LINE_X * own.facing * gathering
                order.z = centre[1] + (seat % size - size // 2) * _LINE_GAP * gathering
        if not is_lane and frames[match] == 0:
            order.gold, order.levels = FIGHT_GOLD, FIGHT_LEVELS
        else:
            order.upgrade, order.buy = _upgrade(hero, frames[match]), _purchase(hero)


@rule
def _act(
    order: Record,
    choice: int,
    units: np.ndarray,
    me: Record,
    hero: Record,
    own: Record,
    targets: np.ndarray,
    centre: tuple[int, int],
    is_lane: bool,
) -> None:
    slot, place = divmod(choice - MOVES, len(targets))
    order.kind, order.x, order.z = MOVE, me.x, me.z
    if choice < MOVES:
        stride = hero.speed * STRIDE_S * own.facing
        order.x += np.rint(stride * DIRECTIONS[0, choice])
        order.z += np.rint(stride * DIRECTIONS[1, choice])
    elif slot < SLOTS:
        unit = units[targets[place].row] if slot == BASIC or place else me
        order.kind, order.slot = ATTACK if slot == BASIC else CAST, slot
        order.target, order.x, order.z = unit.id, unit.x, unit.z
    elif place:  # retreat
        is_alone = True
        for target in targets:
            is_alone &= not target.present
        if is_lane and is_alone and own.health < _RECALL_BELOW:
            order.kind, order.slot, order.target = CAST, RECALL, me.id
        elif is_lane:
            order.x, order.z = SHELTER[0] * own.facing, SHELTER[1] * own.facing
        else:
            order.x, order.z = centre


@rule
def _upgrade(hero: Record, frame: int) -> int:
    """The ultimate comes first. Otherwise the two skills take turns, since frames do not give their levels."""
    if hero.upgradable[ULTIMATE]:
        return ULTIMATE
    is_unlearned = hero.usable[1] == 0 and hero.cooldown[1] == 0
    if hero.upgradable[1] and (is_unlearned or frame % 2 == 0 or not hero.upgradable[2]):
        return 1
    return 2 if hero.upgradable[2] else 0


@rule
def _purchase(hero: Record) -> int:
    for item, price in _PLAN:
        if not _holds(hero, item):
            return item if hero.gold >= price and _holds(hero, 0) else 0
    return 0


@rule
def _holds(hero: Record, item: int) -> bool:
    found = False
    for held in hero["items"]:
        found |= held == item
    return found
