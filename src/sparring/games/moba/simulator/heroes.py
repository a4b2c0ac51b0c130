"""A hero's orders, regeneration, levels and items. It is compiled by Numba. Shapes: as in `engine`."""

import numpy as np

from sparring.compiling import Record, compiler, rule
from sparring.games.moba import constants
from sparring.games.moba.constants import BASE_X, IMMUNE_HERO, ITEM_SLOTS, RECALL, SLOTS, ULTIMATE
from sparring.games.moba.simulator.combat import add_event, distance_to, shoot
from sparring.games.moba.simulator.tables import BEGAN, DASH_STOP
from sparring.games.moba.snapshot import ATTACK, CAST, HOLD, MOVE, NONE, NOTHING

_RECALL_MS, _IMMUNE_MS = 4000, 2600
_FOUNTAIN, _CAST_SLACK = 6000, 500
TOP_LEVEL, TOP_RANK = 12, 4
LEVEL_XP = 200
_LEVELS_PER_ULTIMATE = 4
_SPEED = 3500
_HP_PER_LEVEL, _MP_PER_LEVEL, _ATT_PER_LEVEL = 60, 15, 3
_RESALE = 0.9
_MOST_GOLD = 1_000_000
_compiled = compiler(__file__, constants)


@rule
def set_cast(hero: Record, slot: int, target: int) -> None:
    hero.cast, hero.target, hero.aimed, hero.aim_x, hero.aim_z = slot, target, 0, 0, 0


@rule
def apply_order(
    battle: Record,
    units: np.ndarray,
    bodies: np.ndarray,
    hero: Record,
    shots: np.ndarray,
    events: np.ndarray,
    seat: int,
    order: Record,
    skills: np.ndarray,
) -> None:
    unit, body, goal = units[seat], bodies[seat], NONE
    for row in range(len(units)):
        if units[row].id == order.target and units[row].hp > 0 and units[row].team != unit.team:
            goal = row
    if order.kind == MOVE:
        body.order, body.x, body.z, body.recall = MOVE, order.x, order.z, 0
    elif order.kind == HOLD and body.order == MOVE:
        body.order = NOTHING
    elif order.kind == ATTACK and goal != NONE:
        body.order, body.goal, body.goal_id, body.recall = ATTACK, goal, order.target, 0
    elif order.kind == CAST and order.slot == RECALL and body.recall == 0:
        body.order, body.recall = NOTHING, _RECALL_MS
        set_cast(hero, RECALL, unit.id)
        add_event(battle, events, BEGAN, unit.id, RECALL, unit.id)
    elif order.kind == CAST and 0 < order.slot < SLOTS and hero.usable[order.slot] and hero.cooldown[order.slot] == 0:
        skill, x, z = skills[order.slot], order.x, order.z
        if skill.range == 0 or goal != NONE:
            goal = seat if skill.range == 0 else goal
            x, z = units[goal].x, units[goal].z
        distance = distance_to(unit, x, z)
        if distance > skill.range + _CAST_SLACK or (goal == NONE and skill.radius == 0):
            return
        body.order, body.recall, hero.cooldown[order.slot] = NOTHING, 0, skill.cooldown
        hero.mp -= skill.cost
        power = 0.75 + 0.25 * body.ranks[order.slot]
        damage = int(skill.damage * power + 0.4 * unit.att) if skill.damage else 0
        shot = shoot(battle, units, shots, events, seat, order.slot, max(goal, 0), damage, skill.delay)
        shot.x, shot.z, shot.radius, shot.stun = x, z, skill.radius, skill.stun
        set_cast(hero, order.slot, units[goal].id)
        if skill.range and skill.radius:  # it is aimed at the ground, and names no target
            event = events[battle.events - 1]
            event.goal_id, event.x, event.z = 0, x, z
            hero.target, hero.aimed, hero.aim_x, hero.aim_z = 0, 1, x, z
        if skill.dash and distance > DASH_STOP:  # the hero arrives as the shot lands
            body.order, body.x, body.z, body.moving = CAST, x, z, 1
        if unit.kind == IMMUNE_HERO and order.slot == ULTIMATE:
            body.immunity = _IMMUNE_MS
        for mate in range(len(units) if skill.heal else 0):
            friend = units[mate]
            if bodies[mate].level and friend.team == unit.team and distance_to(friend, x, z) <= skill.radius:
                friend.hp = min(friend.hp + int(skill.heal * power), friend.maxhp) if friend.hp > 0 else 0


