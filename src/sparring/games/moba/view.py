"""What each hero sees, rotated so that its own base lies towards -x. Shapes: as in `snapshot`, and T targets."""

import math

import numpy as np

from sparring.compiling import Record, compiler, rule
from sparring.games.moba import constants
from sparring.games.moba.constants import OUTER_TOWER, SIGHT, TOWER_REACH
from sparring.games.moba.rules import Outcome
from sparring.games.moba.snapshot import Layout, Snapshot

FIGHT_SIGHT = 2 * constants.FIGHT_RADIUS + 1000
# `x` and `z` are from the centre. `front` is the x of the hero's foremost minion, or of its own tower. `cover` counts
# its minions that the enemy's tower can shoot at, and `escorts` those in its sight. `kind` is a row of the tables.
SEAT = np.dtype(
    [(name, "f4") for name in ("facing", "x", "z", "health", "front")]
    + [(name, "i4") for name in ("kind", "cover", "escorts", "escort_hp")]
)
# `towered` is within reach of the tower of the hero's enemy.
TARGET = np.dtype(
    [("row", "i4"), ("hp", "i4"), ("dx", "f4"), ("dz", "f4"), ("distance", "f4"), ("present", "?"), ("towered", "?")],
    align=True,
)
_compiled = compiler(__file__)


class AgentView:
    """Target 0 is the enemy's tower, or in the team fight nobody. The rivals and minions in sight follow, each
    weakest first, so that a choice means much the same from one frame to the next.
    """

    def __init__(self, layout: Layout, snapshot: Snapshot, outcome: Outcome) -> None:
        self.layout, self.snapshot, self.outcome = layout, snapshot, outcome
        units = snapshot.units
        self.me = units[:, : layout.heroes]
        self.alive = (units["hp"] > 0) & (layout.is_lane or outcome.deaths == 0)  # [M, U]
        self.seats, self.targets = np.zeros(self.me.shape, SEAT), np.zeros((*self.me.shape, layout.targets), TARGET)
        self.seats["facing"] = layout.facing
        self.seats["kind"] = self.kinds = constants.hero_rows(self.me["kind"])
        self.present = self.targets["present"]  # [M, H, T]
        _look(units, self.alive, layout.centre, layout.first_minion, layout.is_lane, self.seats, self.targets)

    def of_targets(self, values: np.ndarray) -> np.ndarray:
        """Gathers per-unit values [M, U] for each hero's targets: [M, H, T]."""
        return self.of_pairs(values[:, None])

    def of_pairs(self, values: np.ndarray) -> np.ndarray:
        """Gathers per-pair values [M, H, U] for each hero's targets: [M, H, T]."""
        return np.take_along_axis(values, self.targets["row"], axis=2)


@_compiled
def _look(
    all_units: np.ndarray,
    all_alive: np.ndarray,
    centre: tuple[int, int],
    first_minion: int,
    is_lane: bool,
    seats: np.ndarray,
    all_targets: np.ndarray,
) -> None:
    size, sight = seats.shape[1] // 2, SIGHT if is_lane else FIGHT_SIGHT
    for match in range(len(seats)):
        units, alive = all_units[match], all_alive[match]
        for seat in range(2 * size):
            me, own, targets, team = units[seat], seats[match, seat], all_targets[match, seat], 1 - seat // size
            own.x, own.z = (me.x - centre[0]) * own.facing, (me.z - centre[1]) * own.facing
            own.health, first = health_of(me), 3 - seat if is_lane else seat
            _list(targets[:1], units, alive, first, first + 1, me, team, sight)
            _list(targets[1 : 1 + size], units, alive, team * size, (team + 1) * size, me, team, sight)
            _list(targets[1 + size :], units, alive, first_minion, len(units), me, team, sight)
            for target in targets:
                unit = units[target.row]
                target.dx, target.dz = (unit.x - me.x) * own.facing, (unit.z - me.z) * own.facing
                target.hp, target.distance = unit.hp, distance(unit, me)
                target.towered = distance(unit, units[first]) <= TOWER_REACH
            own.front = -OUTER_TOWER[0]
            for row in range(first_minion, len(units)):
                unit = units[row]
                if alive[row] and unit.team == team:
                    own.front = max(own.front, (unit.x - centre[0]) * own.facing)
                    own.cover += distance(unit, units[first]) <= TOWER_REACH
                    if distance(unit, me) <= SIGHT:
                        own.escorts, own.escort_hp = own.escorts + 1, own.escort_hp + unit.hp


@rule
def _list(
    targets: np.ndarray, units: np.ndarray, alive: np.ndarray, start: int, stop: int, me: Record, team: int, sight: int
) -> None:
    """Fills `targets` with the weakest enemies in sight among these rows. The rest are absent, and name the first."""
    count = 0
    for target in targets:
        target.row = start
    for row in range(start, stop):
        unit = units[row]
        if alive[row] and unit.team != team and unit.visible and distance(unit, me) <= sight:
            place = count
            while place > 0 and _weakness(unit) < _weakness(units[targets[place - 1].row]):
                if place < len(targets):
                    targets[place].row = targets[place - 1].row
                place -= 1
            if place < len(targets):
                count = min(count + 1, len(targets))
                targets[place].row, targets[count - 1].present = row, True


@rule
def _weakness(unit: Record) -> int:
    return (np.int64(unit.hp) << 32) + unit.id


@rule
def distance(unit: Record, other: Record) -> float:
    return math.sqrt(float(unit.x - other.x) ** 2 + float(unit.z - other.z) ** 2)


@rule
def health_of(unit: Record) -> float:
    return unit.hp / max(unit.maxhp, 1)


@rule
def is_ready(hero: Record, slot: int) -> bool:
    """Whether a skill can be used now."""
    return hero.usable[slot] != 0 and hero.cooldown[slot] <= 0 and hero.cost[slot] <= hero.mp
