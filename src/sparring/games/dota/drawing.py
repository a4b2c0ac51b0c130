"""Draws the mid lane for the viewer, with Radiant pushing to the right, and the map of where heroes walked."""

import math
from collections.abc import Sequence

import numpy as np

from sparring.core.scene import Box, Disc, Line, Shape, Sketch, Stage
from sparring.games.common.drawing import Point, clamp_to_bounds, cross, dimmed, faded, health_bar, lane, reach
from sparring.games.dota.actions import MOVE_SPACING, MOVES
from sparring.games.dota.observation import Layout
from sparring.games.dota.world import (
    ATTACKING,
    CENTRE_X,
    CENTRE_Y,
    DEATHS_TO_LOSE,
    FIRST_S,
    TEAMS,
    TOWER_REACH,
    TOWER_SPOTS,
    Group,
    World,
)

_COLOURS = ("#5fd068", "#f0564a")
_BOUNDS = (-2600.0, -1200.0, 2600.0, 1200.0)
_HERO_RADIUS, _CREEP_RADIUS, _TOWER_SIDE = 80, 36, 220
_MELEE_REACH = 150
_CHOICES = {"kind": ("carry on", "move", "attack", "raze"), "ability": ("near raze", "middle raze", "far raze")}
_COMPASS = {"x": ("west", "east"), "y": ("south", "north")}
_TARGETS = ("nobody", "itself", "enemy hero", "allied creep", "enemy creep", "own tower", "enemy tower")  # by Group
_MAP_SIZE = 256
_PIXELS_PER_UNIT = 0.016
_WALK_COLOURS = np.array([[255, 255, 255], [0, 255, 0], [255, 0, 0]], np.uint8)  # nobody, Radiant, Dire


def _to_screen(x: float, y: float) -> Point:
    x, y = float(x) - CENTRE_X, float(y) - CENTRE_Y
    return (x + y) * 0.5**0.5, (y - x) * 0.5**0.5


def _backdrop() -> list[Shape]:
    river = Box(0, 0, 520, 2 * _BOUNDS[3], colour="#2f6f9a50")
    towers = zip(TOWER_SPOTS.tolist(), _COLOURS, strict=True)
    return [
        *lane(_BOUNDS, 560),
        river,
        *(shape for spot, own in towers for shape in reach(_to_screen(*spot), TOWER_REACH, own)),
    ]


STAGE = Stage(_BOUNDS, "#17221b", _backdrop(), dict(zip(TEAMS, _COLOURS, strict=True)), clock_start=FIRST_S)


def sketch_of(world: World) -> Sketch:
    """`world` has Radiant's view, then Dire's. Each team's units are drawn from its own view.

    A hero outside the picture is shown as a ring at its edge.
    """
    attacks: list[Shape] = []
    layers: dict[int, list[Shape]] = {Group.ALLIED_TOWER: [], Group.ALLIED_CREEPS: [], Group.SELF: []}
    for team, units in enumerate(world.units):
        seen = {int(unit["handle"]): unit for unit in units[units["group"] != Group.UNSEEN]}
        for unit in seen.values():
            if unit["group"] in layers:
                layers[unit["group"]] += _unit_shapes(unit, team)
                attacks += _attack_line(unit, seen.get(int(unit["target"])), team)
    shapes = [*attacks, *(shape for layer in layers.values() for shape in layer)]
    reasons = []
    for team, (name, own, hero) in enumerate(zip(TEAMS, world.own, world.hero, strict=True)):
        if own["placed"] and not own["alive"]:
            x, y, _ = clamp_to_bounds(_to_screen(hero["x"], hero["y"]), _BOUNDS, 2 * _HERO_RADIUS)
            shapes += cross(x, y, _HERO_RADIUS, team)
        if own["deaths"] >= DEATHS_TO_LOSE:
            reasons.append(f"the {name} hero died {DEATHS_TO_LOSE} times")
        if own["tower_health"] <= 0:
            shapes += cross(*_to_screen(*TOWER_SPOTS[team]), _TOWER_SIDE / 2, team)
            reasons.append(f"the {name} tower fell")
    caption = " · ".join(_status(world, team) for team in range(2))
    seconds = float(world.own["time"][0]) - FIRST_S
    return Sketch(shapes, seconds=seconds, caption=caption, reason=" and ".join(reasons))


