"""When minions appear, and whom they and the towers attack. Shapes: as in `engine`."""

import numpy as np

from sparring.compiling import Record, roll, rule
from sparring.games.moba.facts import TOWER_REACH
from sparring.games.moba.moment import ATTACK, MOVE, NONE, NOTHING
from sparring.games.moba.simulator.combat import apart

_WAVE_MS, _WAVE_X, _MINION_SPEED, _MINION_PERIOD = 20_000, 27_000, 3000, 1000
_NOTICE, _HERO_SHYNESS = 5500, 2500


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
    """Minions and towers go for minions, unless a hero has just hurt one of their heroes."""
    unit, body, is_tower = units[row], bodies[row], row < first_minion
    best, least = NONE, 1e9
    for other in range(len(units)):
        enemy = units[other]
        if enemy.hp <= 0 or enemy.team == unit.team:
            continue
        cost = apart(unit, enemy.x, enemy.z)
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
