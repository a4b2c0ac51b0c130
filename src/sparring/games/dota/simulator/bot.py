"""The simulator's built-in bot. It acts as often as an agent, with the same orders and the same fog of war."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.combat import damage_dealt
from sparring.games.dota.simulator.constants import FOUNTAINS, HERO, STATS
from sparring.games.dota.simulator.heroes import (
    CAST,
    can_attack,
    can_raze,
    order_attack,
    order_move,
    order_raze,
    train_skill,
)
from sparring.games.dota.simulator.state import CREEPS, NOBODY, TOWERS, MatchState, distance, full_reach, length
from sparring.games.dota.world import RAZE_REACH, RAZES, TICKS_PER_S

_LEAVES_AT, _RETURNS_AT = 0.3, 0.9  # fractions of its health
_FINISHES_AT = 0.35  # fraction of the enemy hero's health
_BEHIND_CREEPS = 300.0
_FARMS_WITHIN = 700.0
_FAR_FROM_DYING = 200.0
_RAZE_SLACK = 150.0


@rule
def play_bot(state: MatchState, team: int) -> None:
    me, hero = state.bodies[team], state.heroes[team]
    train_skill(state, team, 0)
    hero.once = True
    if not me.alive:
        return
    health = me.health / me.health_max
    hero.retreating = health < (_RETURNS_AT if hero.retreating else _LEAVES_AT)
    if hero.retreating or _is_under_fire(state, team):
        order_move(state, team, FOUNTAINS[team, 0], FOUNTAINS[team, 1])
        return
    if me.swinging or hero.order == CAST:
        return
    enemy, tower = state.bodies[1 - team], state.bodies[TOWERS + 1 - team]
    has_enemy = enemy.alive and enemy.seen and distance(me, enemy) < 1200
    may_fight = has_enemy and distance(me, tower) > full_reach(tower, me) + 100
    enemy_health = enemy.health / enemy.health_max
    target = NOBODY
    if not (may_fight and enemy_health < min(_FINISHES_AT, health)):
        target = _dying_creep(state, team, has_enemy)
    if target == NOBODY and may_fight:
        raze = _raze_for(state, team)
        if raze != NOBODY:
            order_raze(state, team, raze)
            return
        in_reach = distance(me, enemy) <= full_reach(me, enemy)
        if enemy_health < min(_FINISHES_AT, health) or (in_reach and (health >= enemy_health or enemy.target == team)):
            target = 1 - team
    if target == NOBODY and not has_enemy:
        target = _push_target(state, team)
    if target == NOBODY:
        _take_position(state, team)
    else:
        order_attack(state, team, target)


@rule
def _is_under_fire(state: MatchState, team: int) -> bool:
    """Whether a tower, or at least two creeps, target the hero."""
    threat = 0
    for index in range(TOWERS, state.match.bodies):
        if state.bodies[index].target == team:
            threat += 2 if index < CREEPS else 1
    return threat >= 2


@rule
def _dying_creep(state: MatchState, team: int, denies: bool) -> int:
    """Returns a creep that an attack begun now would kill. A last hit is preferred to a deny."""
    me, tick, chosen = state.bodies[team], state.match.tick, NOBODY
    for index in range(CREEPS, state.match.bodies):
        creep = state.bodies[index]
        is_wanted = creep.team != team or (denies and chosen == NOBODY)
        if is_wanted and can_attack(state, team, index) and distance(me, creep) <= _FARMS_WITHIN:
            walking = max(distance(me, creep) - full_reach(me, creep), 0.0) / STATS[HERO].speed * TICKS_PER_S
            lands_at = max(tick + walking, me.ready_at) + me.windup + _flight_ticks(me, creep)
            if 0 < _health_at(state, index, lands_at) <= damage_dealt(me, creep, me.damage):
                chosen = index
    return chosen


@rule
def _health_at(state: MatchState, index: int, later: float) -> float:
    """Predicts a creep's health at tick `later`, if the creeps and towers that attack it continue."""
    creep, tick = state.bodies[index], state.match.tick
    health = creep.health
    for shot in state.shots[: state.match.shots]:
        if shot.target == index and tick + distance(shot, creep) / shot.speed < later:
            health -= damage_dealt(state.bodies[shot.shooter], creep, state.bodies[shot.shooter].damage)
    for other in state.bodies[TOWERS : state.match.bodies]:
        if other.target == index and distance(other, creep) <= full_reach(other, creep):
            strikes_at = other.strikes_at if other.swinging else max(other.ready_at, tick) + other.windup
            blows = max((later - strikes_at - _flight_ticks(other, creep)) // other.period + 1, 0.0)
            health -= blows * damage_dealt(other, creep, other.damage)
    return health


@rule
def _flight_ticks(body: Record, target: Record) -> float:
    speed = STATS[body.unit_type].shot_speed
    return distance(body, target) / speed * TICKS_PER_S if speed else 0.0


@rule
def _raze_for(state: MatchState, team: int) -> int:
    """Returns a raze that would hit the enemy hero if neither hero moved."""
    me, enemy = state.bodies[team], state.bodies[1 - team]
    for raze in range(RAZES):
        x, y = me.x + me.ahead_x * RAZE_REACH[raze], me.y + me.ahead_y * RAZE_REACH[raze]
        if can_raze(state, team, raze) and length(enemy.x - x, enemy.y - y) <= _RAZE_SLACK:
            return raze
    return NOBODY


@rule
def _push_target(state: MatchState, team: int) -> int:
    """Returns the enemy tower while it shoots at creeps, or else a creep that is far from dying."""
    me, tower = state.bodies[team], state.bodies[TOWERS + 1 - team]
    if tower.target >= CREEPS and distance(me, tower) < 1200 and _creeps_near(state, team, tower) >= 2:
        return TOWERS + 1 - team
    chosen, most = NOBODY, _FAR_FROM_DYING
    for index in range(CREEPS, state.match.bodies):
        creep = state.bodies[index]
        is_busy = creep.team != team and creep.target >= TOWERS and distance(me, creep) <= _FARMS_WITHIN
        if is_busy and can_attack(state, team, index) and creep.health > most:
            chosen, most = index, creep.health
    return chosen


@rule
def _creeps_near(state: MatchState, team: int, tower: Record) -> int:
    count = 0
    for creep in state.bodies[CREEPS : state.match.bodies]:
        count += creep.alive and creep.team == team and distance(creep, tower) <= full_reach(tower, creep)
    return count


@rule
def _take_position(state: MatchState, team: int) -> None:
    """Moves behind the team's front creep, or to its tower, and stays out of the enemy tower's range."""
    me, front, tower = state.bodies[team], state.bodies[TOWERS + team], state.bodies[TOWERS + 1 - team]
    forward = 1 - 2 * team
    for creep in state.bodies[CREEPS : state.match.bodies]:
        if creep.alive and creep.team == team and (creep.x + creep.y - front.x - front.y) * forward > 0:
            front = creep
    to_tower = (tower.x + tower.y - front.x - front.y) * forward * 0.5**0.5
    back = max(_BEHIND_CREEPS, full_reach(tower, me) + 120 - to_tower) * forward * 0.5**0.5
    if length(front.x - back - me.x, front.y - back - me.y) > 100 or state.heroes[team].order:
        order_move(state, team, front.x - back, front.y - back)
