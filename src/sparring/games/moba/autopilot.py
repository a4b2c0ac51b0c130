"""What no policy decides: the walk from the base, the gathering, levelling skills and shopping."""

import numpy as np

from sparring.games.moba import facts
from sparring.games.moba.actions import SHELTER
from sparring.games.moba.moment import MOVE, NOTHING
from sparring.games.moba.sight import Sight

_AT_BASE, _RESTED = 6000, 0.9
_LINE_X, _LINE_GAP = 5000, 1500  # each team gathers in a line on its side of the circle
_ITEMS, _PRICES = np.array(list(facts.ITEM_PLAN.items())).T


def complete(sight: Sight, orders: np.ndarray) -> None:
    """Replaces the `orders` [M, H] of heroes that do not decide, and adds the chores of all."""
    _travel(sight, orders)
    heroes, verdict = sight.moment.heroes, sight.verdict
    # The ultimate comes first. Otherwise the two skills take turns, since frames do not give their levels.
    up, turn = heroes["upgradable"] != 0, (verdict.frame % 2 == 0)[:, None]
    first = up[:, :, 1] & ((heroes["usable"][:, :, 1] == 0) & (heroes["cooldown"][:, :, 1] == 0) | turn | ~up[:, :, 2])
    orders["upgrade"] = np.where(up[:, :, facts.ULTIMATE], facts.ULTIMATE, np.where(first, 1, 2 * up[:, :, 2]))
    if (heroes["gold"] >= _PRICES.min()).any():
        lacks = (heroes["items"][:, :, None, :] != _ITEMS[:, None]).all(3)  # [M, H, items of the plan]
        wanted = lacks.argmax(2)
        buys = lacks.any(2) & (heroes["gold"] >= _PRICES[wanted]) & (heroes["items"] == 0).any(2)
        orders["buy"] = _ITEMS[wanted] * buys
    if not sight.layout.is_lane:
        opening = verdict.frame == 0
        orders["gold"][opening], orders["levels"][opening] = facts.FIGHT_GOLD, facts.FIGHT_LEVELS
        orders["upgrade"][opening] = orders["buy"][opening] = 0


def _travel(sight: Sight, orders: np.ndarray) -> None:
    layout, verdict, me = sight.layout, sight.verdict, sight.me
    away = ~verdict.deciding
    if layout.is_lane:
        stays = (sight.x < _AT_BASE - facts.BASE_X) & (sight.health[:, : layout.heroes] < _RESTED)
        goal = [np.float32(SHELTER[0]), np.float32(SHELTER[1])]
    else:
        stays, gathering = verdict.deaths > 0, (verdict.radius == 0)[:, None]
        # The lines mirror each other, as the bases do, so that both teams arrive together.
        along = (layout.seats % layout.team_size - layout.team_size // 2) * _LINE_GAP * layout.facing
        goal = [-_LINE_X * gathering, along * gathering]
    silent = (me["hp"] <= 0) | (sight.moment.heroes["recalling"] != 0)
    orders["kind"] = np.where(away, np.where(silent, NOTHING, MOVE), orders["kind"])
    orders["slot"][away] = orders["target"][away] = 0
    for axis, centre, place in zip("xz", layout.centre, goal, strict=True):
        orders[axis] = np.where(away, np.where(stays, me[axis], centre + place * layout.facing), orders[axis])
