"""Creep waves and towers: when they appear, and whom they attack."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator import constants
from sparring.games.dota.simulator.combat import face, play_attack, set_target, walk
from sparring.games.dota.simulator.constants import CREEP_SPAWNS, SIEGE, STATS, WAVE, WAYPOINTS
from sparring.games.dota.simulator.state import (
    BODIES,
    CREEPS,
    NOBODY,
    TOWERS,
    MatchState,
    distance,
    full_reach,
    is_creep,
    is_protected,
    length,
)
from sparring.games.dota.world import IDLE, TICKS_PER_S

_SEARCH_TICKS = 3  # between searches for a target
_AT_WAYPOINT = 300.0


@rule
def spawn(state: MatchState, index: int, unit_type: int, team: int, x: float, y: float) -> None:
    body, base, match = state.bodies[index], STATS[unit_type], state.match
    match.serials += 1
    match.bodies = max(match.bodies, index + 1)
    body.unit_type, body.team, body.serial, body.level, body.x, body.y = unit_type, team, match.serials, 1, x, y
    body.health, body.health_max, body.damage, body.armour = base.health, base.health, base.damage, base.armour
    body.period, body.windup = int(base.period_s * TICKS_PER_S), int(base.windup_s * TICKS_PER_S + 0.5)
    body.alive, body.swinging, body.seen, body.activity = True, False, False, IDLE
    body.target, body.waypoint, body.ready_at, body.aggro_until = NOBODY, 0, match.tick, match.tick
    face(body, WAYPOINTS[team, 0, 0], WAYPOINTS[team, 0, 1])


@rule
def send_waves(state: MatchState) -> None:
    """The teams alternate in taking the lower indices, because those move first."""
    tick, index = state.match.tick, CREEPS
    for number in range(len(WAVE)):
        unit_type, ahead, aside = WAVE[number, 0], WAVE[number, 1], WAVE[number, 2]
        if unit_type == SIEGE and (tick == 0 or tick % constants.SIEGE_TICKS):
            continue
        for turn in range(2):
            team = (turn + number + state.match.rng_state) % 2
            while index < BODIES and state.bodies[index].alive:
                index += 1
            if index < BODIES:
                spawn(state, index, unit_type, team, CREEP_SPAWNS[team, 0], CREEP_SPAWNS[team, 1])
                body = state.bodies[index]
                body.x += ahead * body.ahead_x - aside * body.ahead_y
                body.y += ahead * body.ahead_y + aside * body.ahead_x
                body.aside = aside


@rule
def draw_aggro(state: MatchState, team: int) -> None:
    """Makes nearby enemy creeps, and a tower in range, target a hero that was ordered to attack the other hero."""
    hero, attacker, tick = state.bodies[team], state.heroes[team], state.match.tick
    if tick < attacker.aggro_ready_at:
        return
    for body in state.bodies[TOWERS : state.match.bodies]:
        reach = constants.AGGRO_REACH if is_creep(body) else full_reach(body, hero)
        if body.alive and body.team != team and distance(body, hero) <= reach:
            set_target(body, team)
            body.aggro_until = tick + constants.AGGRO_TICKS
            attacker.aggro_ready_at = tick + constants.AGGRO_PAUSE_TICKS


@rule
def play_unit(state: MatchState, index: int) -> None:
    """Plays one tick of a creep or a tower."""
    body, tick = state.bodies[index], state.match.tick
    body.health = min(body.health + STATS[body.unit_type].regen / TICKS_PER_S, body.health_max)
    if body.target != NOBODY and not body.swinging:
        is_chasing = is_creep(body) and tick < body.aggro_until
        if not is_chasing and not _can_acquire(body, state.bodies[body.target]):
            body.target = NOBODY
    # A tower keeps its target. A creep switches from a hero or a tower to a creep.
    may_switch = body.target == NOBODY or (is_creep(body) and body.target < CREEPS and tick >= body.aggro_until)
    if may_switch and not body.swinging and tick % _SEARCH_TICKS == 0:
        set_target(body, _choose_target(state, body))
    if body.target != NOBODY:
        play_attack(state, index)
    elif is_creep(body):
        _march(body)
    else:
        body.activity = IDLE


@rule
def _can_acquire(body: Record, other: Record) -> bool:
    return distance(body, other) <= max(STATS[body.unit_type].acquire_range, full_reach(body, other))


@rule
def _choose_target(state: MatchState, body: Record) -> int:
    """Returns the nearest creep that it can acquire, or else the nearest hero or tower."""
    chosen, lowest = NOBODY, 1e9
    for index in range(state.match.bodies):
        other = state.bodies[index]
        if other.alive and other.team != body.team and abs(other.x - body.x) < 1000 and _can_acquire(body, other):
            rank = distance(body, other) + (0 if is_creep(other) else 10_000)
            if rank < lowest and not is_protected(other, state.match.tick):
                chosen, lowest = index, rank
    return chosen


@rule
def _march(body: Record) -> None:
    forward = 1 - 2 * body.team
    shift = body.aside * forward * 0.7  # the lane runs along the diagonal
    x, y = WAYPOINTS[body.team, body.waypoint, 0] - shift, WAYPOINTS[body.team, body.waypoint, 1] + shift
    is_past = (body.x - x + body.y - y) * forward > 0
    if body.waypoint < WAYPOINTS.shape[1] - 1 and (is_past or length(body.x - x, body.y - y) < _AT_WAYPOINT):
        body.waypoint += 1
    walk(body, x, y)
