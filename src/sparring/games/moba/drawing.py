"""A battle for the viewer, with x to the right and z upwards. A sight here is of one battle."""

from collections.abc import Sequence

import numpy as np

from sparring.core.game import Status
from sparring.core.scene import Box, Disc, Line, Shape, Sketch, Stage
from sparring.games.common.drawing import Bounds, dimmed, faded, lane, pinned, reach, wounds
from sparring.games.moba import facts
from sparring.games.moba.moment import Layout
from sparring.games.moba.referee import LANE_HALF_WIDTH, LIVES
from sparring.games.moba.sight import Sight

_TEAMS = {"Blue": "#4c9aff", "Red": "#f0564a"}
_COLOURS = list(_TEAMS.values())
_LANE_BOUNDS = (-26_500.0, -10_500.0, 26_500.0, 10_500.0)
_FIGHT_BOUNDS = (-17_000.0, facts.CIRCLE[1] - 10_500.0, 17_000.0, facts.CIRCLE[1] + 10_500.0)
_HERO_RADIUS, _FIGHTER_RADIUS, _MINION_RADIUS, _TOWER_SIDE = 800, 440, 360, 2000
_ELBOW_ROOM = 700
_Place = tuple[float, float, bool]  # x, z, and whether it is within the picture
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
    layout, radius, places = sight.layout, int(sight.verdict.radius[0]), _places(sight)
    shapes: list[Shape] = []
    if not layout.is_lane:
        circle = (*facts.CIRCLE, radius or facts.GATHERING_RADIUS)
        shapes += [Disc(*circle, colour="#343b2f"), Disc(*circle, colour="#f5c542a0", filled=False)]
    rows = np.flatnonzero(sight.alive[0]).tolist()
    heroes = [row for row in rows if row < layout.heroes]
    for seat in heroes:
        shapes += _deeds(sight, seat, places)
    for row in rows[len(heroes) :] + heroes:  # those lie on top
        shapes += _body(sight, row, places[row])
    caption = " · ".join(f"{name}: {_standing(sight, team)}" for team, name in enumerate(_TEAMS))
    is_gathering = not layout.is_lane and sight.verdict.status[0] == Status.RUNNING and not radius
    return Sketch(
        shapes, seconds=int(sight.moment.tick[0]) / 1000, caption="The teams gather" if is_gathering else caption
    )


def name_choices(sight: Sight, seat: int, choices: Sequence[int]) -> list[str]:
    layout, units = sight.layout, sight.moment.units[0]
    targets = [
        _hero_name(layout, row) if row < layout.heroes else f"minion at {units['hp'][row]}"
        for row in sight.targets[0, seat, 1:].tolist()
    ]
    names = [f"move {way}" for way in _WAYS] + [f"attack {target}" for target in ("the tower", *targets)]
    for slot in range(1, facts.SLOTS):
        skill = "ultimate" if slot == facts.ULTIMATE else f"skill {slot}"
        names += [skill, *(f"{skill} on {target}" for target in targets)]
    return [[*names, "hold", "retreat"][choice] for choice in choices]


def _hero_name(layout: Layout, seat: int) -> str:
    return "the hero" if layout.is_lane else f"{list(_TEAMS)[layout.teams[seat]]} {seat % layout.team_size + 1}"


def _bounds(layout: Layout) -> Bounds:
    return _LANE_BOUNDS if layout.is_lane else _FIGHT_BOUNDS


def _places(sight: Sight) -> list[_Place]:
    """By row. Fighters often stand on one spot, so each is drawn a little to a side of its own."""
    layout, units = sight.layout, sight.moment.units[0]
    places = [
        pinned(place, _bounds(layout), 1500) for place in zip(units["x"].tolist(), units["z"].tolist(), strict=True)
    ]
    if layout.is_lane:
        return places
    asides = _ELBOW_ROOM * np.exp(2j * np.pi * (layout.seats - layout.team_size // 2) / layout.heroes)
    return [
        (x + aside.real, z + aside.imag, is_inside)
        for (x, z, is_inside), aside in zip(places, asides.tolist(), strict=True)
    ]


def _body(sight: Sight, row: int, place: _Place) -> list[Shape]:
    layout, unit, (x, z, is_inside) = sight.layout, sight.moment.units[0, row], place
    team, number, health = int(unit["team"]), int(unit["id"]), float(sight.health[0, row])
    if row < layout.heroes:
        shirt = "" if layout.is_lane else str(row % layout.team_size + 1)
        label = "recalling" if sight.moment.heroes["recalling"][0, row] else shirt
        radius = _HERO_RADIUS if layout.is_lane else _FIGHTER_RADIUS
        return [Disc(x, z, radius, colour=team, filled=is_inside, id=number, seat=row, bar=health, label=label)]
    if row < layout.first_minion:
        return [Box(x, z, _TOWER_SIDE, _TOWER_SIDE, colour=dimmed(_COLOURS[team]), bar=health)]
    return [Disc(x, z, _MINION_RADIUS, colour=team, id=number, bar=wounds(health))] if is_inside else []


def _deeds(sight: Sight, seat: int, places: list[_Place]) -> list[Shape]:
    """The ground that a skill which it has just begun will cover, and a line to each unit that it has just hurt."""
    units, hero = sight.moment.units[0], sight.moment.heroes[0, seat]
    colour, own, slot = _COLOURS[units["team"][seat]], places[seat][:2], int(hero["cast"])
    shapes: list[Shape] = []
    if facts.BASIC < slot < facts.SLOTS and (radius := int(facts.EFFECT_RADIUS[sight.kinds[0, seat], slot])):
        x, z = (int(hero["aim_x"]), int(hero["aim_z"])) if hero["aimed"] else own
        shapes.append(Disc(x, z, radius, colour=faded(colour, 0.2)))
    for row in np.flatnonzero((sight.moment.blows["damage"][0, seat] > 0) & (units["id"] != 0)).tolist():
        is_skill = sight.moment.blows["slot"][0, seat, row] != facts.BASIC
        shapes.append(Line([own, places[row][:2]], colour, 200 if is_skill else 90))
    return shapes


def _standing(sight: Sight, team: int) -> str:
    deaths = sight.verdict.deaths[0, sight.layout.teams == team]
    return f"{LIVES - deaths[0]} of {LIVES} lives" if sight.layout.is_lane else f"{(deaths == 0).sum()} standing"
