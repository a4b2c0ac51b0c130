"""A battle's scenario, its state and orders as arrays, and the backend that plays it. Shapes: M battles, S seats.

Seats are the units of team 0, then those of team 1. Lengths are in pixels. A snapshot is [M, S] UNIT_STATE. It holds
only what a TorchCraft frame holds, with the same rounding, so the simulator and a server give the same snapshots.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from sparring.games.common.slots import Backend
from sparring.games.starcraft.units import KINDS, NAMES
from sparring.settings import suggest

MAP_PIXELS = 2048
LARGEST_ARMY = 32
NOBODY = -1
Point = tuple[int, int]
Ranges = tuple[tuple[int, int, int], ...]  # for each group of an army: its kind, and its least and most units
# A dead unit keeps its kind and team, has NOBODY as its target, and is otherwise 0.
UNIT_STATE = np.dtype(
    [(name, np.float32) for name in ("x", "y", "velocity_x", "velocity_y", "health", "shield", "cooldown")]
    + [(name, np.int32) for name in ("kind", "team", "target")]
)
# `type` is a `UnitCommandType`, and `x` and `y` are in walktiles. Attacks are sent as protected commands.
ORDER = np.dtype([(name, np.int32) for name in ("type", "target", "x", "y")])


class PollResult(NamedTuple):
    matches: np.ndarray  # [M] slots
    snapshot: np.ndarray  # [M, S]
    failed: np.ndarray  # [M] bool: the battle's server failed, and its snapshot is empty


class Battles(Backend, Protocol):
    """The simulator or a pool of servers. After `start` or `send`, one later `poll` returns the battle."""

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        """`bots` [M, 2] is the bot that plays the whole of each team, or NO_BOT."""

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None: ...

    def poll(self, timeout: float) -> PollResult: ...


_SHORT_NAMES = {"m": "marine", "w": "wraith", "zl": "zergling", "z": "zealot", "d": "dragoon"}
# Where the maps m5v5_c_far.scm and dragoons_zealots.scm spawn their armies.
_FAR_SPAWNS = ((640, 1104), (960, 1104))
_SPAWNS = {"2d_3z": ((704, 1072), (928, 1072))}
_UNIT_SHIFT, _ARMY_SHIFT = 6, (12, 32)  # the largest random offsets from the formation
_GAP = 2 * _UNIT_SHIFT + 2


@dataclass(frozen=True)
class Scenario:
    armies: tuple[tuple[int, ...], tuple[int, ...]]  # kinds
    spawns: tuple[Point, Point]
    ranges: tuple[Ranges, Ranges] | None = None  # if counts are drawn for each battle; `armies` are then the largest
    sizes: tuple[int, int] = (1, LARGEST_ARMY)  # the least and the most units of an army that is drawn

    @classmethod
    def parse(
        cls, name: str, spawns: tuple[Point, Point] | None = None, sizes: tuple[int, int] = (1, LARGEST_ARMY)
    ) -> "Scenario":
        """Parses a name such as `2d_3z` (both sides), `5m_vs_8zl` or `3-8m`. Raises ValueError."""
        sides = name.lower().split("_vs_")
        if len(sides) > 2:
            raise ValueError("a battle has two armies, as in 5m_vs_6m")
        ranges = _ranges(sides[0]), _ranges(sides[-1])
        first, second = (tuple(kind for kind, _, most in groups for _ in range(most)) for groups in ranges)
        spawns = spawns or _SPAWNS.get(name.lower(), _FAR_SPAWNS)
        if all(least == most for groups in ranges for _, least, most in groups):
            return cls((first, second), spawns)
        if not all(_sizes_of(groups, sizes) for groups in ranges):
            raise ValueError(f"no army of {name} has {sizes[0]} to {sizes[1]} units; change army_size")
        return cls((first, second), spawns, ranges, sizes)

    @cached_property
    def kinds(self) -> np.ndarray:  # [S]
        return np.array(self.armies[0] + self.armies[1])

    @cached_property
    def teams(self) -> np.ndarray:  # [S]
        return np.repeat([0, 1], [len(army) for army in self.armies])

    @cached_property
    def centre(self) -> np.ndarray:  # [2]
        """The midpoint of the spawns. Team 1 sees the field rotated by 180 degrees about it."""
        return np.sum(self.spawns, axis=0) // 2

    @cached_property
    def formation(self) -> np.ndarray:  # [S, 2]
        """Each army stands in a block round its spawn, with its first units at the back."""
        return _formation(self.armies, self.spawns)

    def start(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The seats [n] that take part in this battle, and where they stand [n, 2]."""
        rng, seats, formation = np.random.default_rng(seed), np.arange(len(self.kinds)), self.formation
        if self.ranges:
            first = _draw_army(self.ranges[0], self.sizes, rng)
            second = first if self.ranges[0] == self.ranges[1] else _draw_army(self.ranges[1], self.sizes, rng)
            seats = np.flatnonzero(first + second)
            kinds = self.kinds[seats].tolist()
            formation = _formation((tuple(kinds[: sum(first)]), tuple(kinds[sum(first) :])), self.spawns)
        shifts = rng.uniform(-1, 1, (len(seats) + 2, 2))
        return seats, formation + np.rint(shifts[2:] * _UNIT_SHIFT + shifts[self.teams[seats]] * _ARMY_SHIFT).astype(
            int
        )

    def check_room(self) -> None:
        """Raises ValueError if some start would be off the map, or put the armies on top of each other."""
        halves = np.stack([KINDS["width"], KINDS["height"]], axis=1)[self.kinds] / 2
        margins = halves + _UNIT_SHIFT + _ARMY_SHIFT
        lows, highs = self.formation - margins, self.formation + margins
        if lows.min() < 0 or highs.max() > MAP_PIXELS:
            raise ValueError(f"an army would not fit on the map of {MAP_PIXELS} pixels; move spawns inwards")
        first, second = self.teams == 0, self.teams == 1
        if ((lows[first, None] < highs[second]) & (lows[second] < highs[first, None])).all(-1).any():
            raise ValueError("the armies would overlap; set spawns further apart")


