"""The scripted hero. It sees what a policy sees, and has the same choices. Shapes: as in `actions`."""

import numpy as np

from sparring.games.moba import actions, constants
from sparring.games.moba.actions import MOVES, use
from sparring.games.moba.view import AgentView

_WOUNDED = 0.3  # of its health
_MELEE = 2500
_BEHIND_FRONT, _CLOSE_ENOUGH = 1500, 1200
_TOWER_MARGIN = 2000  # about one frame's walk
_Priorities = list[tuple[np.ndarray, np.ndarray | int]]  # pairs of a condition and an action, most urgent first


def scripted(view: AgentView, mask: np.ndarray) -> np.ndarray:
    """[M, H] the action of the first rule that applies and is legal."""
    chosen = np.full(view.x.shape, actions.hold(view.layout))
    places = mask.shape[2] * np.arange(chosen.size).reshape(chosen.shape)
    for applies, choice in reversed(_lane(view) if view.layout.is_lane else _fight(view)):
        chosen = np.where(applies & mask.take(places + choice), choice, chosen)
    return chosen


def _lane(view: AgentView) -> _Priorities:
    layout, present, distance = view.layout, view.present, view.target_distance
    health, hp = view.health[:, : layout.heroes], view.of_targets(view.snapshot.units["hp"])
    rival_health, rival_seen, minions = health[:, ::-1], present[:, :, 1], present[:, :, 2:].sum(2)
    towered = view.of_pairs(view.under_tower)
    covered = (view.cover >= 2) & (view.outcome.hurt < 0.08)  # a tower's shot takes more than that
    exposed = ~covered & (distance[:, :, 0] <= constants.TOWER_REACH)
    open_to = present & (covered[:, :, None] | ~towered)
    finishing = rival_seen & (hp[:, :, 1] < 2.5 * view.me["att"]) & (distance[:, :, 1] < 2 * _MELEE)
    wounded = (health < _WOUNDED) & ~finishing
    rival_open = rival_seen & ~towered[:, :, 1]
    has_edge = (health > rival_health + 0.15) & (minions <= 3)
    is_pressed = (distance[:, :, 1] < _MELEE) & (health > rival_health - 0.15)
    escorted = (view.front > view.x - constants.SIGHT / 2) | (view.x < -constants.OUTER_TOWER[0] + constants.SIGHT / 2)
    minion = 2 + open_to[:, :, 2:].argmax(2)  # the weakest
    has_minion = open_to[:, :, 2:].any(2)
    heroes = view.snapshot.heroes
    clears = has_minion & (minions >= 3) & ~rival_seen & (heroes["mp"] > 0.7 * heroes["maxmp"])
    limit = np.where(
        view.cover >= 2, constants.OUTER_TOWER[0], constants.OUTER_TOWER[0] - constants.TOWER_REACH - _TOWER_MARGIN
    )
    ahead = np.minimum(view.front - _BEHIND_FRONT, limit) - view.x
    back = actions.nearest_direction(actions.SHELTER[0] - view.x, actions.SHELTER[1] - view.z)
    unsheltered = np.hypot(actions.SHELTER[0] - view.x, actions.SHELTER[1] - view.z) > _MELEE
    return [
        (wounded & ~present.any(2), actions.retreat(layout)),
        (wounded & unsheltered, back),
        (exposed & ~finishing, MOVES // 2),
        *_skills(view, np.ones_like(minion), (rival_open | finishing)),
        (finishing | (rival_open & (has_edge | is_pressed)), use(layout, constants.BASIC, 1)),
        (open_to[:, :, 2] & (hp[:, :, 2] <= 1.3 * view.me["att"]), use(layout, constants.BASIC, 2)),
        (covered, use(layout, constants.BASIC, 0)),
        (clears, use(layout, 1, minion)),
        (has_minion & escorted, use(layout, constants.BASIC, minion)),
        (np.abs(ahead) > _CLOSE_ENOUGH, actions.nearest_direction(ahead, -view.z)),
    ]


def _fight(view: AgentView) -> _Priorities:
    """Each hero attacks a rival that is weak and near, so the team tends to focus its fire."""
    effort = view.of_targets(view.snapshot.units["hp"]) + 0.1 * view.target_distance
    target, any_seen = np.where(view.present, effort, np.inf).argmin(2), np.any(view.present, axis=2)
    return [
        *_skills(view, target, any_seen),
        (any_seen, use(view.layout, constants.BASIC, target)),
        (~any_seen, actions.retreat(view.layout)),
    ]


def _skills(view: AgentView, target: np.ndarray, wanted: np.ndarray) -> _Priorities:
    """Rules for the skills, strongest first. One that is cast on the hero itself waits until the target is close."""
    distance = np.take_along_axis(view.target_distance, target[:, :, None], 2)[:, :, 0]
    rules: _Priorities = []
    for slot in (3, 2, 1):
        aimed = constants.CAST_RANGE[view.kinds, slot] > 0
        close = distance < np.maximum(0.8 * constants.EFFECT_RADIUS[view.kinds, slot], _MELEE)
        rules.append((wanted & (aimed | close), use(view.layout, slot, target * aimed)))
    return rules
