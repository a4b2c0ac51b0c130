"""What a hero does with an order, and how it recovers. Shapes: as in `engine`."""

import numpy as np

from sparring.compiling import Record, rule
from sparring.games.moba.facts import BASE_X, RECALL, SLOTS, ULTIMATE, VEILED_HERO
from sparring.games.moba.moment import ATTACK, CAST, HOLD, MOVE, NONE, NOTHING
from sparring.games.moba.simulator.combat import apart, note, shoot
from sparring.games.moba.simulator.rules import BEGAN, DASH_STOP

_RECALL_MS, _VEIL_MS = 4000, 2600
_FOUNTAIN, _CAST_SLACK = 6000, 500


@rule
def note_cast(hero: Record, slot: int, target: int) -> None:
    hero.cast, hero.target, hero.aimed, hero.aim_x, hero.aim_z = slot, target, 0, 0, 0


@rule
def obey(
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
        note_cast(hero, RECALL, unit.id)
        note(battle, events, BEGAN, unit.id, RECALL, unit.id)
    elif order.kind == CAST and 0 < order.slot < SLOTS and hero.usable[order.slot] and hero.cooldown[order.slot] == 0:
        skill, x, z = skills[order.slot], order.x, order.z
        if skill.range == 0 or goal != NONE:
            goal = seat if skill.range == 0 else goal
            x, z = units[goal].x, units[goal].z
        distance = apart(unit, x, z)
        if distance > skill.range + _CAST_SLACK or (goal == NONE and skill.radius == 0):
            return
        body.order, body.recall, hero.cooldown[order.slot] = NOTHING, 0, skill.cooldown
        hero.mp -= skill.cost
        power = 0.75 + 0.25 * body.ranks[order.slot]
        damage = int(skill.damage * power + 0.4 * unit.att) if skill.damage else 0
        shot = shoot(battle, units, shots, events, seat, order.slot, max(goal, 0), damage, skill.delay)
        shot.x, shot.z, shot.radius, shot.stun = x, z, skill.radius, skill.stun
        note_cast(hero, order.slot, units[goal].id)
        if skill.range and skill.radius:  # it is aimed at the ground, and names no target
            event = events[battle.events - 1]
            event.goal_id, event.x, event.z = 0, x, z
            hero.target, hero.aimed, hero.aim_x, hero.aim_z = 0, 1, x, z
        if skill.dash and distance > DASH_STOP:  # it arrives with its blow
            body.order, body.x, body.z, body.moving = CAST, x, z, 1
        if unit.kind == VEILED_HERO and order.slot == ULTIMATE:
            body.veil = _VEIL_MS
        for mate in range(len(units) if skill.heal else 0):
            friend = units[mate]
            if bodies[mate].level and friend.team == unit.team and apart(friend, x, z) <= skill.radius:
                friend.hp = min(friend.hp + int(skill.heal * power), friend.maxhp) if friend.hp > 0 else 0


@rule
def recover(unit: Record, body: Record, hero: Record, tick: int, elapsed: int) -> None:
    base = BASE_X * (2 * unit.team - 1)
    for slot in range(1, SLOTS):
        hero.cooldown[slot] = max(hero.cooldown[slot] - elapsed, 0)
    body.veil, body.offence = max(body.veil - elapsed, 0), max(body.offence - elapsed, 0)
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
    rested = apart(unit, base, 0) <= _FOUNTAIN
    unit.hp = min(unit.hp + seconds * (unit.maxhp // 4 if rested else body.regen // 5), unit.maxhp)
    hero.mp = min(hero.mp + seconds * (hero.maxmp // 4 if rested else 2), hero.maxmp)
