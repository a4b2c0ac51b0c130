"""Infers a hero's action from the frames that followed it, to imitate a person. Shapes: as in `actions`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparring.core.game import Status, Step, Taken
from sparring.core.spec import DEFAULT
from sparring.games.moba import actions, constants
from sparring.games.moba.actions import legal
from sparring.games.moba.observation import observe
from sparring.games.moba.rules import Outcome
from sparring.games.moba.snapshot import NONE, Layout, Snapshot
from sparring.games.moba.view import AgentView

FRAMES_NEEDED = 3
_KEPT = FRAMES_NEEDED + 1
_STILL = 100  # a hero that went less far stood still
_STRAIGHT_AT = np.cos(np.radians(12))
_ON_A_DIRECTION = np.cos(np.radians(0.5))
_AIM_SLACK = 3000


def infer(view: AgentView, mask: np.ndarray, following: Sequence[Snapshot]) -> np.ndarray:
    """[M, H] a legal choice: a skill, or else an attack, or else a move, or else hold.

    An attack lasts longer than a frame. So a hero also counts as attacking while it waits for its next swing, and
    while it walks straight at an enemy.
    """
    layout, after = view.layout, following[0]
    slot = after.heroes["cast"]
    aims = [_aim(view, following[n:]) for n in range(len(following))]
    dx, dz = ((after.units[axis][:, : layout.heroes] - view.me[axis]) * layout.facing for axis in "xz")
    walked, direction = np.hypot(dx, dz), actions.nearest_direction(dx, dz).astype(int)
    moved = (walked > _STILL) & (after.units["hp"][:, : layout.heroes] > 0)
    next_swing = np.full(slot.shape, NONE)
    for snapshot, aim in reversed(list(zip(following, aims, strict=True))):
        cast = snapshot.heroes["cast"]
        next_swing = np.where(cast == constants.BASIC, aim, np.where(cast == NONE, next_swing, NONE))
    # Standing still is a choice of its own only if the hero could have swung in this frame.
    cooling = view.snapshot.heroes["cooldown"][:, :, constants.BASIC] > 0
    waited_for = np.where(next_swing == NONE, _last_target(view), next_swing)
    rules = [
        (slot == constants.RECALL, np.asarray(actions.retreat(layout))),
        ((slot >= 0) & (slot < constants.SLOTS) & (aims[0] != NONE), actions.choice_of(layout.targets, slot, aims[0])),
        (~moved & cooling & (waited_for != NONE), actions.choice_of(layout.targets, constants.BASIC, waited_for)),
        _chase(view, after, dx, dz, moved, direction),
        (moved, direction),
    ]
    chosen = np.full(slot.shape, actions.hold(layout))
    for applies, choice in reversed(rules):
        is_legal = np.take_along_axis(mask, (choice * applies)[:, :, None], 2)[:, :, 0]
        chosen = np.where(applies & is_legal, choice, chosen)
    return chosen


def _first(matches: np.ndarray) -> np.ndarray:
    """[M, H] the index of the first true entry of [M, H, T], or NONE."""
    return np.where(matches.any(2), matches.argmax(2), NONE)


def _aim(view: AgentView, snapshots: Sequence[Snapshot]) -> np.ndarray:
    """[M, H] the target of what a hero began in the first of these snapshots, or NONE."""
    heroes, units = snapshots[0].heroes, view.snapshot.units
    slot, ids = np.clip(heroes["cast"], 0, constants.SLOTS - 1), view.of_targets(units["id"])
    named = _first(view.present & (ids == heroes["target"][:, :, None]))
    on_self = (heroes["target"] == view.me["id"]) | (constants.CAST_RANGE[view.kinds, slot] == 0)
    off = np.hypot(*(view.of_targets(units[axis]) - heroes[f"aim_{axis}"][:, :, None] for axis in "xz"))
    off = np.where(view.present & (heroes["aimed"] != 0)[:, :, None], off, np.inf)
    off[:, :, 0] = np.inf
    hit = np.zeros_like(view.present)
    for snapshot in reversed(snapshots):
        now = view.of_pairs(snapshot.damages["hits"]) >> slot[:, :, None] & 1 != 0
        now &= view.present & (view.of_targets(snapshot.units["id"]) == ids)
        hit = np.where(now.any(2, keepdims=True), now, hit)
    # Targets are listed rivals first and then weakest first, except that the tower leads.
    struck = np.where(hit[:, :, 1:].any(2), 1 + hit[:, :, 1:].argmax(2), _first(hit))
    found = [(slot > 0) & on_self, heroes["target"] != 0, off.min(2) < _AIM_SLACK]
    return np.select(found, [0, named, off.argmin(2)], struck)


def _last_target(view: AgentView) -> np.ndarray:
    """[M, H] whom the hero swung at or struck in the frame that has just ended, or NONE."""
    named = view.of_targets(view.snapshot.units["id"]) == view.snapshot.heroes["target"][:, :, None]
    struck = view.of_pairs(view.snapshot.damages["hits"]) & 1 != 0
    return _first(view.present & (struck | named & (view.snapshot.heroes["cast"] == constants.BASIC)[:, :, None]))


def _chase(
    view: AgentView, after: Snapshot, dx: np.ndarray, dz: np.ndarray, moved: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns [M, H] whether the hero walked straight at a target's mean position, and the attack on that target."""
    facing, length = view.layout.facing[:, None], np.maximum(np.hypot(dx, dz), 1)
    before = view.snapshot.units
    later = np.where(before["id"] == after.units["id"], after.units, before)  # one that has left keeps its last place
    x, z = ((view.of_targets(before[axis] + later[axis]) / 2 - view.me[axis][:, :, None]) * facing for axis in "xz")
    bearing = (x * dx[:, :, None] + z * dz[:, :, None]) / (np.maximum(np.hypot(x, z), 1) * length[:, :, None])
    bearing = np.where(view.present, bearing, -1)
    exact = (actions.DIRECTIONS[0, direction] * dx + actions.DIRECTIONS[1, direction] * dz) / length > _ON_A_DIRECTION
    chases = moved & (bearing.max(2) > _STRAIGHT_AT) & ~exact
    return chases, actions.choice_of(view.layout.targets, constants.BASIC, bearing.argmax(2))


