"""A battle's scenario, its state and orders as arrays, and the backend that plays it. Shapes: M battles, S seats.

Seats are the units of team 0, then those of team 1. Lengths are in pixels. A snapshot is [M, S] UNIT_STATE. It holds
only what a TorchCraft frame holds, with the same rounding, so the simulator and a server give the same snapshots.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from sparring.games.common.slots import Backend
from sparring.games.starcraft.units import KINDS, NAMES
from sparring.settings import suggest

MAP_PIXELS = 2048
LARGEST_ARMY = 32
NOBODY = -1
Point = tuple[int, int]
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

    @classmethod
    def parse(cls, name: str, spawns: tuple[Point, Point] | None = None) -> "Scenario":
        """Parses a name such as `2d_3z` (both sides) or `5m_vs_8zl`. Raises ValueError."""
        sides = name.lower().split("_vs_")
        if len(sides) > 2:
            raise ValueError("a battle has two armies, as in 5m_vs_6m")
        return cls((_army(sides[0]), _army(sides[-1])), spawns or _SPAWNS.get(name.lower(), _FAR_SPAWNS))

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
        blocks = []
        for army, spawn, facing in zip(self.armies, self.spawns, (1, -1), strict=True):
            pitch = max(KINDS[side][list(army)].max() for side in ("width", "height")) + _GAP
            rows = math.ceil(math.sqrt(len(army)))
            places = np.stack(np.divmod(np.arange(len(army)), rows), axis=1)
            blocks.append(spawn + facing * np.rint((places - places.max(0) / 2) * pitch).astype(int))
        return np.concatenate(blocks)

    def start_positions(self, seed: int) -> np.ndarray:  # [S, 2]
        shifts = np.random.default_rng(seed).uniform(-1, 1, (len(self.kinds) + 2, 2))
        return self.formation + np.rint(shifts[2:] * _UNIT_SHIFT + shifts[self.teams] * _ARMY_SHIFT).astype(int)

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


def _army(text: str) -> tuple[int, ...]:
    kinds: list[int] = []
    for group in text.split("_"):
        found = re.fullmatch(r"([0-9]{1,6})([a-z]+)", group)
        if not found:
            raise ValueError("write each army as counts and units, such as 3m, 2d_3z or 5marines_vs_8zerglings")
        name = _SHORT_NAMES.get(found[2], found[2].removesuffix("s"))
        if name not in NAMES:
            raise ValueError(f"there is no unit {found[2]!r}; {suggest(found[2], [*NAMES, *_SHORT_NAMES])}")
        if not 1 <= int(found[1]) <= LARGEST_ARMY - len(kinds):
            raise ValueError(f"each count must be at least 1, and an army has at most {LARGEST_ARMY} units")
        kinds += [NAMES.index(name)] * int(found[1])
    return tuple(kinds)
