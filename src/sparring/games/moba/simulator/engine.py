"""Combat, compiled. It stays in one file because Numba's cache notices changes only to a function's own file.

For one battle, `units` and `bodies` are [U], `heroes` is [H], `blows` [H, U] and `skills` [H, slot].
"""

import math
from typing import Any

import numpy as np

from sparring.games.moba.facts import BASE_X, BASIC, RECALL, SLOTS, TOWER_REACH, ULTIMATE, VEILED_HERO
from sparring.games.moba.scene import ATTACK, CAST, HOLD, MOVE, NONE, NOTHING
from sparring.games.moba.simulator.rules import BEGAN, LANDED, STEP_MS, compiled

Record = Any
_DICE_SIDES = 2**31 - 1
_WAVE_MS, _WAVE_X, _MINION_SPEED, _MINION_PERIOD, _MINION_DELAY = 20_000, 27_000, 3000, 1000, 250
_NOTICE, _HERO_SHYNESS, _VISION, _XP_REACH = 5500, 2500, 9000, 11_000
_RECALL_MS, _RESPAWN_MS, _VEIL_MS, _OFFENCE_MS = 4000, 8000, 2600, 1500
_FOUNTAIN, _CAST_SLACK, _DASH_STOP = 6000, 500, 1200
_KILL_GOLD, _KILL_XP, _MINION_XP = 200, 200, 50
_HALVING_ARMOUR = 35


@compiled
def play(
    scene: tuple, hidden: tuple, matches: np.ndarray, orders: np.ndarray, skills: np.ndarray, wave: np.ndarray
) -> None:
    """Gives these battles their `orders` [M, H], and plays a frame. `wave` is empty where there is no lane."""
    ticks, all_units, all_heroes, all_blows = scene
    battles, all_bodies, all_shots, all_events = hidden
    for n in range(len(matches)):
        match = matches[n]
        battle, units, heroes, blows = battles[match], all_units[match], all_heroes[match], all_blows[match]
        bodies, shots, events, seats = all_bodies[match], all_shots[match], all_events[match], len(heroes)
        first_minion = seats + 2 if len(wave) else seats
        _clear(battle, units, heroes, blows, first_minion)
        for seat in range(seats):
            if units[seat].hp > 0:
                _obey(battle, units, bodies, heroes[seat], shots, events, seat, orders[n, seat], skills[seat])
        luck = _roll(battle)
        steps = 7 if luck < 0.1 else 9 if luck > 0.9 else 8
        for _ in range(steps):
            ticks[match] += STEP_MS
            backwards = _roll(battle) < 0.5  # so that neither side always moves first
            for turn in range(len(units)):
                row = len(units) - 1 - turn if backwards else turn
                unit, body = units[row], bodies[row]
                if unit.hp <= 0:
                    continue
                body.swing, body.stun = max(body.swing - STEP_MS, 0), max(body.stun - STEP_MS, 0)
                if row >= seats and (body.order != ATTACK or body.swing == 0):
                    _choose_target(units, bodies, row, seats, first_minion)
                if body.stun == 0 and _act(units, bodies, row):
                    delay = skills[row, BASIC].delay if row < seats else _MINION_DELAY
                    _shoot(battle, units, shots, events, row, BASIC, body.goal, unit.att, delay)
                    if row < seats and heroes[row].cast == NONE:
                        _note_cast(heroes[row], BASIC, body.goal_id)
            _land_shots(battle, units, bodies, heroes, blows, shots, events, first_minion, wave)
        for seat in range(seats):
            _recover(units[seat], bodies[seat], heroes[seat], ticks[match], steps * STEP_MS)
        if len(wave) and ticks[match] >= battle.next_wave:
            _send_wave(battle, units, bodies, first_minion, wave)
        _reveal(units, seats, first_minion)


@compiled
def _roll(battle: Record) -> float:
    battle.dice = battle.dice * 48271 % _DICE_SIDES
    return battle.dice / _DICE_SIDES


@compiled
def _apart(unit: Record, x: int, z: int) -> float:
    return math.sqrt(float(unit.x - x) ** 2 + float(unit.z - z) ** 2)


@compiled
def _clear(battle: Record, units: np.ndarray, heroes: np.ndarray, blows: np.ndarray, first_minion: int) -> None:
    battle.events = 0
    for row in range(len(units)):
        unit = units[row]
        unit.striker = NONE
        if row >= first_minion and unit.hp <= 0:
            unit.id = 0
        for seat in range(len(heroes)):
            blow = blows[seat, row]
            blow.damage = blow.slot = blow.hits = 0
    for hero in heroes:
        _note_cast(hero, NONE, 0)


@compiled
def _note_cast(hero: Record, slot: int, target: int) -> None:
    hero.cast, hero.target, hero.aimed, hero.aim_x, hero.aim_z = slot, target, 0, 0, 0