def name_choices(world: World, layout: Layout, sign: int, head: str, choices: Sequence[int]) -> list[str]:
    """`world` has only the seat's view. `sign` is -1 if that view is rotated."""
    if head in _CHOICES:
        return [_CHOICES[head][choice] for choice in choices]
    if head in _COMPASS:
        offsets = (sign * MOVE_SPACING * (choice - MOVES // 2) for choice in choices)
        return [f"{abs(offset):.0f} {_COMPASS[head][offset > 0]}" if offset else "0" for offset in offsets]
    units = layout.fill(world).units[0]
    return [f"{_TARGETS[units[row]['group']]} at {units[row]['health']:.0f}" for row in choices]


def _unit_shapes(unit: np.void, team: int) -> list[Shape]:
    x, y, is_inside = clamp_to_bounds(_to_screen(unit["x"], unit["y"]), _BOUNDS, 2 * _HERO_RADIUS)
    number = 2 * int(unit["handle"]) + team  # each team has its own handles, which may collide
    health = float(unit["health"] / unit["health_max"])
    if unit["group"] == Group.SELF:
        facing = math.radians(unit["facing"]) - math.pi / 4
        hero = Disc(x, y, _HERO_RADIUS, facing, colour=team, filled=is_inside, id=number, seat=team, bar=health)
        return [Disc(x, y, 1.8 * _HERO_RADIUS, colour="#c084fc80", id=-1 - team), hero] if unit["casting"] else [hero]
    if not is_inside:
        return []
    if unit["group"] == Group.ALLIED_TOWER:
        return [Box(x, y, _TOWER_SIDE, _TOWER_SIDE, colour=dimmed(_COLOURS[team]), bar=health)]
    radius = _CREEP_RADIUS * (1 if unit["reach"] <= _MELEE_REACH else 0.75)
    return [Disc(x, y, radius, colour=team, id=number, bar=health_bar(health))]


def _attack_line(unit: np.void, target: np.void | None, team: int) -> list[Shape]:
    if target is None or unit["activity"] != ATTACKING:
        return []
    ends = [_to_screen(one["x"], one["y"]) for one in (unit, target)]
    if not all(clamp_to_bounds(end, _BOUNDS, 0)[2] for end in ends):
        return []
    if unit["group"] == Group.ALLIED_CREEPS:
        return [Line(ends, faded(_COLOURS[team], 0.45))]
    return [Line(ends, _COLOURS[team], 14)]


def _status(world: World, team: int) -> str:
    own = world.own[team]
    state = f"level {world.hero['level'][team]}" if own["alive"] else "dead"
    return f"{TEAMS[team]}: {state}, last hits {own['last_hits']:.0f}, deaths {own['deaths']:.0f}"


class WalkMap:
    """A picture for each slot of where the agents' heroes walked in its match."""

    def __init__(self, slots: int) -> None:
        self._teams = np.zeros((slots, _MAP_SIZE, _MAP_SIZE), np.uint8)

    def clear(self, slots: np.ndarray) -> None:
        self._teams[slots] = 0

    def paint(self, slots: np.ndarray, teams: np.ndarray, positions: np.ndarray) -> None:  # [N], [N], [N, 2]
        pixels = (
            (_MAP_SIZE // 2 + positions * [_PIXELS_PER_UNIT, -_PIXELS_PER_UNIT]).astype(np.intp).clip(0, _MAP_SIZE - 1)
        )
        self._teams[slots, pixels[:, 1], pixels[:, 0]] = teams + 1

    def picture(self, slot: int) -> np.ndarray:  # [height, width, 3]
        return _WALK_COLOURS.take(self._teams[slot], 0)
