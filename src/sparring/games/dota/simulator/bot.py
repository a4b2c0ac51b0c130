"""The simulator's built-in bot. It decides as often as an agent, has the same orders, and sees no more of the map."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.combat import dealt
from sparring.games.dota.simulator.figures import BREEDS, FOUNTAINS, HERO
from sparring.games.dota.simulator.heroes import CAST, can_attack, can_raze, order_attack, order_move, order_raze, train
from sparring.games.dota.simulator.state import CREEPS, NOBODY, TOWERS, Lane, apart, full_reach, length
from sparring.games.dota.world import RAZE_REACH, RAZES, TICKS_PER_S

_LEAVES_AT, _RETURNS_AT = 0.3, 0.9  # shares of its health
_FINISHES_AT = 0.35  # share of the other's
_BEHIND_CREEPS = 300.0
_FARMS_WITHIN = 700.0
_FAR_FROM_DYING = 200.0
_RAZE_SLACK = 150.0


@rule
def think(lane: Lane, team: int) -> None:
    me, hero = lane.bodies[team], lane.heroes[team]
    train(lane, team, 0)
    hero.once = True
    if not me.alive:
        return
    health = me.health / me.health_max
    hero.retreating = health < (_RETURNS_AT if hero.retreating else _LEAVES_AT)
    if hero.retreating or _is_under_fire(lane, team):
        order_move(lane, team, FOUNTAINS[team, 0], FOUNTAINS[team, 1])
        return
    if me.swinging or hero.order == CAST:
        return
    foe, tower = lane.bodies[1 - team], lane.bodies[TOWERS + 1 - team]
    has_foe = foe.alive and foe.seen and apart(me, foe) < 1200
    may_fight = has_foe and apart(me, tower) > full_reach(tower, me) + 100
    foe_health = foe.health / foe.health_max
    target = NOBODY
    if not (may_fight and foe_health < min(_FINISHES_AT, health)):
        target = _dying_creep(lane, team, has_foe)
    if target == NOBODY and may_fight:
        raze = _raze_for(lane, team)
        if raze != NOBODY:
            order_raze(lane, team, raze)
            return
        in_reach = apart(me, foe) <= full_reach(me, foe)
        if foe_health < min(_FINISHES_AT, health) or (in_reach and (health >= foe_health or foe.target == team)):
            target = 1 - team
    if target == NOBODY and not has_foe:
        target = _push_target(lane, team)
    if target == NOBODY:
        _take_position(lane, team)
    else:
        order_attack(lane, team, target)


@rule
def _is_under_fire(lane: Lane, team: int) -> bool:
    """From a tower, or from two creeps."""
    threat = 0
    for place in range(TOWERS, lane.match.bodies):
        if lane.bodies[place].target == team:
            threat += 2 if place < CREEPS else 1
    return threat >= 2


@rule
def _dying_creep(lane: Lane, team: int, denies: bool) -> int:
    """One that its attack would kill, if begun now. A last hit goes before a deny."""
    me, tick, chosen = lane.bodies[team], lane.match.tick, NOBODY
    for place in range(CREEPS, lane.match.bodies):
        creep = lane.bodies[place]
        is_wanted = creep.team != team or (denies and chosen == NOBODY)
        if is_wanted and can_attack(lane, team, place) and apart(me, creep) <= _FARMS_WITHIN:
            walking = max(apart(me, creep) - full_reach(me, creep), 0.0) / BREEDS[HERO].speed * TICKS_PER_S
            lands_at = max(tick + walking, me.ready_at) + me.windup + _flight(me, creep)
            if 0 < _health_at(lane, place, lands_at) <= dealt(me, creep, me.damage):
                chosen = place
    return chosen


@rule
def _health_at(lane: Lane, place: int, later: float) -> float:
    """If the creeps and towers that attack it keep at it."""
    creep, tick = lane.bodies[place], lane.match.tick
    health = creep.health
    for shot in lane.shots[: lane.match.shots]:
        if shot.target == place and tick + apart(shot, creep) / shot.speed < later:
            health -= dealt(lane.bodies[shot.shooter], creep, lane.bodies[shot.shooter].damage)
    for other in lane.bodies[TOWERS : lane.match.bodies]:
        if other.target == place and apart(other, creep) <= full_reach(other, creep):
            strikes_at = other.strikes_at if other.swinging else max(other.ready_at, tick) + other.windup
            blows = max((later - strikes_at - _flight(other, creep)) // other.period + 1, 0.0)
            health -= blows * dealt(other, creep, other.damage)
    return health


@rule
def _flight(body: Record, target: Record) -> float:
    """In ticks."""
    speed = BREEDS[body.breed].shot_speed
    return apart(body, target) / speed * TICKS_PER_S if speed else 0.0


@rule
def _raze_for(lane: Lane, team: int) -> int:
    """One that would land on the other hero, as they stand."""
    me, foe = lane.bodies[team], lane.bodies[1 - team]
    for raze in range(RAZES):
        x, y = me.x + me.ahead_x * RAZE_REACH[raze], me.y + me.ahead_y * RAZE_REACH[raze]
        if can_raze(lane, team, raze) and length(foe.x - x, foe.y - y) <= _RAZE_SLACK:
            return raze
    return NOBODY


@rule
def _push_target(lane: Lane, team: int) -> int:
    """With the lane to itself: the tower while that shoots at creeps, or else a creep that is far from dying."""
    me, tower = lane.bodies[team], lane.bodies[TOWERS + 1 - team]
    if tower.target >= CREEPS and apart(me, tower) < 1200 and _creeps_near(lane, team, tower) >= 2:
        return TOWERS + 1 - team
    chosen, most = NOBODY, _FAR_FROM_DYING
    for place in range(CREEPS, lane.match.bodies):
        creep = lane.bodies[place]
        is_busy = creep.team != team and creep.target >= TOWERS and apart(me, creep) <= _FARMS_WITHIN
        if is_busy and can_attack(lane, team, place) and creep.health > most:
            chosen, most = place, creep.health
    return chosen


@rule
def _creeps_near(lane: Lane, team: int, tower: Record) -> int:
    count = 0
    for creep in lane.bodies[CREEPS : lane.match.bodies]:
        count += creep.alive and creep.team == team and apart(creep, tower) <= full_reach(tower, creep)
    return count


@rule
def _take_position(lane: Lane, team: int) -> None:
    """Behind its foremost creep, or at its tower, and never in reach of the other tower."""
    me, front, tower = lane.bodies[team], lane.bodies[TOWERS + team], lane.bodies[TOWERS + 1 - team]
    forward = 1 - 2 * team
    for creep in lane.bodies[CREEPS : lane.match.bodies]:
        if creep.alive and creep.team == team and (creep.x + creep.y - front.x - front.y) * forward > 0:
            front = creep
    to_tower = (tower.x + tower.y - front.x - front.y) * forward * 0.5**0.5
    back = max(_BEHIND_CREEPS, full_reach(tower, me) + 120 - to_tower) * forward * 0.5**0.5
    if length(front.x - back - me.x, front.y - back - me.y) > 100 or lane.heroes[team].order:
        order_move(lane, team, front.x - back, front.y - back)
