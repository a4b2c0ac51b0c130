"""A battle for the viewer, with x to the right and z upwards. Each function takes the sight of one battle."""

from collections.abc import Sequence

import numpy as np

from sparring.core.scene import Box, Disc, Line, Shape, Sketch, Stage
from sparring.games.moba import facts
from sparring.games.moba.moment import Layout
from sparring.games.moba.referee import LANE_HALF_WIDTH
from sparring.games.moba.sight import Sight
from sparring.games.sketching import Bounds, Point, faded, lane, pinned, reach

_TEAMS = {"Blue": "#4c9aff", "Red": "#f0564a"}
_COLOURS = list(_TEAMS.values())
_LANE_BOUNDS = (-26_500.0, -10_500.0, 26_500.0, 10_500.0)
_FIGHT_BOUNDS = (
    facts.CIRCLE[0] - 17_000.0,
    facts.CIRCLE[1] - 11_000.0,
    facts.CIRCLE[0] + 17_000.0,
    facts.CIRCLE[1] + 11_000.0,
)
_HERO_RADIUS, _FIGHTER_RADIUS, _MINION_RADIUS, _TOWER_SIDE = 800, 520, 400, 2000
_WAYS = ("forwards", "forwards left", "left", "back left", "back", "back right", "right", "forwards right")


def stage_of(layout: Layout) -> Stage:
    backdrop: list[Shape] = []
    if layout.is_lane:
        backdrop += lane(_LANE_BOUNDS, LANE_HALF_WIDTH)
        for side, colour in zip((-1, 1), _COLOURS, strict=True):
            backdrop += reach((side * facts.OUTER_TOWER[0], side * facts.OUTER_TOWER[1]), facts.TOWER_REACH, colour)
    return Stage(_bounds(layout), "#17221b", backdrop, _TEAMS)


def sketch_of(sight: Sight) -> Sketch:
    """A hero that is beyond the picture shows as a ring at its edge."""
    layout, units, radius = sight.layout, sight.moment.units[0], int(sight.verdict.radius[0])
    shapes: list[Shape] = []
    if not layout.is_lane:
        circle = radius or facts.GATHERING_RADIUS
        shapes += [
            Disc(*facts.CIRCLE, circle, colour="#343b2f"),
            Disc(*facts.CIRCLE, circle, colour="#f5c542a0", filled=False),
        ]
    for seat in np.flatnonzero(sight.alive[0, : layout.heroes]).tolist():
        shapes += _deeds(sight, seat)
    for row in np.flatnonzero(sight.alive[0])[::-1].tolist():  # the heroes lie on top
        unit = units[row]
        x, z, is_inside = pinned(_place(unit), _bounds(layout), 2 * _FIGHTER_RADIUS)
        look = {"colour": int(unit["team"]), "id": int(unit["id"]), "bar": min(float(sight.health[0, row]), 1)}
        if row < layout.heroes:
            label = "recalling" if sight.moment.heroes["recalling"][0, row] else ""
            size = _HERO_RADIUS if layout.is_lane else _FIGHTER_RADIUS
            shapes.append(Disc(x, z, size, seat=row, filled=is_inside, label=label, **look))
        elif row < layout.first_minion:
            shapes.append(Box(x, z, _TOWER_SIDE, _TOWER_SIDE, **look))
        elif is_inside:
            shapes.append(Disc(x, z, _MINION_RADIUS, **look))
    caption = "   ·   ".join(f"{name}: {_standing(sight, team)}" for team, name in enumerate(_TEAMS))
    return Sketch(shapes, seconds=int(sight.moment.tick[0]) / 1000, caption=caption)


def name_choices(sight: Sight, seat: int, choices: Sequence[int]) -> list[str]:
    layout, units = sight.layout, sight.moment.units[0]
    targets = [
        f"hero {units['id'][row]}" if row < layout.heroes else f"minion at {units['hp'][row]}"
        for row in sight.targets[0, seat, 1:].tolist()
    ]
    names = [f"move {way}" for way in _WAYS] + [f"attack {target}" for target in ("the tower", *targets)]
    for slot in range(1, facts.SLOTS):
        skill = "ultimate" if slot == facts.ULTIMATE else f"skill {slot}"
        names += [skill, *(f"{skill} on {target}" for target in targets)]
    return [[*names, "hold", "retreat"][choice] for choice in choices]


def _bounds(layout: Layout) -> Bounds:
    return _LANE_BOUNDS if layout.is_lane else _FIGHT_BOUNDS


def _place(unit: np.void) -> Point:
    return int(unit["x"]), int(unit["z"])


def _deeds(sight: Sight, seat: int) -> list[Shape]:
    """The ground that a skill which it has just begun will cover, and a line to each unit that it has just hurt."""
    units, hero = sight.moment.units[0], sight.moment.heroes[0, seat]
    colour, own, slot = _COLOURS[units["team"][seat]], _place(units[seat]), int(hero["cast"])
    shapes: list[Shape] = []
    if facts.BASIC < slot < facts.SLOTS and (radius := int(facts.EFFECT_RADIUS[sight.kinds[0, seat], slot])):
        aim = (int(hero["aim_x"]), int(hero["aim_z"])) if hero["aimed"] else own
        shapes.append(Disc(*aim, radius, colour=faded(colour, 0.2)))
    for row in np.flatnonzero((sight.moment.blows["damage"][0, seat] > 0) & (units["id"] != 0)).tolist():
        is_skill = sight.moment.blows["slot"][0, seat, row] != facts.BASIC
        shapes.append(Line([own, _place(units[row])], colour, 200 if is_skill else 90))
    return shapes


def _standing(sight: Sight, team: int) -> str:
    seats = np.flatnonzero(sight.layout.teams == team)
    deaths = sight.verdict.deaths[0, seats]
    if not sight.layout.is_lane:
        return f"{(deaths == 0).sum()} standing"
    return f"deaths {deaths[0]}, gold {sight.moment.heroes['gold'][0, seats[0]]}"
