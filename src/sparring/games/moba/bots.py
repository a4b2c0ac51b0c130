"""The scripted hero. It sees what a policy sees, and has the same choices. Shapes: as in `actions`."""

import numpy as np

from sparring.games.moba import actions, facts
from sparring.games.moba.actions import MOVES, use
from sparring.games.moba.sight import Sight

_WOUNDED = 0.3  # of its health
_MELEE = 2500
_BEHIND_FRONT, _CLOSE_ENOUGH = 1500, 1200
_TOWER_MARGIN = 2000  # about one frame's walk
_Rules = list[tuple[np.ndarray, np.ndarray | int]]  # when, and what


def scripted(sight: Sight, mask: np.ndarray) -> np.ndarray:
    """[M, H] the first rule that applies and is legal."""
    chosen = np.full(sight.x.shape, actions.hold(sight.layout))
    places = mask.shape[2] * np.arange(chosen.size).reshape(chosen.shape)
    for applies, choice in reversed(_lane(sight) if sight.layout.is_lane else _fight(sight)):
        chosen = np.where(applies & mask.take(places + choice), choice, chosen)
    return chosen


def _lane(sight: Sight) -> _Rules:
    layout, present, distance = sight.layout, sight.present, sight.target_distance
    health, hp = sight.health[:, : layout.heroes], sight.of_targets(sight.moment.units["hp"])
    rival_health, rival_seen, minions = health[:, ::-1], present[:, :, 1], present[:, :, 2:].sum(2)
    towered = sight.of_pairs(sight.under_tower)
    covered = (sight.cover >= 2) & (sight.verdict.hurt < 0.08)  # a tower's shot takes more than that
    exposed = ~covered & (distance[:, :, 0] <= facts.TOWER_REACH)
    open_to = present & (covered[:, :, None] | ~towered)
    finishing = rival_seen & (hp[:, :, 1] < 2.5 * sight.me["att"]) & (distance[:, :, 1] < 2 * _MELEE)
    wounded = (health < _WOUNDED) & ~finishing
    rival_open = rival_seen & ~towered[:, :, 1]
    has_edge = (health > rival_health + 0.15) & (minions <= 3)
    is_pressed = (distance[:, :, 1] < _MELEE) & (health > rival_health - 0.15)
    escorted = (sight.front > sight.x - facts.SIGHT / 2) | (sight.x < -facts.OUTER_TOWER[0] + facts.SIGHT / 2)
    minion = 2 + open_to[:, :, 2:].argmax(2)  # the weakest
    has_minion = open_to[:, :, 2:].any(2)
    heroes = sight.moment.heroes
    clears = has_minion & (minions >= 3) & ~rival_seen & (heroes["mp"] > 0.7 * heroes["maxmp"])
    limit = np.where(sight.cover >= 2, facts.OUTER_TOWER[0], facts.OUTER_TOWER[0] - facts.TOWER_REACH - _TOWER_MARGIN)
    ahead = np.minimum(sight.front - _BEHIND_FRONT, limit) - sight.x
    back = actions.nearest_direction(actions.SHELTER[0] - sight.x, actions.SHELTER[1] - sight.z)
    unsheltered = np.hypot(actions.SHELTER[0] - sight.x, actions.SHELTER[1] - sight.z) > _MELEE
    return [
        (wounded & ~present.any(2), actions.retreat(layout)),
        (wounded & unsheltered, back),
        (exposed & ~finishing, MOVES // 2),
        *_skills(sight, np.ones_like(minion), (rival_open | finishing)),
        (finishing | (rival_open & (has_edge | is_pressed)), use(layout, facts.BASIC, 1)),
        (open_to[:, :, 2] & (hp[:, :, 2] <= 1.3 * sight.me["att"]), use(layout, facts.BASIC, 2)),
        (covered, use(layout, facts.BASIC, 0)),
        (clears, use(layout, 1, minion)),
        (has_minion & escorted, use(layout, facts.BASIC, minion)),
        (np.abs(ahead) > _CLOSE_ENOUGH, actions.nearest_direction(ahead, -sight.z)),
    ]


def _fight(sight: Sight) -> _Rules:
    """Everyone goes for a weak rival who is near, so the team's fire gathers by itself."""
    effort = sight.of_targets(sight.moment.units["hp"]) + 0.1 * sight.target_distance
    target, any_seen = np.where(sight.present, effort, np.inf).argmin(2), np.any(sight.present, axis=2)
    return [
        *_skills(sight, target, any_seen),
        (any_seen, use(sight.layout, facts.BASIC, target)),
        (~any_seen, actions.retreat(sight.layout)),
    ]


def _skills(sight: Sight, target: np.ndarray, wanted: np.ndarray) -> _Rules:
    """The strongest first. One that is cast on the hero itself waits until the target is close."""
    distance = np.take_along_axis(sight.target_distance, target[:, :, None], 2)[:, :, 0]
    rules: _Rules = []
    for slot in (3, 2, 1):
        aimed = facts.CAST_RANGE[sight.kinds, slot] > 0
        close = distance < np.maximum(0.8 * facts.EFFECT_RADIUS[sight.kinds, slot], _MELEE)
        rules.append((wanted & (aimed | close), use(sight.layout, slot, target * aimed)))
    return rules
