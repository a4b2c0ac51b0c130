"""Shadow Fiend: orders, razes, regeneration and respawning."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator import constants
from sparring.games.dota.simulator.combat import apply_damage, level_up, play_attack, set_target, walk
from sparring.games.dota.simulator.constants import FOUNTAINS, HERO, HERO_STARTS, MAP_EDGE, RAZE_DAMAGE, STATS, TOWER
from sparring.games.dota.simulator.creeps import draw_aggro, spawn
from sparring.games.dota.simulator.state import NOBODY, MatchState, handle_of, is_creep, is_protected, length
from sparring.games.dota.world import IDLE, RAZE_RADIUS, RAZE_REACH, RAZES, SKILL_COUNT, SKILL_NEEDS, TICKS_PER_S, Kind

NONE, MOVE, ATTACK, CAST = (int(kind) for kind in Kind)


@rule
def create_hero(state: MatchState, team: int) -> None:
    spawn(state, team, HERO, team, HERO_STARTS[team, 0], HERO_STARTS[team, 1])
    body, hero = state.bodies[team], state.heroes[team]
    body.level, body.health, body.health_max, hero.mana, hero.mana_max = 0, 1.0, 1.0, 1.0, 1.0
    level_up(body, hero)
    hero.aggro_ready_at, hero.hurt_at = constants.FIRST_TICK, 2 * constants.FIRST_TICK
    for raze in range(RAZES):
        hero.razes_ready_at[raze] = constants.FIRST_TICK


@rule
def apply_order(state: MatchState, team: int, order: Record) -> None:
    """Applies an `ORDER`. As in the game, an order that cannot be followed is ignored."""
    train_skill(state, team, order.skill)
    if not state.bodies[team].alive:
        return
    if order.kind == MOVE:
        order_move(state, team, order.x, order.y)
    elif order.kind == CAST:
        order_raze(state, team, order.slot)
    elif order.kind == ATTACK:
        for index in range(state.match.bodies):
            if handle_of(state.bodies[index].serial, team) == order.target and can_attack(state, team, index):
                order_attack(state, team, index)
                state.heroes[team].once = order.once


@rule
def train_skill(state: MatchState, team: int, skill: int) -> None:
    hero = state.heroes[team]
    if hero.points and 0 <= skill < SKILL_COUNT and SKILL_NEEDS[skill, hero.skills[skill]] <= state.bodies[team].level:
        hero.skills[skill] += 1
        hero.points -= 1


@rule
def can_attack(state: MatchState, team: int, index: int) -> bool:
    body = state.bodies[index]
    if not body.alive or is_protected(body, state.match.tick):
        return False
    if body.team == team:
        return is_creep(body) and 2 * int(body.health) <= body.health_max
    return body.activity != IDLE if body.unit_type == TOWER else body.seen


@rule
def can_raze(state: MatchState, team: int, raze: int) -> bool:
    hero = state.heroes[team]
    return hero.skills[0] > 0 and hero.mana >= constants.RAZE_MANA and state.match.tick >= hero.razes_ready_at[raze]


@rule
def order_move(state: MatchState, team: int, x: float, y: float) -> None:
    hero = state.heroes[team]
    hero.order, hero.goal_x, hero.goal_y = MOVE, min(max(x, -MAP_EDGE), MAP_EDGE), min(max(y, -MAP_EDGE), MAP_EDGE)
    set_target(state.bodies[team], NOBODY)


@rule
def order_attack(state: MatchState, team: int, index: int) -> None:
    state.heroes[team].order = ATTACK
    set_target(state.bodies[team], index)
    if index == 1 - team:
        draw_aggro(state, team)


@rule
def order_raze(state: MatchState, team: int, raze: int) -> None:
    """A different order cancels a cast at no cost. Repeating the same order does not."""
    hero = state.heroes[team]
    if 0 <= raze < RAZES and can_raze(state, team, raze) and not (hero.order == CAST and hero.raze == raze):
        hero.order, hero.raze, hero.casts_at = CAST, raze, state.match.tick + constants.RAZE_CAST_TICKS
        set_target(state.bodies[team], NOBODY)


@rule
def play_hero(state: MatchState, team: int) -> None:
    """Plays one tick of a hero."""
    body, hero, tick = state.bodies[team], state.heroes[team], state.match.tick
    if not body.alive:
        hero.order = NONE
        if tick >= hero.respawns_at:
            body.alive, body.x, body.y = True, HERO_STARTS[team, 0], HERO_STARTS[team, 1]
            body.health, hero.mana = body.health_max, hero.mana_max
        return
    at_fountain = length(body.x - FOUNTAINS[team, 0], body.y - FOUNTAINS[team, 1]) <= constants.FOUNTAIN_REACH
    healing = STATS[HERO].regen + at_fountain * constants.FOUNTAIN_HEALTH * body.health_max
    refilling = constants.MANA_REGEN + at_fountain * constants.FOUNTAIN_MANA * hero.mana_max
    body.health = min(body.health + healing / TICKS_PER_S, body.health_max)
    hero.mana = min(hero.mana + refilling / TICKS_PER_S, hero.mana_max)
    body.activity = IDLE
    is_done = False
    if hero.order == MOVE:
        is_done = walk(body, hero.goal_x, hero.goal_y)
    elif hero.order == ATTACK:
        target = state.bodies[body.target]
        is_lost = body.target == NOBODY or not (target.seen or target.team == team)
        is_done = is_lost or (play_attack(state, team) and hero.once)
    elif hero.order == CAST and tick >= hero.casts_at:
        _raze(state, team)
        is_done = True
    if is_done:
        hero.order = NONE
        set_target(body, NOBODY)


@rule
def _raze(state: MatchState, team: int) -> None:
    caster, hero = state.bodies[team], state.heroes[team]
    hero.mana -= constants.RAZE_MANA
    hero.razes_ready_at[hero.raze] = state.match.tick + constants.RAZE_COOLDOWN_TICKS
    x, y = caster.x + caster.ahead_x * RAZE_REACH[hero.raze], caster.y + caster.ahead_y * RAZE_REACH[hero.raze]
    for index in range(state.match.bodies):
        body = state.bodies[index]
        is_target = body.alive and body.team != team and body.unit_type < TOWER
        if is_target and length(body.x - x, body.y - y) <= RAZE_RADIUS:
            share = 1 - constants.MAGIC_RESISTANCE if body.unit_type == HERO else 1.0
            apply_damage(state, index, RAZE_DAMAGE[hero.skills[0]] * share, team)