class PersonTracker:
    """Reports a person's seat three frames late, when their action can be inferred."""

    def __init__(self, layout: Layout, slots: int, hero_id: int) -> None:
        self._layout, self._slots, self._hero_id = layout, slots, hero_id
        self._snapshots = Snapshot.empty(layout, slots * _KEPT)  # a ring buffer for each slot
        self._outcomes: Outcome | None = None

    def seats(self, view: AgentView) -> np.ndarray:
        return view.me["id"] == self._hero_id

    def delay(self, step: Step, view: AgentView, players: np.ndarray) -> Step:
        """Gives the person's seat its earlier observation, rewards and turn. `players` [M, H] marks non-bots."""
        now, seats = view.outcome, self.seats(view)
        kept = self._outcomes = self._outcomes or now.blank(self._slots * _KEPT)
        places = [step.matches * _KEPT + (now.frame - age) % _KEPT for age in range(FRAMES_NEEDED, -1, -1)]
        self._snapshots[places[-1]], kept[places[-1]] = view.snapshot, now
        then = AgentView(self._layout, self._snapshots[places[0]], kept[places[0]])
        mask = legal(then)
        chosen = infer(then, mask, [self._snapshots[place] for place in places[1:]])
        known = [(now.frame >= age)[:, None, None] for age in range(FRAMES_NEEDED, -1, -1)]
        rewards = then.outcome.rewards * known[0]
        ended = (step.status != Status.RUNNING)[:, None, None]  # the final step gets all remaining rewards
        for place, is_known in zip(places[1:], known[1:], strict=True):
            rewards += kept.rewards[place] * (is_known & ended)
        acts = then.outcome.deciding & known[0][:, :, 0] & players & (step.status == Status.RUNNING)[:, None]
        own = seats[:, :, None]
        late, was_out = own & ~ended, (then.outcome.deaths > 0) & known[0][:, 0]
        return replace(
            step,
            observations={DEFAULT: {"state": np.where(late, observe(then), step.observations[DEFAULT]["state"])}},
            masks={DEFAULT: {"action": np.where(late, mask, step.masks[DEFAULT]["action"])}},
            acting=np.where(seats, acts, step.acting),
            rewards=np.where(own, rewards, step.rewards),
            reward_ages=np.where(own, then.outcome.ages * ~ended, now.ages),
            left=None if step.left is None else np.where(late[:, :, 0], was_out, step.left),
            taken=Taken(seats & (acts | ~players), {DEFAULT: {"action": chosen.astype(np.int32)}}),
        )
