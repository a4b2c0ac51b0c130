"""A battle for the viewer. The game's y grows downwards, so it is drawn negated. Shapes: S seats."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparring.core.scene import Disc, Line, Shape, Sketch, Stage
from sparring.games.sketching import faded, pinned
from sparring.games.starcraft.moment import NOBODY
from sparring.games.starcraft.rewards import strength
from sparring.games.starcraft.scenario import Scenario
from sparring.games.starcraft.units import BY_NAME, NAMES

_TEAMS = {"Red": "#f0564a", "Blue": "#4c9aff"}
_COLOURS = list(_TEAMS.values())
_KINDS = list(BY_NAME.values())
_ROOM = (190, 170)  # that is shown beyond the armies' starts
_GRID = 64
_WAYS = ("right", "down right", "down", "down left", "left", "up left", "up", "up right")


class Painter:
    def __init__(self, scenario: Scenario, frames_per_step: int) -> None:
        self._frames_per_step, self._teams = frames_per_step, scenario.teams.tolist()
        self._names = [
            f"{NAMES[kind]} {number + 1}" for army in scenario.armies for number, kind in enumerate(army)
        ]  # by seat
        (x, y), (across, down) = (
            scenario.centre.tolist(),
            (np.abs(scenario.formation - scenario.centre).max(0) + _ROOM).tolist(),
        )
        self._bounds = left, bottom, right, top = x - across, -y - down, x + across, -y + down
        grid = [[(at, bottom), (at, top)] for at in range(left + across % _GRID, right, _GRID)]
        grid += [[(left, at), (right, at)] for at in range(bottom + down % _GRID, top, _GRID)]
        self.stage = Stage(self._bounds, "#24211d", [Line(ends, "#ffffff10") for ends in grid], _TEAMS)

    def sketch(self, moment: np.ndarray, seconds: float) -> Sketch:
        """`moment` is [S]. A unit that is beyond the picture shows as a ring at its edge."""
        places = [
            pinned((x, -y), self._bounds, 16) for x, y in zip(moment["x"].tolist(), moment["y"].tolist(), strict=True)
        ]
        shots: list[Shape] = []
        bodies: list[Shape] = []
        for seat in np.flatnonzero(moment["health"] > 0).tolist():
            unit, (x, y, is_inside) = moment[seat], places[seat]
            kind, team, target = _KINDS[unit["kind"]], int(unit["team"]), int(unit["target"])
            ahead = float(unit["velocity_x"]), -float(unit["velocity_y"])
            if target != NOBODY:
                ahead = places[target][0] - x, places[target][1] - y
                ends = [(x, y), places[target][:2]]
                cooldown = kind.air_cooldown if _KINDS[moment["kind"][target]].flies else kind.ground_cooldown
                has_fired = unit["cooldown"] > max(cooldown - self._frames_per_step, 0)
                shots.append(Line(ends, _COLOURS[team], 1.6) if has_fired else Line(ends, faded(_COLOURS[team], 0.3)))
            angle = math.atan2(ahead[1], ahead[0]) if any(ahead) else math.pi * team
            radius, health = (kind.width + kind.height) / 4, float(strength(unit)) / (kind.max_health + kind.max_shield)
            if unit["shield"] >= 1:
                glow = faded("#bfe3ff", 0.1 + 0.4 * min(float(unit["shield"]) / max(kind.max_shield, 1), 1))
                bodies.append(Disc(x, y, radius + 2.5, colour=glow, id=len(moment) + seat))
            bodies.append(
                Disc(x, y, radius, angle, colour=team, filled=is_inside, id=seat, seat=seat, bar=min(health, 1))
            )
        caption = "   ·   ".join(f"{name}: {_army(moment, team)}" for team, name in enumerate(_TEAMS))
        return Sketch([*shots, *bodies], seconds=seconds, caption=caption)

    def name_choices(self, seat: int, choices: Sequence[int]) -> list[str]:
        team = self._teams[seat]
        ways = _WAYS[4 * team :] + _WAYS[: 4 * team]  # team 1 sees the field turned half round
        enemies = [name for name, side in zip(self._names, self._teams, strict=True) if side != team]
        names = ["stop", *(f"move {way}" for way in ways), *(f"attack {name}" for name in enemies)]
        return [names[choice] for choice in choices]


def _army(moment: np.ndarray, team: int) -> str:
    counts = Counter(moment["kind"][(moment["team"] == team) & (moment["health"] > 0)].tolist())
    return ", ".join(f"{count} {NAMES[kind]}{'s' * (count > 1)}" for kind, count in counts.items()) or "nobody left"