@compiled
def _note(battle: Record, events: np.ndarray, kind: int, owner_id: int, slot: int, goal_id: int) -> Record:
    event = events[min(battle.events, len(events) - 1)]
    battle.events = min(battle.events + 1, len(events))
    event.kind, event.owner_id, event.slot, event.goal_id = kind, owner_id, slot, goal_id
    return event


@compiled
def _obey(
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
        _note_cast(hero, RECALL, unit.id)
        _note(battle, events, BEGAN, unit.id, RECALL, unit.id)
    elif order.kind == CAST and 0 < order.slot < SLOTS and hero.usable[order.slot] and hero.cooldown[order.slot] == 0:
        skill, x, z = skills[order.slot], order.x, order.z
        if skill.range == 0 or goal != NONE:
            goal = seat if skill.range == 0 else goal
            x, z = units[goal].x, units[goal].z
        distance = _apart(unit, x, z)
        if distance > skill.range + _CAST_SLACK or (goal == NONE and skill.radius == 0):
            return
        body.order, body.recall, hero.cooldown[order.slot] = NOTHING, 0, skill.cooldown
        hero.mp -= skill.cost
        power = 0.75 + 0.25 * body.ranks[order.slot]
        damage = int(skill.damage * power + 0.4 * unit.att) if skill.damage else 0
        shot = _shoot(battle, units, shots, events, seat, order.slot, max(goal, 0), damage, skill.delay)
        shot.x, shot.z, shot.radius, shot.stun = x, z, skill.radius, skill.stun
        _note_cast(hero, order.slot, units[goal].id)
        if skill.range and skill.radius:  # it is aimed at the ground, and names no target
            event = events[battle.events - 1]
            event.goal_id, event.x, event.z = 0, x, z
            hero.target, hero.aimed, hero.aim_x, hero.aim_z = 0, 1, x, z
        if skill.dash and distance > _DASH_STOP:  # it arrives with its blow
            body.order, body.x, body.z, body.moving = CAST, x, z, 1
        if unit.kind == VEILED_HERO and order.slot == ULTIMATE:
            body.veil = _VEIL_MS
        for mate in range(len(units) if skill.heal else 0):
            friend = units[mate]
            if bodies[mate].level and friend.team == unit.team and _apart(friend, x, z) <= skill.radius:
                friend.hp = min(friend.hp + int(skill.heal * power), friend.maxhp) if friend.hp > 0 else 0


@compiled
def _choose_target(units: np.ndarray, bodies: np.ndarray, row: int, seats: int, first_minion: int) -> None:
    """Minions and towers go for minions, unless a hero has just hurt one of their heroes."""
    unit, body, is_tower = units[row], bodies[row], row < first_minion
    best, least = NONE, 1e9
    for other in range(len(units)):
        enemy = units[other]
        if enemy.hp <= 0 or enemy.team == unit.team:
            continue
        cost = _apart(unit, enemy.x, enemy.z)
        if cost > (TOWER_REACH if is_tower else _NOTICE):
            continue
        if other < seats:
            shyness = TOWER_REACH if is_tower else _HERO_SHYNESS
            cost += -3 * shyness if bodies[other].offence else shyness
        if body.order == ATTACK and body.goal_id == enemy.id:
            cost -= 2 * TOWER_REACH if is_tower else _HERO_SHYNESS / 2
        if cost < least:
            best, least = other, cost
    if best != NONE:
        body.order, body.goal, body.goal_id = ATTACK, best, units[best].id
    else:
        body.order, body.x, body.z = NOTHING if is_tower else MOVE, _WAVE_X * (1 - 2 * unit.team), 0


@compiled
def _act(units: np.ndarray, bodies: np.ndarray, row: int) -> bool:
    """Walks, or gives true if it swings."""
    unit, body = units[row], bodies[row]
    x, z, stop, speed = body.x, body.z, 0, body.speed
    if body.order == ATTACK:
        goal = units[body.goal]
        x, z, stop = goal.x, goal.z, body.reach
        if goal.id != body.goal_id or goal.hp <= 0:
            body.order = NOTHING
    elif body.order == CAST:
        stop, speed = _DASH_STOP, 6 * body.speed
    distance, body.moving = _apart(unit, x, z), 0
    if body.order == NOTHING:
        return False
    if distance > 0:
        body.face_x, body.face_z = round(1000 * (x - unit.x) / distance), round(1000 * (z - unit.z) / distance)
    if distance > stop:
        share = min(speed * STEP_MS / 1000 / distance, 1.0)
        unit.x, unit.z, body.moving = unit.x + round((x - unit.x) * share), unit.z + round((z - unit.z) * share), 1
    elif body.order != ATTACK:
        body.order = NOTHING
    elif body.swing == 0:
        body.swing = body.period
        return True
    return False


@compiled
def _shoot(
    battle: Record,
    units: np.ndarray,
    shots: np.ndarray,
    events: np.ndarray,
    row: int,
    slot: int,
    goal: int,
    damage: int,
    delay: int,
) -> Record:
    shot = shots[min(battle.shots, len(shots) - 1)]
    battle.shots = min(battle.shots + 1, len(shots))
    shot.due, shot.owner, shot.owner_id, shot.team, shot.slot = delay, row, units[row].id, units[row].team, slot
    shot.goal, shot.goal_id, shot.radius, shot.stun = goal, units[goal].id, 0, 0
    shot.damage = round(damage * (0.9 + 0.2 * _roll(battle)))
    _note(battle, events, BEGAN, shot.owner_id, slot, shot.goal_id)
    return shot


@compiled
def _land_shots(
    battle: Record,
    units: np.ndarray,
    bodies: np.ndarray,
    heroes: np.ndarray,
    blows: np.ndarray,
    shots: np.ndarray,
    events: np.ndarray,
    first_minion: int,
    wave: np.ndarray,
) -> None:
    seats = len(heroes)
    for n in range(battle.shots - 1, -1, -1):
        shot = shots[n]
        shot.due -= STEP_MS
        if shot.due > 0:
            continue
        for row in range(0 if shot.radius else shot.goal, len(units) if shot.radius else shot.goal + 1):
            unit, body = units[row], bodies[row]
            caught = _apart(unit, shot.x, shot.z) <= shot.radius if shot.radius else unit.id == shot.goal_id
            is_immune = body.veil > 0 or (shot.slot != BASIC and seats <= row < first_minion)
            if not caught or is_immune or unit.hp <= 0 or unit.team == shot.team:
                continue
            damage = min(shot.damage * _HALVING_ARMOUR // (_HALVING_ARMOUR + body.armour), unit.hp)
            unit.hp, unit.striker = unit.hp - damage, shot.owner if shot.owner < seats else NONE
            body.stun, body.recall = max(body.stun, shot.stun), 0
            _note(battle, events, LANDED, shot.owner_id, shot.slot, unit.id).damage = damage
            if shot.owner < seats:
                blow = blows[shot.owner, row]
                blow.damage, blow.slot, blow.hits = blow.damage + damage, shot.slot, blow.hits | 1 << shot.slot
                if row < seats:
                    bodies[shot.owner].offence = _OFFENCE_MS
            if unit.hp == 0:
                _pay_for(units, bodies, heroes, row, wave)
        battle.shots -= 1
        shots[n] = shots[battle.shots]


@compiled
def _pay_for(units: np.ndarray, bodies: np.ndarray, heroes: np.ndarray, row: int, wave: np.ndarray) -> None:
    dead, body, is_hero = units[row], bodies[row], row < len(heroes)
    body.order, body.stun, body.moving, body.respawn = NOTHING, 0, 0, _RESPAWN_MS
    gold = _KILL_GOLD if is_hero else 0
    for minion in wave:
        gold = minion.gold if minion.kind == dead.kind else gold
    for seat in range(len(heroes)):
        if units[seat].team != dead.team and units[seat].hp > 0 and _apart(units[seat], dead.x, dead.z) <= _XP_REACH:
            bodies[seat].xp += _KILL_XP if is_hero else _MINION_XP
            heroes[seat].gold += gold // 2
    if dead.striker != NONE:
        heroes[dead.striker].gold += gold - gold // 2


@compiled
def _recover(unit: Record, body: Record, hero: Record, tick: int, elapsed: int) -> None:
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
    rested = _apart(unit, base, 0) <= _FOUNTAIN
    unit.hp = min(unit.hp + seconds * (unit.maxhp // 4 if rested else body.regen // 5), unit.maxhp)
    hero.mp = min(hero.mp + seconds * (hero.maxmp // 4 if rested else 2), hero.maxmp)


@compiled
def _send_wave(battle: Record, units: np.ndarray, bodies: np.ndarray, first_minion: int, wave: np.ndarray) -> None:
    battle.waves += 1
    battle.next_wave += _WAVE_MS
    share = (len(units) - first_minion) // 2  # rows for each team
    for team in range(2):
        side, sent = 2 * team - 1, 0
        for row in range(first_minion + team * share, first_minion + (team + 1) * share):
            unit, body = units[row], bodies[row]
            if unit.id == 0 and sent < len(wave) - (battle.waves % 3 != 0):
                minion = wave[sent]
                unit.id, unit.kind, unit.team, unit.att = battle.next_id, minion.kind, team, minion.att
                unit.hp = unit.maxhp = minion.hp
                unit.x, unit.z = side * (_WAVE_X + 600 * sent), round(3000 * (_roll(battle) - 0.5))
                body.order, body.swing, body.stun = NOTHING, 0, 0
                body.speed, body.reach, body.period = _MINION_SPEED, minion.reach, _MINION_PERIOD
                battle.next_id += 1
                sent += 1


@compiled
def _reveal(units: np.ndarray, seats: int, first_minion: int) -> None:
    for row in range(len(units)):
        unit = units[row]
        unit.visible = seats <= row < first_minion
        for other in range(len(units) if unit.id else 0):
            enemy = units[other]
            if unit.visible or (enemy.hp > 0 and enemy.team != unit.team and _apart(enemy, unit.x, unit.z) <= _VISION):
                unit.visible = 1
                break
