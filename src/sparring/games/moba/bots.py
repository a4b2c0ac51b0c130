"""The scripted hero. It sees what a policy sees, and has the same choices. Shapes: as in `actions`.

It takes the action of the first rule that applies and is legal.
"""

import math

import numpy as np

from sparring.compiling import Record, compiler, rule
from sparring.games.moba.actions import MOVES, SHELTER, choice_of, nearest_direction
from sparring.games.moba.constants import BASIC, CAST_RANGE, EFFECT_RADIUS, OUTER_TOWER, SIGHT, TOWER_REACH
from sparring.games.moba.snapshot import NONE
from sparring.games.moba.view import AgentView

_WOUNDED, _EDGE, _TOWER_SHOT = np.float32(0.3), np.float32(0.15), np.float32(0.08)  # shares of its health
_MELEE = 2500
_BEHIND_FRONT, _CLOSE_ENOUGH = 1500, 1200
_TOWER_MARGIN = 2000  # about one frame's walk
_compiled = compiler(__file__)


def scripted(view: AgentView, mask: np.ndarray) -> np.ndarray:  # [M, H]
    seen = view.snapshot.units, view.snapshot.heroes, view.seats, view.targets, view.outcome.hurt
    return _choose(seen, mask, view.layout.is_lane)


@_compiled
def _choose(seen: tuple, masks: np.ndarray, is_lane: bool) -> np.ndarray:
    units, heroes, seats, targets, hurt = seen
    chosen = np.empty(seats.shape, np.int64)
    for at in np.ndindex(seats.shape):
        if is_lane:
            rival = seats[at[0], 1 - at[1]]
            chosen[at] = _lane(units[at], heroes[at], seats[at], rival, targets[at], hurt[at], masks[at])
        else:
            chosen[at] = _fight(seats[at], targets[at], masks[at])
    return chosen


@rule
def _lane(
    me: Record, hero: Record, own: Record, enemy: Record, targets: np.ndarray, hurt: float, mask: np.ndarray
) -> int:
    tower, rival, count, retreat = targets[0], targets[1], len(targets), len(mask) - 1
    covered = own.cover >= 2 and hurt < _TOWER_SHOT
    minions, minion = 0, NONE  # in sight, and the weakest that is safe to attack
    for place in range(count - 1, 1, -1):
        minions += targets[place].present
        minion = place if targets[place].present and (covered or not targets[place].towered) else minion
    finishing = rival.present and rival.hp < 2.5 * me.att and rival.distance < 2 * _MELEE
    if own.health < _WOUNDED and not finishing:
        if not (tower.present or rival.present or minions):
            return retreat
        back = int(nearest_direction(SHELTER[0] - own.x, SHELTER[1] - own.z))
        if math.hypot(SHELTER[0] - own.x, SHELTER[1] - own.z) > _MELEE and mask[back]:
            return back
    if not covered and tower.distance <= TOWER_REACH and not finishing and mask[MOVES // 2]:
        return MOVES // 2
    if finishing or (rival.present and not rival.towered):
        skill = _skill(own, targets, 1, mask)
        if skill != NONE:
            return skill
        has_edge = own.health > enemy.health + _EDGE and minions <= 3
        is_pressed = rival.distance < _MELEE and own.health > enemy.health - _EDGE
        if finishing or has_edge or is_pressed:
            return choice_of(count, BASIC, 1)
    if minion == 2 and targets[2].hp <= 1.3 * me.att:
        return choice_of(count, BASIC, 2)
    if covered and tower.present:
        return choice_of(count, BASIC, 0)
    if minion != NONE:
        if minions >= 3 and not rival.present and hero.mp > 0.7 * hero.maxmp and mask[choice_of(count, 1, minion)]:
            return choice_of(count, 1, minion)
        if own.front > own.x - SIGHT / 2 or own.x < -OUTER_TOWER[0] + SIGHT / 2:  # it has an escort
            return choice_of(count, BASIC, minion)
    limit = OUTER_TOWER[0] if own.cover >= 2 else OUTER_TOWER[0] - TOWER_REACH - _TOWER_MARGIN
    ahead = min(own.front - _BEHIND_FRONT, limit) - own.x
    way = int(nearest_direction(ahead, -own.z))
    return way if abs(ahead) > _CLOSE_ENOUGH and mask[way] else retreat - 1  # or else it holds


@rule
def _fight(own: Record, targets: np.ndarray, mask: np.ndarray) -> int:
    """Each hero attacks a rival that is weak and near, so the team tends to focus its fire."""
    best, least = NONE, math.inf
    for place in range(len(targets)):
        effort = targets[place].hp + 0.1 * targets[place].distance
        if targets[place].present and effort < least:
            best, least = place, effort
    if best == NONE:
        return len(mask) - 1  # retreat
    skill = _skill(own, targets, best, mask)
    return choice_of(len(targets), BASIC, best) if skill == NONE else skill


@rule
def _skill(own: Record, targets: np.ndarray, place: int, mask: np.ndarray) -> int:
    """The strongest that is legal, or NONE. One that is cast on the hero itself waits until the target is close."""
    for slot in (3, 2, 1):
        aimed = CAST_RANGE[own.kind, slot] > 0
        close = targets[place].distance < max(0.8 * EFFECT_RADIUS[own.kind, slot], _MELEE)
        choice = choice_of(len(targets), slot, place * aimed)
        if (aimed or close) and mask[choice]:
            return choice
    return NONE