@lru_cache(maxsize=1024)
def _formation(armies: tuple[tuple[int, ...], tuple[int, ...]], spawns: tuple[Point, Point]) -> np.ndarray:
    blocks = []
    for army, spawn, facing in zip(armies, spawns, (1, -1), strict=True):
        pitch = max(KINDS[side][list(army)].max() for side in ("width", "height")) + _GAP
        rows = math.ceil(math.sqrt(len(army)))
        places = np.stack(np.divmod(np.arange(len(army)), rows), axis=1)
        blocks.append(spawn + facing * np.rint((places - places.max(0) / 2) * pitch).astype(int))
    return np.concatenate(blocks)


def _sizes_of(groups: Ranges, sizes: tuple[int, int]) -> range:
    _, least, most = map(sum, zip(*groups, strict=True))
    return range(max(least, sizes[0]), min(most, sizes[1]) + 1)


def _draw_army(groups: Ranges, sizes: tuple[int, int], rng: np.random.Generator) -> list[bool]:
    """Which seats of the largest army are filled. Every size is as likely, and one kind often has most of it."""
    possible, (_, counts, most) = _sizes_of(groups, sizes), np.array(groups).T
    size, shares = rng.integers(possible.start, possible.stop), rng.dirichlet([0.5] * len(groups)) + 1e-9
    while missing := size - counts.sum():
        shares *= counts < most
        counts = np.minimum(counts + rng.multinomial(missing, shares / shares.sum()), most)
    return [seat < count for count, room in zip(counts.tolist(), most.tolist(), strict=True) for seat in range(room)]


def _ranges(text: str) -> Ranges:
    groups: list[tuple[int, int, int]] = []
    for group in text.split("_"):
        found = re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,6})([a-z]+)", group)
        if not found:
            raise ValueError("write each army as counts and units, such as 3m, 2d_3z, 3-8m or 5marines_vs_8zerglings")
        least, most, word = int(found[1] or found[2]), int(found[2]), found[3]
        name = _SHORT_NAMES.get(word, word.removesuffix("s"))
        if name not in NAMES:
            raise ValueError(f"there is no unit {word!r}; {suggest(word, [*NAMES, *_SHORT_NAMES])}")
        if not 1 <= most <= LARGEST_ARMY - sum(earlier for *_, earlier in groups):
            raise ValueError(f"each count must be at least 1, and an army has at most {LARGEST_ARMY} units")
        if least > most:
            raise ValueError(f"a range goes from the least to the most, as in {most}-{least}{word}")
        groups.append((NAMES.index(name), least, most))
    return tuple(groups)
