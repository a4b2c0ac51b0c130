"""Creep waves and towers: when they appear, and whom they attack."""

from sparring.compiling import Record, rule
from sparring.games.dota.simulator import figures
from sparring.games.dota.simulator.combat import aim, face, pursue, walk
from sparring.games.dota.simulator.figures import BREEDS, CREEP_SPAWNS, SIEGE, WAVE, WAYPOINTS
from sparring.games.dota.simulator.state import (
    BODIES,
    CREEPS,
    NOBODY,
    TOWERS,
    Lane,
    apart,
    full_reach,
    is_creep,
    is_protected,
    length,
)
from sparring.games.dota.world import IDLE, TICKS_PER_S

_LOOK_TICKS = 3  # between searches for a target
_AT_WAYPOINT = 300.0


@rule
def spawn(lane: Lane, place: int, breed: int, team: int, x: float, y: float) -> None:
    body, base, match = lane.bodies[place], BREEDS[breed], lane.match
    match.serials += 1
    match.bodies = max(match.bodies, place + 1)
    body.breed, body.team, body.serial, body.level, body.x, body.y = breed, team, match.serials, 1, x, y
    body.health, body.health_max, body.damage, body.armour = base.health, base.health, base.damage, base.armour
    body.period, body.windup = int(base.period_s * TICKS_PER_S), int(base.windup_s * TICKS_PER_S + 0.5)
    body.alive, body.swinging, body.seen, body.activity = True, False, False, IDLE
    body.target, body.leg, body.ready_at, body.angry_until = NOBODY, 0, match.tick, match.tick
    face(body, WAYPOINTS[team, 0, 0], WAYPOINTS[team, 0, 1])


@rule
def send_waves(lane: Lane) -> None:
    """The teams take turns at having the earlier places, which move first."""
    tick, place = lane.match.tick, CREEPS
    for member in range(len(WAVE)):
        breed, ahead, aside = WAVE[member, 0], WAVE[member, 1], WAVE[member, 2]
        if breed == SIEGE and (tick == 0 or tick % figures.SIEGE_TICKS):
            continue
        for turn in range(2):
            team = (turn + member + lane.match.dice) % 2
            while place < BODIES and lane.bodies[place].alive:
                place += 1
            if place < BODIES:
                spawn(lane, place, breed, team, CREEP_SPAWNS[team, 0], CREEP_SPAWNS[team, 1])
                body = lane.bodies[place]
                body.x += ahead * body.ahead_x - aside * body.ahead_y
                body.y += ahead * body.ahead_y + aside * body.ahead_x
                body.aside = aside


@rule
def provoke(lane: Lane, team: int) -> None:
    """A hero has been told to attack the other. The creeps near it, and a tower that reaches it, turn on it."""
    hero, state, tick = lane.bodies[team], lane.heroes[team], lane.match.tick
    if tick < state.provokes_at:
        return
    for body in lane.bodies[TOWERS : lane.match.bodies]:
        reach = figures.AGGRO_REACH if is_creep(body) else full_reach(body, hero)
        if body.alive and body.team != team and apart(body, hero) <= reach:
            aim(body, team)
            body.angry_until = tick + figures.AGGRO_TICKS
            state.provokes_at = tick + figures.AGGRO_PAUSE_TICKS


@rule
def play_unit(lane: Lane, place: int) -> None:
    """One tick of a creep or a tower."""
    body, tick = lane.bodies[place], lane.match.tick
    body.health = min(body.health + BREEDS[body.breed].regen / TICKS_PER_S, body.health_max)
    if body.target != NOBODY and not body.swinging:
        is_chasing = is_creep(body) and tick < body.angry_until
        if not is_chasing and not _notices(body, lane.bodies[body.target]):
            body.target = NOBODY
    # A tower stays on its target. A creep leaves a hero or a tower for a creep.
    is_open = body.target == NOBODY or (is_creep(body) and body.target < CREEPS and tick >= body.angry_until)
    if is_open and not body.swinging and tick % _LOOK_TICKS == 0:
        aim(body, _choose_target(lane, body))
    if body.target != NOBODY:
        pursue(lane, place)
    elif is_creep(body):
        _march(body)
    else:
        body.activity = IDLE


@rule
def _notices(body: Record, other: Record) -> bool:
    return apart(body, other) <= max(BREEDS[body.breed].notice, full_reach(body, other))


@rule
def _choose_target(lane: Lane, body: Record) -> int:
    """The nearest creep that it notices; failing that, the nearest hero or tower."""
    chosen, lowest = NOBODY, 1e9
    for place in range(lane.match.bodies):
        other = lane.bodies[place]
        if other.alive and other.team != body.team and abs(other.x - body.x) < 1000 and _notices(body, other):
            rank = apart(body, other) + (0 if is_creep(other) else 10_000)
            if rank < lowest and not is_protected(other, lane.match.tick):
                chosen, lowest = place, rank
    return chosen


@rule
def _march(body: Record) -> None:
    forward = 1 - 2 * body.team
    shift = body.aside * forward * 0.7  # the lane runs along the diagonal
    x, y = WAYPOINTS[body.team, body.leg, 0] - shift, WAYPOINTS[body.team, body.leg, 1] + shift
    is_past = (body.x - x + body.y - y) * forward > 0
    if body.leg < WAYPOINTS.shape[1] - 1 and (is_past or length(body.x - x, body.y - y) < _AT_WAYPOINT):
        body.leg += 1
    walk(body, x, y)
