"""Plays one frame of many battles, and runs the minions and towers. It is compiled by Numba.

For one battle, `units` and `bodies` are [U], `heroes` is [H], `damages` [H, U] and `skills` [H, slot].
"""

import numpy as np

from sparring.compiling import Record, compiler, roll, rule
from sparring.games.moba import constants, snapshot
from sparring.games.moba.constants import BASIC, TOWER_REACH
from sparring.games.moba.simulator.combat import act, distance_to, land_shots, shoot
from sparring.games.moba.simulator.heroes import apply_order, recover, set_cast
from sparring.games.moba.simulator.tables import STEP_MS
from sparring.games.moba.snapshot import ATTACK, MOVE, NONE, NOTHING

_MINION_DELAY = 250
_VISION = 9000
_WAVE_MS, _WAVE_X, _MINION_SPEED, _MINION_PERIOD = 20_000, 27_000, 3000, 1000
_AGGRO_RANGE, _HERO_PENALTY = 5500, 2500
_compiled = compiler(__file__, constants, snapshot)


@_compiled
def play(
    snapshot: tuple, hidden: tuple, matches: np.ndarray, orders: np.ndarray, skills: np.ndarray, wave: np.ndarray
) -> None:
    """Gives these battles their `orders` [M, H], and plays a frame. `wave` is empty where there is no lane."""
    ticks, all_units, all_heroes, all_damages = snapshot
    battles, all_bodies, all_shots, all_events = hidden
    for n in range(len(matches)):
        match = matches[n]
        battle, units, heroes, damages = battles[match], all_units[match], all_heroes[match], all_damages[match]
        bodies, shots, events, seats = all_bodies[match], all_shots[match], all_events[match], len(heroes)
        first_minion = seats + 2 if len(wave) else seats
        _clear(battle, units, heroes, damages, first_minion)
        for seat in range(seats):
            if units[seat].hp > 0:
                apply_order(battle, units, bodies, heroes[seat], shots, events, seat, orders[n, seat], skills[seat])
        draw = roll(battle)
        steps = 7 if draw < 0.1 else 9 if draw > 0.9 else 8
        for _ in range(steps):
            ticks[match] += STEP_MS
            backwards = roll(battle) < 0.5  # so that neither side always moves first
            for turn in range(len(units)):
                row = len(units) - 1 - turn if backwards else turn
                unit, body = units[row], bodies[row]
                if unit.hp <= 0:
                    continue
                body.swing, body.stun = max(body.swing - STEP_MS, 0), max(body.stun - STEP_MS, 0)
                if row >= seats and (body.order != ATTACK or body.swing == 0):
                    choose_target(units, bodies, row, seats, first_minion)
                if body.stun == 0 and act(units, bodies, row):
                    delay = skills[row, BASIC].delay if row < seats else _MINION_DELAY
                    shoot(battle, units, shots, events, row, BASIC, body.goal, unit.att, delay)
                    if row < seats and heroes[row].cast == NONE:
                        set_cast(heroes[row], BASIC, body.goal_id)
            land_shots(battle, units, bodies, heroes, damages, shots, events, first_minion, wave)
        for seat in range(seats):
            recover(units[seat], bodies[seat], heroes[seat], ticks[match], steps * STEP_MS)
        if len(wave) and ticks[match] >= battle.next_wave:
            send_wave(battle, units, bodies, first_minion, wave)
        _update_visibility(units, seats, first_minion)


@rule
def _clear(battle: Record, units: np.ndarray, heroes: np.ndarray, damages: np.ndarray, first_minion: int) -> None:
    battle.events = 0
    for row in range(len(units)):
        unit = units[row]
        unit.striker = NONE
        if row >= first_minion and unit.hp <= 0:
            unit.id = 0
        for seat in range(len(heroes)):
            dealt = damages[seat, row]
            dealt.damage = dealt.slot = dealt.hits = 0
    for hero in heroes:
        set_cast(hero, NONE, 0)


@rule
def _update_visibility(units: np.ndarray, seats: int, first_minion: int) -> None:
    for row in range(len(units)):
        unit = units[row]
        unit.visible = seats <= row < first_minion
        for other in range(len(units) if unit.id else 0):
            enemy = units[other]
            if unit.visible or (
                enemy.hp > 0 and enemy.team != unit.team and distance_to(enemy, unit.x, unit.z) <= _VISION
            ):
                unit.visible = 1
                break


@rule
def send_wave(battle: Record, units: np.ndarray, bodies: np.ndarray, first_minion: int, wave: np.ndarray) -> None:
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
                unit.x, unit.z = side * (_WAVE_X + 600 * sent), round(3000 * (roll(battle) - 0.5))
                body.order, body.swing, body.stun = NOTHING, 0, 0
                body.speed, body.reach, body.period = _MINION_SPEED, minion.reach, _MINION_PERIOD
                battle.next_id += 1
                sent += 1


@rule
def choose_target(units: np.ndarray, bodies: np.ndarray, row: int, seats: int, first_minion: int) -> None:
    """Minions and towers prefer to attack minions, unless a hero has just hurt one of their heroes."""
    unit, body, is_tower = units[row], bodies[row], row < first_minion
    best, least = NONE, 1e9
    for other in range(len(units)):
        enemy = units[other]
        if enemy.hp <= 0 or enemy.team == unit.team:
            continue
        cost = distance_to(unit, enemy.x, enemy.z)
        if cost > (TOWER_REACH if is_tower else _AGGRO_RANGE):
            continue
        if other < seats:
            penalty = TOWER_REACH if is_tower else _HERO_PENALTY
            cost += -3 * penalty if bodies[other].aggro else penalty
        if body.order == ATTACK and body.goal_id == enemy.id:
            cost -= 2 * TOWER_REACH if is_tower else _HERO_PENALTY / 2
        if cost < least:
            best, least = other, cost
    if best != NONE:
        body.order, body.goal, body.goal_id = ATTACK, best, units[best].id
    else:
        body.order, body.x, body.z = NOTHING if is_tower else MOVE, _WAVE_X * (1 - 2 * unit.team), 0
