"""Works out what a hero chose from the frames that followed. Shapes: as in `actions`."""

from collections.abc import Sequence

import numpy as np

from sparring.games.moba import actions, facts
from sparring.games.moba.moment import NONE, Moment
from sparring.games.moba.sight import Sight

FRAMES_NEEDED = 3
_STILL = 100  # a hero that went less far stood still
_STRAIGHT_AT = np.cos(np.radians(12))
_ON_A_DIRECTION = np.cos(np.radians(0.5))
_AIM_SLACK = 3000


def infer(sight: Sight, mask: np.ndarray, following: Sequence[Moment]) -> np.ndarray:
    """[M, H] a legal choice: a skill, or else an attack, or else a move, or else hold.

    An attack lasts longer than a frame. So a hero also counts as attacking while it waits for its next swing, and
    while it walks straight at an enemy.
    """
    layout, after = sight.layout, following[0]
    slot = after.heroes["cast"]
    aims = [_aim(sight, following[n:]) for n in range(len(following))]
    dx, dz = ((after.units[axis][:, : layout.heroes] - sight.me[axis]) * layout.facing for axis in "xz")
    walked, direction = np.hypot(dx, dz), actions.nearest_direction(dx, dz)
    moved = (walked > _STILL) & (after.units["hp"][:, : layout.heroes] > 0)
    next_swing = np.full(slot.shape, NONE)
    for moment, aim in reversed(list(zip(following, aims, strict=True))):
        cast = moment.heroes["cast"]
        next_swing = np.where(cast == facts.BASIC, aim, np.where(cast == NONE, next_swing, NONE))
    # Standing still is a choice of its own only if the hero could have swung in this frame.
    cooling = sight.moment.heroes["cooldown"][:, :, facts.BASIC] > 0
    waited_for = np.where(next_swing == NONE, _last_target(sight), next_swing)
    rules = [
        (slot == facts.RECALL, np.asarray(actions.retreat(layout))),
        ((slot >= 0) & (slot < facts.SLOTS) & (aims[0] != NONE), actions.use(layout, slot, aims[0])),
        (~moved & cooling & (waited_for != NONE), actions.use(layout, facts.BASIC, waited_for)),
        _chase(sight, after, dx, dz, moved, direction),
        (moved, direction),
    ]
    chosen = np.full(slot.shape, actions.hold(layout))
    for applies, choice in reversed(rules):
        is_legal = np.take_along_axis(mask, (choice * applies)[:, :, None], 2)[:, :, 0]
        chosen = np.where(applies & is_legal, choice, chosen)
    return chosen


def _first(matches: np.ndarray) -> np.ndarray:
    """[M, H] from [M, H, T]."""
    return np.where(matches.any(2), matches.argmax(2), NONE)


def _aim(sight: Sight, moments: Sequence[Moment]) -> np.ndarray:
    """[M, H] the target of what a hero began in the first of these moments, or NONE."""
    heroes, units = moments[0].heroes, sight.moment.units
    slot, ids = np.clip(heroes["cast"], 0, facts.SLOTS - 1), sight.of_targets(units["id"])
    named = _first(sight.present & (ids == heroes["target"][:, :, None]))
    on_self = (heroes["target"] == sight.me["id"]) | (facts.CAST_RANGE[sight.kinds, slot] == 0)
    off = np.hypot(*(sight.of_targets(units[axis]) - heroes[f"aim_{axis}"][:, :, None] for axis in "xz"))
    off = np.where(sight.present & (heroes["aimed"] != 0)[:, :, None], off, np.inf)
    off[:, :, 0] = np.inf
    hit = np.zeros_like(sight.present)
    for moment in reversed(moments):
        now = sight.of_pairs(moment.blows["hits"]) >> slot[:, :, None] & 1 != 0
        now &= sight.present & (sight.of_targets(moment.units["id"]) == ids)
        hit = np.where(now.any(2, keepdims=True), now, hit)
    # Targets are listed rivals first and then weakest first, except that the tower leads.
    struck = np.where(hit[:, :, 1:].any(2), 1 + hit[:, :, 1:].argmax(2), _first(hit))
    found = [(slot > 0) & on_self, heroes["target"] != 0, off.min(2) < _AIM_SLACK]
    return np.select(found, [0, named, off.argmin(2)], struck)


def _last_target(sight: Sight) -> np.ndarray:
    """[M, H] whom the hero swung at or struck in the frame that has just ended, or NONE."""
    named = sight.of_targets(sight.moment.units["id"]) == sight.moment.heroes["target"][:, :, None]
    struck = sight.of_pairs(sight.moment.blows["hits"]) & 1 != 0
    return _first(sight.present & (struck | named & (sight.moment.heroes["cast"] == facts.BASIC)[:, :, None]))


def _chase(
    sight: Sight, after: Moment, dx: np.ndarray, dz: np.ndarray, moved: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the walk led straight at a target, on its way from one frame's place to the next's; and that attack."""
    facing, length = sight.layout.facing[:, None], np.maximum(np.hypot(dx, dz), 1)
    before = sight.moment.units
    later = np.where(before["id"] == after.units["id"], after.units, before)  # one that has left keeps its last place
    x, z = ((sight.of_targets(before[axis] + later[axis]) / 2 - sight.me[axis][:, :, None]) * facing for axis in "xz")
    bearing = (x * dx[:, :, None] + z * dz[:, :, None]) / (np.maximum(np.hypot(x, z), 1) * length[:, :, None])
    bearing = np.where(sight.present, bearing, -1)
    exact = (actions.DIRECTIONS[0, direction] * dx + actions.DIRECTIONS[1, direction] * dz) / length > _ON_A_DIRECTION
    chases = moved & (bearing.max(2) > _STRAIGHT_AT) & ~exact
    return chases, actions.use(sight.layout, facts.BASIC, bearing.argmax(2))
