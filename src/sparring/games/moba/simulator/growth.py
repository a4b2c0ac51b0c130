"""Gold, levels, skill ranks and items, and the figures that follow from them. Compiled."""

import numpy as np

from sparring.compiling import Record, compiler, rule
from sparring.games.moba import facts
from sparring.games.moba.facts import ITEM_SLOTS, SLOTS, ULTIMATE

TOP_LEVEL, TOP_RANK = 12, 4
LEVEL_XP = 200
_LEVELS_AN_ULTIMATE = 4
_SPEED = 3500
_HP_A_LEVEL, _MP_A_LEVEL, _ATT_A_LEVEL = 60, 15, 3
_RESALE = 0.9
_MOST_GOLD = 1_000_000
_compiled = compiler(__file__, facts)


@_compiled
def do_chores(
    heroes: np.ndarray, bodies: np.ndarray, matches: np.ndarray, orders: np.ndarray, items: np.ndarray
) -> None:
    """`orders` is [M, H]. What cannot be done is ignored."""
    for n in range(len(matches)):
        for seat in range(heroes.shape[1]):
            hero, body, order = heroes[matches[n], seat], bodies[matches[n], seat], orders[n, seat]
            hero.gold = min(hero.gold + max(order.gold, 0), _MOST_GOLD)
            body.level = min(body.level + max(order.levels, 0), TOP_LEVEL)
            if 0 < order.upgrade < SLOTS and _can_upgrade(body, order.upgrade):
                body.ranks[order.upgrade] += 1
            for item in items:
                if order.sell == item.id and _swap(hero, item.id, 0):
                    hero.gold += int(item.price * _RESALE)
                if order.buy == item.id and hero.gold >= item.price and _swap(hero, 0, item.id):
                    hero.gold -= item.price


@_compiled
def grow(
    units: np.ndarray,
    heroes: np.ndarray,
    bodies: np.ndarray,
    matches: np.ndarray,
    stats: np.ndarray,  # [H]
    items: np.ndarray,
) -> None:
    """Brings each hero's figures and flags up to date."""
    for match in matches:
        for seat in range(heroes.shape[1]):
            unit, hero, body, base = units[match, seat], heroes[match, seat], bodies[match, seat], stats[seat]
            if body.xp >= LEVEL_XP and body.level < TOP_LEVEL:
                body.xp -= LEVEL_XP
                body.level += 1
            gained = body.level - 1
            hp, att, speed = base.hp + gained * _HP_A_LEVEL, base.att + gained * _ATT_A_LEVEL, _SPEED
            body.armour = 0
            for slot in range(ITEM_SLOTS):
                for item in items:
                    if hero.items[slot] == item.id:
                        hp, att, speed = hp + item.hp, att + item.att, speed + item.speed
                        body.armour += item.armour
            if unit.hp > 0:
                unit.hp = min(unit.hp + max(hp - unit.maxhp, 0), hp)
            mp = base.mp + gained * _MP_A_LEVEL
            hero.mp += mp - hero.maxmp
            unit.maxhp, unit.att, hero.maxmp, hero.speed, body.speed = hp, att, mp, speed, speed
            hero.locked, hero.recalling, hero.cooldown[0] = body.stun > 0, body.recall > 0, body.swing
            for slot in range(SLOTS):
                known = body.ranks[slot] > 0 and unit.hp > 0 and body.stun == 0
                hero.usable[slot] = known and hero.mp >= hero.cost[slot]
                hero.upgradable[slot] = slot > 0 and _can_upgrade(body, slot)


@rule
def _can_upgrade(body: Record, slot: int) -> bool:
    top = body.level // _LEVELS_AN_ULTIMATE if slot == ULTIMATE else min(TOP_RANK, (body.level + 1) // 2)
    return body.ranks[1] + body.ranks[2] + body.ranks[3] < body.level and body.ranks[slot] < top


@rule
def _swap(hero: Record, old: int, new: int) -> bool:
    for slot in range(ITEM_SLOTS):
        if hero.items[slot] == old:
            hero.items[slot] = new
            return True
    return False
