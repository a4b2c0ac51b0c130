"""The fog, and what each team sees through it."""

import math

import numpy as np

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.figures import BREEDS, GROUND, GUARD, HERO, TOWER
from sparring.games.dota.simulator.heroes import CAST, can_raze
from sparring.games.dota.simulator.state import NOBODY, TOWERS, Lane, apart, handle_of, is_protected
from sparring.games.dota.world import RAZES, SKILLS, TICKS_PER_S, Group

_SKILL_COUNT = len(SKILLS)
_UNSEEN, _SELF, _ALLIED_CREEPS, _ALLIED_TOWER = map(int, (0, Group.SELF, Group.ALLIED_CREEPS, Group.ALLIED_TOWER))


@rule
def lift_fog(lane: Lane) -> None:
    """Towers are always seen."""
    bodies = lane.bodies[: lane.match.bodies]
    for body in bodies:
        body.seen = body.breed >= TOWER
        if body.alive and not body.seen:
            for watcher in bodies:
                if watcher.alive and watcher.team != body.team and apart(watcher, body) <= BREEDS[watcher.breed].sight:
                    body.seen = True
                    break


@rule
def facing_of(ahead_x: float, ahead_y: float) -> int:
    return int(math.degrees(math.atan2(ahead_y, ahead_x)) + 360.5) % 360


@rule
def look(lane: Lane, team: int, own: Record, units: np.ndarray) -> int:
    """Write a team's `World`, as the client would read it from a state. Gives the number of units."""
    me, hero = lane.bodies[team], lane.heroes[team]
    own.time, own.team, own.alive, own.placed, own.xp = lane.match.tick / TICKS_PER_S, team, me.alive, True, hero.xp
    own.last_hits, own.denies, own.kills, own.deaths = hero.last_hits, hero.denies, hero.kills, hero.deaths
    own.enemy_deaths, own.points = lane.heroes[1 - team].deaths, hero.points
    own.tower_health = int(lane.bodies[TOWERS + team].health)
    for skill in range(_SKILL_COUNT):
        own.skills[skill] = hero.skills[skill]
    for raze in range(RAZES):
        own.ready[raze] = can_raze(lane, team, raze)
    count = 1
    for place in range(lane.match.bodies):
        body = lane.bodies[place]
        if place == team:
            _describe(lane, team, place, units[0])
        elif body.alive and body.breed != GUARD and (body.team == team or body.seen):
            _describe(lane, team, place, units[count])
            count += 1
    for row in range(count, len(units)):
        units[row].group = _UNSEEN
    return count


@rule
def _describe(lane: Lane, team: int, place: int, unit: Record) -> None:
    body = lane.bodies[place]
    is_hero, is_enemy = body.breed == HERO, body.team != team
    allied_group = _SELF if is_hero else _ALLIED_TOWER if body.breed == TOWER else _ALLIED_CREEPS
    unit.group = allied_group + is_enemy if body.alive else _UNSEEN  # each enemy group follows its allied one
    unit.handle = handle_of(body.serial, team)
    unit.target = 0 if is_enemy or body.target == NOBODY else handle_of(lane.bodies[body.target].serial, team)
    unit.x, unit.y, unit.z, unit.facing = body.x, body.y, GROUND, facing_of(body.ahead_x, body.ahead_y)
    unit.health, unit.health_max, unit.damage = int(body.health), body.health_max, body.damage
    unit.reach, unit.activity, unit.level = BREEDS[body.breed].reach, body.activity, body.level
    unit.protected = is_protected(body, lane.match.tick)
    hero = lane.heroes[body.team]
    unit.mana, unit.mana_max = int(hero.mana) * is_hero, hero.mana_max * is_hero
    unit.casting = is_hero and hero.order == CAST
    unit.incoming, unit.shoots_self, unit.shot_by_self = 0, False, False
    for shot in lane.shots[: lane.match.shots]:
        unit.incoming += shot.target == place
        unit.shoots_self |= shot.target == team and shot.serial == body.serial
        unit.shot_by_self |= shot.target == place and shot.shooter == team
