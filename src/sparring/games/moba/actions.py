"""A hero's actions and their mask. Shapes: as in `view`, and A actions.

The actions are 8 directions; the basic attack and then each of three skills on each of T targets; hold; retreat.
A skill on target 0 is cast on the hero itself.
"""

from typing import Any

import numpy as np

from sparring.compiling import Records, compiler, rule
from sparring.games.moba import constants
from sparring.games.moba.constants import BASIC, CAST_RANGE, SLOTS, UNKNOWN_HERO
from sparring.games.moba.rules import in_lane
from sparring.games.moba.snapshot import Layout
from sparring.games.moba.view import AgentView, is_ready

MOVES = 8
_ANGLES = np.arange(MOVES) * (2 * np.pi / MOVES)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6).astype(np.float32)  # [x or z, direction]
SHELTER = (-constants.OUTER_TOWER[0] - 3000, -constants.OUTER_TOWER[1])  # behind one's own tower
STRIDE_S = 0.6  # a little over a frame, so that a hero does not halt between orders
_compiled = compiler(__file__)


def choices(layout: Layout) -> int:
    return MOVES + SLOTS * layout.targets + 2


def hold(layout: Layout) -> int:
    return choices(layout) - 2


def retreat(layout: Layout) -> int:
    return choices(layout) - 1


@rule
def choice_of(targets: int, slot: Any, target: Any) -> Any:
    """The action that uses a slot on one of so many targets."""
    return MOVES + slot * targets + target


@rule
def nearest_direction(dx: Any, dz: Any) -> Any:
    """As a float."""
    return np.rint(np.arctan2(dz, dx) * (MOVES / (2 * np.pi))) % MOVES


def describe(layout: Layout, choice: int) -> str:
    if choice < MOVES:
        return f"move {choice * 360 // MOVES}"
    if choice >= hold(layout):
        return "hold" if choice == hold(layout) else "retreat"
    slot, target = divmod(choice - MOVES, layout.targets)
    names = ["self" if slot else "tower", *(f"rival{n + 1}" for n in range(layout.team_size))]
    names += [f"minion{n + 1}" for n in range(layout.minion_targets)]
    return f"skill{slot} {names[target]}" if slot else f"attack {names[target]}"


def legal(view: AgentView) -> np.ndarray:
    """The action mask [M, H, A]."""
    mask = np.ones((*view.seats.shape, choices(view.layout)), bool)
    _forbid(view.snapshot.heroes, view.seats, view.targets, view.outcome.radius, view.layout.is_lane, mask)
    return mask


@_compiled
def _forbid(
    heroes: Records, seats: Records, all_targets: Records, radius: np.ndarray, is_lane: bool, masks: np.ndarray
) -> None:
    for at in np.ndindex(seats.shape):
        hero, own, targets, mask = heroes[at], seats[at], all_targets[at], masks[at]
        for move in range(MOVES):
            stride = hero.speed * STRIDE_S
            x, z = own.x + stride * DIRECTIONS[0, move], own.z + stride * DIRECTIONS[1, move]
            mask[move] = not hero.locked and (in_lane(x, z, 0) if is_lane else x * x + z * z <= radius[at[0]] ** 2)
        for slot in range(SLOTS):
            reach, ready = CAST_RANGE[own.kind, slot], is_ready(hero, slot)
            for place, target in enumerate(targets):
                fits = target.present and target.distance < reach if place else reach == 0 or own.kind == UNKNOWN_HERO
                # For a basic attack, the hero walks up to its target and waits for its next swing.
                mask[choice_of(len(targets), slot, place)] = target.present if slot == BASIC else ready and fits
