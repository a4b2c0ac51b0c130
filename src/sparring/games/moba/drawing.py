"""Draws a battle for the viewer, with x to the right and z upwards. Each `AgentView` here holds one battle."""

from collections.abc import Sequence

import numpy as np

from sparring.core.game import Status
from sparring.core.scene import Box, Disc, Line, Shape, Sketch, Stage
from sparring.games.common.drawing import Bounds, clamp_to_bounds, cross, dimmed, faded, health_bar, lane, reach
from sparring.games.moba import constants
from sparring.games.moba.rules import LANE_HALF_WIDTH, LIVES
from sparring.games.moba.snapshot import Layout
from sparring.games.moba.view import AgentView

_TEAMS = {"Blue": "#4c9aff", "Red": "#f0564a"}
_COLOURS = list(_TEAMS.values())
_LANE_BOUNDS = (-26_500.0, -10_500.0, 26_500.0, 10_500.0)
_FIGHT_BOUNDS = (-17_000.0, constants.CIRCLE[1] - 10_500.0, 17_000.0, constants.CIRCLE[1] + 10_500.0)
_HERO_RADIUS, _FIGHTER_RADIUS, _MINION_RADIUS, _TOWER_SIDE = 800, 440, 360, 2000
_SIDE_OFFSET = 700
_Place = tuple[float, float, bool]  # x, z, and whether it is within the picture
_DIRECTIONS = ("forwards", "forwards left", "left", "back left", "back", "back right", "right", "forwards right")


def stage_of(layout: Layout) -> Stage:
    backdrop: list[Shape] = []
    if layout.is_lane:
        backdrop += lane(_LANE_BOUNDS, LANE_HALF_WIDTH)
        for side, colour in zip((-1, 1), _COLOURS, strict=True):
            backdrop += reach(
                (side * constants.OUTER_TOWER[0], side * constants.OUTER_TOWER[1]), constants.TOWER_REACH, colour
            )
    return Stage(_bounds(layout), "#17221b", backdrop, _TEAMS)


def sketch_of(view: AgentView) -> Sketch:
    """A hero that is beyond the picture shows as a ring at its edge."""
    layout, radius, places = view.layout, int(view.outcome.radius[0]), _places(view)
    shapes: list[Shape] = []
    if not layout.is_lane:
        circle = (*constants.CIRCLE, radius or constants.GATHERING_RADIUS)
        shapes += [Disc(*circle, colour="#343b2f"), Disc(*circle, colour="#f5c542a0", filled=False)]
    rows = np.flatnonzero(view.alive[0]).tolist()
    heroes, teams = [row for row in rows if row < layout.heroes], view.snapshot.units["team"][0].tolist()
    fallen = [row for row in range(layout.first_minion) if row not in rows]
    for seat in heroes:
        shapes += _attack_shapes(view, seat, places)
    for row in rows[len(heroes) :] + heroes:  # heroes are drawn on top
        shapes += _body(view, row, places[row])
    for row in fallen:
        shapes += cross(*places[row][:2], _HERO_RADIUS if layout.is_lane else _FIGHTER_RADIUS, teams[row])
    caption = " · ".join(f"{name}: {_team_status(view, team)}" for team, name in enumerate(_TEAMS))
    is_gathering = not layout.is_lane and view.outcome.status[0] == Status.RUNNING and not radius
    seconds = int(view.snapshot.tick[0]) / 1000
    reason = _reason(view, [teams[row] for row in fallen if row >= layout.heroes])
    return Sketch(shapes, seconds=seconds, caption="The teams gather" if is_gathering else caption, reason=reason)


def _reason(view: AgentView, lost_towers: list[int]) -> str:
    layout, reasons = view.layout, []
    for team, name in enumerate(_TEAMS):
        if view.outcome.deaths[0, layout.teams == team].min() >= (LIVES if layout.is_lane else 1):
            reasons.append(f"the {name} hero died {LIVES} times" if layout.is_lane else f"every {name} hero died")
        if team in lost_towers:
            reasons.append(f"the {name} tower fell")
    return " and ".join(reasons) or ("the circle closed" if view.outcome.status[0] == Status.TERMINATED else "")


