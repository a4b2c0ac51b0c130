"""Movement, shots and deaths. Shapes: as in `engine`."""

import math

import numpy as np

from sparring.compiling import Record, roll, rule
from sparring.games.moba.constants import BASIC
from sparring.games.moba.simulator.tables import BEGAN, DASH_STOP, LANDED, STEP_MS
from sparring.games.moba.snapshot import ATTACK, CAST, NONE, NOTHING

_RESPAWN_MS, _AGGRO_MS = 8000, 1500
_KILL_GOLD, _KILL_XP, _MINION_XP, _XP_REACH = 200, 200, 50, 11_000
_HALVING_ARMOUR = 35


@rule
def distance_to(unit: Record, x: int, z: int) -> float:
    return math.sqrt(float(unit.x - x) ** 2 + float(unit.z - z) ** 2)


@rule
def add_event(battle: Record, events: np.ndarray, kind: int, owner_id: int, slot: int, goal_id: int) -> Record:
    event = events[min(battle.events, len(events) - 1)]
    battle.events = min(battle.events + 1, len(events))
    event.kind, event.owner_id, event.slot, event.goal_id = kind, owner_id, slot, goal_id
    return event


@rule
def act(units: np.ndarray, bodies: np.ndarray, row: int) -> bool:
    """Moves a unit one step towards its goal. Returns True if it attacks instead."""
    unit, body = units[row], bodies[row]
    x, z, stop, speed = body.x, body.z, 0, body.speed
    if body.order == ATTACK:
        goal = units[body.goal]
        x, z, stop = goal.x, goal.z, body.reach
        if goal.id != body.goal_id or goal.hp <= 0:
            body.order = NOTHING
    elif body.order == CAST:
        stop, speed = DASH_STOP, 6 * body.speed
    distance, body.moving = distance_to(unit, x, z), 0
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


@rule
def shoot(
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
    shot.damage = round(damage * (0.9 + 0.2 * roll(battle)))
    add_event(battle, events, BEGAN, shot.owner_id, slot, shot.goal_id)
    return shot


@rule
def land_shots(
    battle: Record,
    units: np.ndarray,
    bodies: np.ndarray,
    heroes: np.ndarray,
    damages: np.ndarray,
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
            caught = distance_to(unit, shot.x, shot.z) <= shot.radius if shot.radius else unit.id == shot.goal_id
            is_immune = body.immunity > 0 or (shot.slot != BASIC and seats <= row < first_minion)
            if not caught or is_immune or unit.hp <= 0 or unit.team == shot.team:
                continue
            damage = min(shot.damage * _HALVING_ARMOUR // (_HALVING_ARMOUR + body.armour), unit.hp)
            unit.hp, unit.striker = unit.hp - damage, shot.owner if shot.owner < seats else NONE
            body.stun, body.recall = max(body.stun, shot.stun), 0
            add_event(battle, events, LANDED, shot.owner_id, shot.slot, unit.id).damage = damage
            if shot.owner < seats:
                dealt = damages[shot.owner, row]
                dealt.damage, dealt.slot, dealt.hits = dealt.damage + damage, shot.slot, dealt.hits | 1 << shot.slot
                if row < seats:
                    bodies[shot.owner].aggro = _AGGRO_MS
            if unit.hp == 0:
                _reward_kill(units, bodies, heroes, row, wave)
        battle.shots -= 1
        shots[n] = shots[battle.shots]


@rule
def _reward_kill(units: np.ndarray, bodies: np.ndarray, heroes: np.ndarray, row: int, wave: np.ndarray) -> None:
    dead, body, is_hero = units[row], bodies[row], row < len(heroes)
    body.order, body.stun, body.moving, body.respawn = NOTHING, 0, 0, _RESPAWN_MS
    gold = _KILL_GOLD if is_hero else 0
    for minion in wave:
        gold = minion.gold if minion.kind == dead.kind else gold
    for seat in range(len(heroes)):
        if (
            units[seat].team != dead.team
            and units[seat].hp > 0
            and distance_to(units[seat], dead.x, dead.z) <= _XP_REACH
        ):
            bodies[seat].xp += _KILL_XP if is_hero else _MINION_XP
            heroes[seat].gold += gold // 2
    if dead.striker != NONE:
        heroes[dead.striker].gold += gold - gold // 2