@rule
def recover(unit: Record, body: Record, hero: Record, tick: int, elapsed: int) -> None:
    base = BASE_X * (2 * unit.team - 1)
    for slot in range(1, SLOTS):
        hero.cooldown[slot] = max(hero.cooldown[slot] - elapsed, 0)
    body.immunity, body.aggro = max(body.immunity - elapsed, 0), max(body.aggro - elapsed, 0)
    seconds = tick // 1000 - (tick - elapsed) // 1000
    hero.gold += 3 * seconds
    if unit.hp <= 0:
        body.respawn -= elapsed
        if body.respawn <= 0:
            unit.x, unit.z, unit.hp, hero.mp = base, 0, unit.maxhp, hero.maxmp
        return
    if 0 < body.recall <= elapsed:
        unit.x, unit.z = base, 0
    body.recall = max(body.recall - elapsed, 0)
    rested = distance_to(unit, base, 0) <= _FOUNTAIN
    unit.hp = min(unit.hp + seconds * (unit.maxhp // 4 if rested else body.regen // 5), unit.maxhp)
    hero.mp = min(hero.mp + seconds * (hero.maxmp // 4 if rested else 2), hero.maxmp)


@_compiled
def apply_upgrades(
    heroes: np.ndarray, bodies: np.ndarray, matches: np.ndarray, orders: np.ndarray, items: np.ndarray
) -> None:
    """Applies the gold, levels, skill ranks and items of `orders` [M, H]. An impossible one is ignored."""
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
def update_stats(
    units: np.ndarray,
    heroes: np.ndarray,
    bodies: np.ndarray,
    matches: np.ndarray,
    stats: np.ndarray,  # [H]
    items: np.ndarray,
) -> None:
    """Recomputes each hero's stats and flags from its level and items."""
    for match in matches:
        for seat in range(heroes.shape[1]):
            unit, hero, body, base = units[match, seat], heroes[match, seat], bodies[match, seat], stats[seat]
            if body.xp >= LEVEL_XP and body.level < TOP_LEVEL:
                body.xp -= LEVEL_XP
                body.level += 1
            gained = body.level - 1
            hp, att, speed = base.hp + gained * _HP_PER_LEVEL, base.att + gained * _ATT_PER_LEVEL, _SPEED
            body.armour = 0
            for slot in range(ITEM_SLOTS):
                for item in items:
                    if hero.items[slot] == item.id:
                        hp, att, speed = hp + item.hp, att + item.att, speed + item.speed
                        body.armour += item.armour
            if unit.hp > 0:
                unit.hp = min(unit.hp + max(hp - unit.maxhp, 0), hp)
            mp = base.mp + gained * _MP_PER_LEVEL
            hero.mp += mp - hero.maxmp
            unit.maxhp, unit.att, hero.maxmp, hero.speed, body.speed = hp, att, mp, speed, speed
            hero.locked, hero.recalling, hero.cooldown[0] = body.stun > 0, body.recall > 0, body.swing
            for slot in range(SLOTS):
                known = body.ranks[slot] > 0 and unit.hp > 0 and body.stun == 0
                hero.usable[slot] = known and hero.mp >= hero.cost[slot]
                hero.upgradable[slot] = slot > 0 and _can_upgrade(body, slot)


@rule
def _can_upgrade(body: Record, slot: int) -> bool:
    top = body.level // _LEVELS_PER_ULTIMATE if slot == ULTIMATE else min(TOP_RANK, (body.level + 1) // 2)
    return body.ranks[1] + body.ranks[2] + body.ranks[3] < body.level and body.ranks[slot] < top


@rule
def _swap(hero: Record, old: int, new: int) -> bool:
    for slot in range(ITEM_SLOTS):
        if hero.items[slot] == old:
            hero.items[slot] = new
            return True
    return False
