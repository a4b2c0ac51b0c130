"""The fog of war, and the `World` that each team sees."""

import math

import numpy as np

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.constants import GROUND, HERO, STATS, TOWER, TOWER_2
from sparring.games.dota.simulator.heroes import CAST, can_raze
from sparring.games.dota.simulator.state import NOBODY, TOWERS, MatchState, distance, handle_of, is_protected
from sparring.games.dota.world import RAZES, SKILL_COUNT, TICKS_PER_S, Group

_UNSEEN, _SELF, _ALLIED_CREEPS, _ALLIED_TOWER = map(int, (0, Group.SELF, Group.ALLIED_CREEPS, Group.ALLIED_TOWER))


@rule
def update_visibility(state: MatchState) -> None:
    """Marks the bodies that the other team can see. Towers are always visible."""
    bodies = state.bodies[: state.match.bodies]
    for body in bodies:
        body.seen = body.unit_type >= TOWER
        if body.alive and not body.seen:
            for watcher in bodies:
                if (
                    watcher.alive
                    and watcher.team != body.team
                    and distance(watcher, body) <= STATS[watcher.unit_type].sight
                ):
                    body.seen = True
                    break


@rule
def facing_of(ahead_x: float, ahead_y: float) -> int:
    return int(math.degrees(math.atan2(ahead_y, ahead_x)) + 360.5) % 360


@rule
def write_world(state: MatchState, team: int, own: Record, units: np.ndarray) -> int:
    """Writes a team's `World` as the client would decode it from a state. Returns the number of units."""
    me, hero = state.bodies[team], state.heroes[team]
    own.time, own.team, own.alive, own.placed, own.xp = state.match.tick / TICKS_PER_S, team, me.alive, True, hero.xp
    own.last_hits, own.denies, own.kills, own.deaths = hero.last_hits, hero.denies, hero.kills, hero.deaths
    own.enemy_deaths, own.points = state.heroes[1 - team].deaths, hero.points
    own.tower_health = int(state.bodies[TOWERS + team].health)
    for skill in range(SKILL_COUNT):
        own.skills[skill] = hero.skills[skill]
    for raze in range(RAZES):
        own.ready[raze] = can_raze(state, team, raze)
    count = 1
    for index in range(state.match.bodies):
        body = state.bodies[index]
        if index == team:
            _write_unit(state, team, index, units[0])
        elif body.alive and body.unit_type != TOWER_2 and (body.team == team or body.seen):
            _write_unit(state, team, index, units[count])
            count += 1
    for row in range(count, len(units)):
        units[row].group = _UNSEEN
    return count


@rule
def _write_unit(state: MatchState, team: int, index: int, unit: Record) -> None:
    body = state.bodies[index]
    is_hero, is_enemy = body.unit_type == HERO, body.team != team
    allied_group = _SELF if is_hero else _ALLIED_TOWER if body.unit_type == TOWER else _ALLIED_CREEPS
    unit.group = allied_group + is_enemy if body.alive else _UNSEEN  # each enemy group follows its allied one
    unit.handle = handle_of(body.serial, team)
    unit.target = 0 if is_enemy or body.target == NOBODY else handle_of(state.bodies[body.target].serial, team)
    unit.x, unit.y, unit.z, unit.facing = body.x, body.y, GROUND, facing_of(body.ahead_x, body.ahead_y)
    unit.health, unit.health_max, unit.damage = int(body.health), body.health_max, body.damage
    unit.reach, unit.activity, unit.level = STATS[body.unit_type].reach, body.activity, body.level
    unit.protected = is_protected(body, state.match.tick)
    hero = state.heroes[body.team]
    unit.mana, unit.mana_max = int(hero.mana) * is_hero, hero.mana_max * is_hero
    unit.casting = is_hero and hero.order == CAST
    unit.incoming, unit.shoots_self, unit.shot_by_self = 0, False, False
    for shot in state.shots[: state.match.shots]:
        unit.incoming += shot.target == index
        unit.shoots_self |= shot.target == team and shot.serial == body.serial
        unit.shot_by_self |= shot.target == index and shot.shooter == team
