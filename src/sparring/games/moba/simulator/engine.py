"""One frame of many battles, compiled.

For one battle, `units` and `bodies` are [U], `heroes` is [H], `blows` [H, U] and `skills` [H, slot].
"""

import numpy as np

from sparring.compiling import Record, compiler, roll, rule
from sparring.games.moba import facts, moment
from sparring.games.moba.facts import BASIC
from sparring.games.moba.moment import ATTACK, NONE
from sparring.games.moba.simulator.combat import act, apart, land_shots, shoot
from sparring.games.moba.simulator.heroes import note_cast, obey, recover
from sparring.games.moba.simulator.minions import choose_target, send_wave
from sparring.games.moba.simulator.rules import STEP_MS

_MINION_DELAY = 250
_VISION = 9000
_compiled = compiler(__file__, facts, moment)


@_compiled
def play(
    moment: tuple, hidden: tuple, matches: np.ndarray, orders: np.ndarray, skills: np.ndarray, wave: np.ndarray
) -> None:
    """Gives these battles their `orders` [M, H], and plays a frame. `wave` is empty where there is no lane."""
    ticks, all_units, all_heroes, all_blows = moment
    battles, all_bodies, all_shots, all_events = hidden
    for n in range(len(matches)):
        match = matches[n]
        battle, units, heroes, blows = battles[match], all_units[match], all_heroes[match], all_blows[match]
        bodies, shots, events, seats = all_bodies[match], all_shots[match], all_events[match], len(heroes)
        first_minion = seats + 2 if len(wave) else seats
        _clear(battle, units, heroes, blows, first_minion)
        for seat in range(seats):
            if units[seat].hp > 0:
                obey(battle, units, bodies, heroes[seat], shots, events, seat, orders[n, seat], skills[seat])
        luck = roll(battle)
        steps = 7 if luck < 0.1 else 9 if luck > 0.9 else 8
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
                        note_cast(heroes[row], BASIC, body.goal_id)
            land_shots(battle, units, bodies, heroes, blows, shots, events, first_minion, wave)
        for seat in range(seats):
            recover(units[seat], bodies[seat], heroes[seat], ticks[match], steps * STEP_MS)
        if len(wave) and ticks[match] >= battle.next_wave:
            send_wave(battle, units, bodies, first_minion, wave)
        _reveal(units, seats, first_minion)


@rule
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
        note_cast(hero, NONE, 0)


@rule
def _reveal(units: np.ndarray, seats: int, first_minion: int) -> None:
    for row in range(len(units)):
        unit = units[row]
        unit.visible = seats <= row < first_minion
        for other in range(len(units) if unit.id else 0):
            enemy = units[other]
            if unit.visible or (enemy.hp > 0 and enemy.team != unit.team and apart(enemy, unit.x, unit.z) <= _VISION):
                unit.visible = 1
                break
