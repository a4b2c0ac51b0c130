"""Draws a battle for the viewer. The game's y grows downwards, so it is drawn negated. Shapes: S seats."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparring.core.scene import Disc, Line, Shape, Sketch, Stage
from sparring.games.common.drawing import Point, clamp_to_bounds, cross, faded
from sparring.games.starcraft.battles import NOBODY, Scenario
from sparring.games.starcraft.units import BY_NAME, NAMES

TEAMS = {"Red": "#f0564a", "Blue": "#4c9aff"}
BACKGROUND = "#24211d"
_COLOURS = list(TEAMS.values())
_KINDS = list(BY_NAME.values())
_MARGIN = (110, 130)  # pixels shown around the armies' start positions
_GRID, _CROSS_RADIUS = 64, 6
_DIRECTIONS = ("right", "down right", "down", "down left", "left", "up left", "up", "up right")


class SceneBuilder:
    def __init__(self, scenario: Scenario, frames_per_step: int) -> None:
        self._frames_per_step, self._scenario = frames_per_step, scenario
        self._numbers = [number + 1 for army in scenario.armies for number in range(len(army))]  # by seat
        self._last_seen: dict[int, dict[int, Point]] = {}  # by slot and seat, since a dead unit has no position
        x, y = scenario.centre.tolist()
        across, down = (np.abs(scenario.formation - scenario.centre).max(0) + _MARGIN).tolist()
        self._bounds = left, bottom, right, top = x - across, -y - down, x + across, -y + down
        grid = [[(at, bottom), (at, top)] for at in range(left + across % _GRID, right, _GRID)]
        grid += [[(left, at), (right, at)] for at in range(bottom + down % _GRID, top, _GRID)]
        self.stage = Stage(self._bounds, BACKGROUND, [Line(ends, "#ffffff10") for ends in grid], TEAMS)

    def sketch(self, snapshot: np.ndarray, seconds: float, match: int = 0) -> Sketch:
        """`snapshot` is [S]. A unit that is beyond the picture shows as a ring at its edge."""
        places = [clamp_to_bounds((float(unit["x"]), -float(unit["y"])), self._bounds, 16) for unit in snapshot]
        living = np.flatnonzero(snapshot["health"] > 0).tolist()
        shapes: list[Shape] = []
        last_seen = self._last_seen[match] = self._last_seen.get(match, {}) if seconds else {}
        last_seen |= {seat: places[seat][:2] for seat in living}
        for seat in sorted(last_seen.keys() - living):
            x, y = last_seen[seat]
            shapes += cross(x, y, _CROSS_RADIUS, int(self._scenario.teams[seat]))
        for seat in living:
            if (target := snapshot["target"][seat]) != NOBODY:
                shapes.append(self._aim(snapshot[seat], snapshot[target], [places[seat][:2], places[target][:2]]))
        for seat in living:
            shapes += self._body(snapshot[seat], seat, *places[seat])
        caption = " · ".join(f"{name}: {_army(snapshot, team)}" for team, name in enumerate(TEAMS))
        standing = {*snapshot["team"][living].tolist()}
        reason = " and ".join(f"every {name} unit died" for team, name in enumerate(TEAMS) if team not in standing)
        return Sketch(shapes, seconds=seconds, caption=caption, reason=reason)

    def name_choices(self, seat: int, choices: Sequence[int | str]) -> list[str]:
        """Each is an action, or is a name already."""
        team = self._scenario.teams[seat]
        directions = _DIRECTIONS[4 * team :] + _DIRECTIONS[: 4 * team]  # team 1's view is rotated
        attacks = (f"attack {NAMES[kind]} {slot + 1}" for slot, kind in enumerate(self._scenario.armies[1 - team]))
        names = ["stop", *(f"move {direction}" for direction in directions), *attacks]
        return [choice if isinstance(choice, str) else names[choice] for choice in choices]

    def _aim(self, unit: np.void, target: np.void, ends: list[Point]) -> Line:
        kind, colour = _KINDS[unit["kind"]], _COLOURS[unit["team"]]
        cooldown = kind.air_cooldown if _KINDS[target["kind"]].flies else kind.ground_cooldown
        has_fired = unit["cooldown"] > max(cooldown - self._frames_per_step, 0)
        return Line(ends, colour, 1.6) if has_fired else Line(ends, faded(colour, 0.3))

    def _body(self, unit: np.void, seat: int, x: float, y: float, is_inside: bool) -> list[Shape]:
        kind, label = _KINDS[unit["kind"]], str(self._numbers[seat])
        radius = (kind.width + kind.height) / 4
        health = float(unit["health"] + unit["shield"]) / (kind.max_health + kind.max_shield)
        body = Disc(
            x, y, radius, colour=int(unit["team"]), filled=is_inside, id=seat, seat=seat, bar=health, label=label
        )
        if unit["shield"] < 1:
            return [body]
        glow = faded("#bfe3ff", 0.1 + 0.5 * min(float(unit["shield"]) / max(kind.max_shield, 1), 1))
        return [Disc(x, y, radius + 2.5, colour=glow, id=-1 - seat), body]


def _army(snapshot: np.ndarray, team: int) -> str:
    counts = Counter(snapshot["kind"][(snapshot["team"] == team) & (snapshot["health"] > 0)].tolist())
    return ", ".join(f"{count} {NAMES[kind]}{'s' * (count > 1)}" for kind, count in counts.items()) or "nobody left"
