"""Shadow Fiend: orders, razes, regeneration and respawning."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator import figures
from sparring.games.dota.simulator.combat import aim, hurt, level_up, pursue, walk
from sparring.games.dota.simulator.creeps import provoke, spawn
from sparring.games.dota.simulator.figures import BREEDS, FOUNTAINS, HERO, HERO_STARTS, MAP_EDGE, RAZE_DAMAGE, TOWER
from sparring.games.dota.simulator.state import NOBODY, Lane, handle_of, is_creep, is_protected, length
from sparring.games.dota.world import IDLE, RAZE_RADIUS, RAZE_REACH, RAZES, SKILL_NEEDS, SKILLS, TICKS_PER_S, Kind

NONE, MOVE, ATTACK, CAST = (int(kind) for kind in Kind)
_SKILL_COUNT = len(SKILLS)


@rule
def create_hero(lane: Lane, team: int) -> None:
    spawn(lane, team, HERO, team, HERO_STARTS[team, 0], HERO_STARTS[team, 1])
    body, hero = lane.bodies[team], lane.heroes[team]
    body.level, body.health, body.health_max, hero.mana, hero.mana_max = 0, 1.0, 1.0, 1.0, 1.0
    level_up(body, hero)
    hero.provokes_at, hero.hurt_at = figures.FIRST_TICK, 2 * figures.FIRST_TICK
    for raze in range(RAZES):
        hero.razes_ready_at[raze] = figures.FIRST_TICK


@rule
def obey(lane: Lane, team: int, order: Record) -> None:
    """Take an `ORDER`. As in the game, one that cannot be followed is ignored."""
    train(lane, team, order.skill)
    if not lane.bodies[team].alive:
        return
    if order.kind == MOVE:
        order_move(lane, team, order.x, order.y)
    elif order.kind == CAST:
        order_raze(lane, team, order.slot)
    elif order.kind == ATTACK:
        for place in range(lane.match.bodies):
            if handle_of(lane.bodies[place].serial, team) == order.target and can_attack(lane, team, place):
                order_attack(lane, team, place)
                lane.heroes[team].once = order.once


@rule
def train(lane: Lane, team: int, skill: int) -> None:
    hero = lane.heroes[team]
    if hero.points and 0 <= skill < _SKILL_COUNT and SKILL_NEEDS[skill, hero.skills[skill]] <= lane.bodies[team].level:
        hero.skills[skill] += 1
        hero.points -= 1


@rule
def can_attack(lane: Lane, team: int, place: int) -> bool:
    body = lane.bodies[place]
    if not body.alive or is_protected(body, lane.match.tick):
        return False
    if body.team == team:
        return is_creep(body) and 2 * int(body.health) <= body.health_max
    return body.activity != IDLE if body.breed == TOWER else body.seen


@rule
def can_raze(lane: Lane, team: int, raze: int) -> bool:
    hero = lane.heroes[team]
    return hero.skills[0] > 0 and hero.mana >= figures.RAZE_MANA and lane.match.tick >= hero.razes_ready_at[raze]


@rule
def order_move(lane: Lane, team: int, x: float, y: float) -> None:
    hero = lane.heroes[team]
    hero.order, hero.goal_x, hero.goal_y = MOVE, min(max(x, -MAP_EDGE), MAP_EDGE), min(max(y, -MAP_EDGE), MAP_EDGE)
    aim(lane.bodies[team], NOBODY)


@rule
def order_attack(lane: Lane, team: int, place: int) -> None:
    lane.heroes[team].order = ATTACK
    aim(lane.bodies[team], place)
    if place == 1 - team:
        provoke(lane, team)


@rule
def order_raze(lane: Lane, team: int, raze: int) -> None:
    """Another order cancels a cast, at no cost. The same one again does not."""
    hero = lane.heroes[team]
    if 0 <= raze < RAZES and can_raze(lane, team, raze) and not (hero.order == CAST and hero.raze == raze):
        hero.order, hero.raze, hero.casts_at = CAST, raze, lane.match.tick + figures.RAZE_CAST_TICKS
        aim(lane.bodies[team], NOBODY)


@rule
def play_hero(lane: Lane, team: int) -> None:
    """One tick."""
    body, hero, tick = lane.bodies[team], lane.heroes[team], lane.match.tick
    if not body.alive:
        hero.order = NONE
        if tick >= hero.respawns_at:
            body.alive, body.x, body.y = True, HERO_STARTS[team, 0], HERO_STARTS[team, 1]
            body.health, hero.mana = body.health_max, hero.mana_max
        return
    at_fountain = length(body.x - FOUNTAINS[team, 0], body.y - FOUNTAINS[team, 1]) <= figures.FOUNTAIN_REACH
    healing = BREEDS[HERO].regen + at_fountain * figures.FOUNTAIN_HEALTH * body.health_max
    refilling = figures.MANA_REGEN + at_fountain * figures.FOUNTAIN_MANA * hero.mana_max
    body.health = min(body.health + healing / TICKS_PER_S, body.health_max)
    hero.mana = min(hero.mana + refilling / TICKS_PER_S, hero.mana_max)
    body.activity = IDLE
    is_done = False
    if hero.order == MOVE:
        is_done = walk(body, hero.goal_x, hero.goal_y)
    elif hero.order == ATTACK:
        is_lost = body.target == NOBODY or not (lane.bodies[body.target].seen or lane.bodies[body.target].team == team)
        is_done = is_lost or (pursue(lane, team) and hero.once)
    elif hero.order == CAST and tick >= hero.casts_at:
        _raze(lane, team)
        is_done = True
    if is_done:
        hero.order = NONE
        aim(body, NOBODY)


@rule
def _raze(lane: Lane, team: int) -> None:
    caster, hero = lane.bodies[team], lane.heroes[team]
    hero.mana -= figures.RAZE_MANA
    hero.razes_ready_at[hero.raze] = lane.match.tick + figures.RAZE_COOLDOWN_TICKS
    x, y = caster.x + caster.ahead_x * RAZE_REACH[hero.raze], caster.y + caster.ahead_y * RAZE_REACH[hero.raze]
    for place in range(lane.match.bodies):
        body = lane.bodies[place]
        if body.alive and body.team != team and body.breed < TOWER and length(body.x - x, body.y - y) <= RAZE_RADIUS:
            share = 1 - figures.MAGIC_RESISTANCE if body.breed == HERO else 1.0
            hurt(lane, place, RAZE_DAMAGE[hero.skills[0]] * share, team)