def name_choices(view: AgentView, seat: int, choices: Sequence[int]) -> list[str]:
    layout, units = view.layout, view.snapshot.units[0]
    targets = [
        _hero_name(layout, row) if row < layout.heroes else f"minion at {units['hp'][row]}"
        for row in view.targets["row"][0, seat, 1:].tolist()
    ]
    names = [f"move {way}" for way in _DIRECTIONS] + [f"attack {target}" for target in ("the tower", *targets)]
    for slot in range(1, constants.SLOTS):
        skill = "ultimate" if slot == constants.ULTIMATE else f"skill {slot}"
        names += [skill, *(f"{skill} on {target}" for target in targets)]
    return [[*names, "hold", "retreat"][choice] for choice in choices]


def _hero_name(layout: Layout, seat: int) -> str:
    return "the hero" if layout.is_lane else f"{list(_TEAMS)[layout.teams[seat]]} {seat % layout.team_size + 1}"


def _bounds(layout: Layout) -> Bounds:
    return _LANE_BOUNDS if layout.is_lane else _FIGHT_BOUNDS


def _places(view: AgentView) -> list[_Place]:
    """Where each unit is drawn. In the team fight heroes often share a spot, so each gets a small offset."""
    layout, units = view.layout, view.snapshot.units[0]
    positions = zip(units["x"].tolist(), units["z"].tolist(), strict=True)
    places = [clamp_to_bounds(position, _bounds(layout), 1500) for position in positions]
    if layout.is_lane:
        return places
    offsets = _SIDE_OFFSET * np.exp(2j * np.pi * (layout.seats - layout.team_size // 2) / layout.heroes)
    return [(x + d.real, z + d.imag, inside) for (x, z, inside), d in zip(places, offsets.tolist(), strict=True)]


def _body(view: AgentView, row: int, place: _Place) -> list[Shape]:
    layout, unit, (x, z, is_inside) = view.layout, view.snapshot.units[0, row], place
    team, number, health = int(unit["team"]), int(unit["id"]), int(unit["hp"]) / max(int(unit["maxhp"]), 1)
    if row < layout.heroes:
        number_label = "" if layout.is_lane else str(row % layout.team_size + 1)
        label = "recalling" if view.snapshot.heroes["recalling"][0, row] else number_label
        radius = _HERO_RADIUS if layout.is_lane else _FIGHTER_RADIUS
        return [Disc(x, z, radius, colour=team, filled=is_inside, id=number, seat=row, bar=health, label=label)]
    if row < layout.first_minion:
        return [Box(x, z, _TOWER_SIDE, _TOWER_SIDE, colour=dimmed(_COLOURS[team]), bar=health)]
    return [Disc(x, z, _MINION_RADIUS, colour=team, id=number, bar=health_bar(health))] if is_inside else []


def _attack_shapes(view: AgentView, seat: int, places: list[_Place]) -> list[Shape]:
    """The area of a skill that the hero has just cast, and a line to each unit that it has just damaged."""
    units, hero = view.snapshot.units[0], view.snapshot.heroes[0, seat]
    colour, own, slot = _COLOURS[units["team"][seat]], places[seat][:2], int(hero["cast"])
    shapes: list[Shape] = []
    if constants.BASIC < slot < constants.SLOTS and (radius := int(constants.EFFECT_RADIUS[view.kinds[0, seat], slot])):
        x, z = (int(hero["aim_x"]), int(hero["aim_z"])) if hero["aimed"] else own
        shapes.append(Disc(x, z, radius, colour=faded(colour, 0.2)))
    for row in np.flatnonzero((view.snapshot.damages["damage"][0, seat] > 0) & (units["id"] != 0)).tolist():
        is_skill = view.snapshot.damages["slot"][0, seat, row] != constants.BASIC
        shapes.append(Line([own, places[row][:2]], colour, 200 if is_skill else 90))
    return shapes


def _team_status(view: AgentView, team: int) -> str:
    deaths = view.outcome.deaths[0, view.layout.teams == team]
    return f"{LIVES - deaths[0]} of {LIVES} lives" if view.layout.is_lane else f"{(deaths == 0).sum()} standing"
