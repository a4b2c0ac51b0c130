"""Each hero's observation vector, and the critic's state. Shapes: as in `view`.

Each rule writes its numbers into `out` from the place `at` on, and returns the place after them.
"""

import math

import numpy as np

from sparring.compiling import Record, Records, compiler, rule
from sparring.games.moba.constants import FIGHT_RADIUS, HEROES, SIGHT, SLOTS, TOWER_REACH
from sparring.games.moba.rules import LANE_HALF_LENGTH
from sparring.games.moba.snapshot import Layout
from sparring.games.moba.view import AgentView, distance, health_of, is_ready

_PUBLIC, _PRIVATE, _PLACE = 7 + len(HEROES), 9, 4
_LANE, _MINION = 12, 6
_compiled = compiler(__file__)


def size_of(layout: Layout) -> int:
    others = (layout.heroes - 1) * (_PLACE + _PUBLIC)
    return _PUBLIC + _PRIVATE + others + (_LANE + _MINION * layout.minion_targets if layout.is_lane else 2)


def state_size_of(layout: Layout) -> int:
    return 1 + layout.heroes * (2 + _PUBLIC)


def observe(view: AgentView) -> np.ndarray:
    """[M, H, size]"""
    out, outcome = np.zeros((*view.seats.shape, size_of(view.layout)), np.float32), view.outcome
    seen = view.snapshot.units, view.snapshot.heroes, view.alive, view.seats, view.targets
    _observe(seen, _public(view), (outcome.hurt, outcome.deaths, outcome.radius), view.layout.is_lane, out)
    return out


def state_of(view: AgentView) -> np.ndarray:
    """[M, team, size] every hero, seen or not, for a central critic. The team's own come first."""
    layout, count = view.layout, len(view.seats)
    rows = np.concatenate([np.stack([view.seats["x"], view.seats["z"]], 2) / FIGHT_RADIUS, _public(view)], axis=2)
    rows *= view.alive[:, : layout.heroes, None]
    ones, zeros = rows.reshape(count, 2, layout.team_size * rows.shape[2]).swapaxes(0, 1)
    radius = (view.outcome.radius / FIGHT_RADIUS)[:, None]
    return np.stack([np.hstack([radius, zeros, ones]), np.hstack([radius, ones, zeros])], axis=1, dtype=np.float32)


def _public(view: AgentView) -> np.ndarray:
    """[M, H, _PUBLIC] what anyone who sees a hero knows of it."""
    out = np.zeros((*view.seats.shape, _PUBLIC), np.float32)
    _write_public(view.snapshot.units, view.snapshot.heroes, view.seats, out)
    return out


@_compiled
def _write_public(units: Records, heroes: Records, seats: Records, public: np.ndarray) -> None:
    for match, seat in np.ndindex(seats.shape):
        me, hero, own, out = units[match, seat], heroes[match, seat], seats[match, seat], public[match, seat]
        at = _put(out, 0, (health_of(me), me.hp / 1000, hero.mp / max(hero.maxmp, 1), me.att / 100))
        at = _put(out, at, (is_ready(hero, 1), is_ready(hero, 2), is_ready(hero, 3)))
        if at + own.kind < len(out):  # a hero that is not known has no flag
            out[at + own.kind] = 1


@_compiled
def _observe(seen: tuple, public: np.ndarray, outcome: tuple, is_lane: bool, observations: np.ndarray) -> None:
    (all_units, heroes, alive, seats, all_targets), (hurt, deaths, radius) = seen, outcome
    size = seats.shape[1] // 2
    for match, seat in np.ndindex(seats.shape):
        units, hero, own, targets = all_units[match], heroes[match, seat], seats[match, seat], all_targets[match, seat]
        out = observations[match, seat]
        at = _put(out, _put(out, 0, public[match, seat]), (own.x / LANE_HALF_LENGTH, own.z / SIGHT))
        at = _put(out, at, (hero.speed / 5000, 1.0 * hero.locked, np.float64(hurt[match, seat])))
        for slot in range(SLOTS):
            at = _put(out, at, (hero.cooldown[slot] / max(hero.longest[slot], 1),))
        for target in targets[1 : 1 + size]:
            if target.present:
                _put(out, _put_place(out, at, target.dx, target.dz, target.distance), public[match, target.row])
            at += _PLACE + _PUBLIC
        if is_lane:
            at = _put(out, at, (deaths[match, seat], deaths[match, 1 - seat]))
            at = _put(out, _put(out, at, (not alive[match, 1 - seat],)), (health_of(units[2 + seat]),))
            _put_lane(out, _put(out, at, (health_of(units[3 - seat]),)), units[seat], own, targets)
            continue
        for mate in range(seat // size * size, (seat // size + 1) * size):
            other, me = units[mate], units[seat]
            if mate != seat and alive[match, mate] and other.team == 1 - seat // size:
                dx, dz = (other.x - me.x) * own.facing, (other.z - me.z) * own.facing
                _put(out, _put_place(out, at, dx, dz, distance(other, me)), public[match, mate])
            at += (_PLACE + _PUBLIC) * (mate != seat)
        _put(out, at, (radius[match] / FIGHT_RADIUS, (radius[match] - math.hypot(own.x, own.z)) / FIGHT_RADIUS))


@rule
def _put_lane(out: np.ndarray, at: int, me: Record, own: Record, targets: np.ndarray) -> int:
    tower, rival = targets[0], targets[1]
    at = _put(out, at, (min(tower.distance / TOWER_REACH, 2), 1.0 * (tower.distance <= TOWER_REACH), own.cover / 4))
    at = _put(out, at, (1.0 * (rival.towered and rival.present), min(max((own.front - own.x) / SIGHT, -2), 2)))
    at = _put(out, at, (own.escorts / 4, own.escort_hp / 1000))
    for minion in targets[2:]:
        if minion.present:
            swings = min(minion.hp / max(me.att, 1), 3)
            _put(out, _put_place(out, at, minion.dx, minion.dz, minion.distance), (minion.hp / 500, swings / 3))
        at += _MINION
    return at


@rule
def _put_place(out: np.ndarray, at: int, dx: float, dz: float, away: float) -> int:
    return _put(out, at, (1.0, dx / SIGHT, dz / SIGHT, away / SIGHT))


@rule
def _put(out: np.ndarray, at: int, numbers: tuple | np.ndarray) -> int:
    for place in range(len(numbers)):
        out[at + place] = numbers[place]
    return at + len(numbers)
