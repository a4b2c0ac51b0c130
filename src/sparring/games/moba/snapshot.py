"""Battles as arrays, and the backend that gives them. The simulator and the real game give the same snapshots.

Shapes: M battles, H heroes, U rows of units. The heroes' rows come first, by seat, with team 1 before team 0. In the
lane each seat's tower follows, and then the minions in no order. A unit keeps its row, and an empty row has id 0.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from sparring.core.game import Arrays, Request
from sparring.games.common.slots import Backend
from sparring.games.moba.constants import CIRCLE, ITEM_SLOTS, SLOTS

NONE = -1


def record(names: str, **sizes: int) -> np.dtype:
    """A structured dtype of int32 fields: a scalar for each of `names`, and an array for each of `sizes`."""
    return np.dtype([*((name, "i4") for name in names.split()), *((name, "i4", size) for name, size in sizes.items())])


# `visible` is to its enemies. `striker` is the seat that dealt the frame's last damage to it, or NONE.
UNIT = record("id kind team x z hp maxhp att visible striker")
# `cast` is the slot that it began to use in this frame, or NONE. `target` is that unit's id, or 0 if none was named.
HERO = record(
    "mp maxmp gold speed locked recalling cast target aimed aim_x aim_z",
    cooldown=SLOTS,
    longest=SLOTS,
    cost=SLOTS,
    usable=SLOTS,
    upgradable=SLOTS,
    items=ITEM_SLOTS,
)
# What a hero did to a unit in this frame: the damage, the slot of the last of it, and a bit for each slot that hit.
DAMAGE = record("damage slot hits")

NOTHING, MOVE, ATTACK, CAST, HOLD = range(5)
# All of one hero's commands in one reply. The last five are 0 if unused.
ORDER = record("kind slot target x z gold levels upgrade buy sell")


@dataclass(frozen=True)
class Layout:
    """The sizes and seating of one mode."""

    name: str
    team_size: int
    towers: int
    minions: int  # rows
    minion_targets: int
    centre: tuple[int, int]

    @property
    def is_lane(self) -> bool:
        return bool(self.towers)

    @property
    def heroes(self) -> int:
        return 2 * self.team_size

    @property
    def first_minion(self) -> int:
        return self.heroes + self.towers

    @property
    def rows(self) -> int:
        return self.first_minion + self.minions

    @property
    def targets(self) -> int:
        """How many targets an action can have: the tower or oneself, the rivals, and minions."""
        return 1 + self.team_size + self.minion_targets

    @cached_property
    def seats(self) -> np.ndarray:
        return np.arange(self.heroes)

    @cached_property
    def teams(self) -> np.ndarray:
        return 1 - self.seats // self.team_size

    @cached_property
    def facing(self) -> np.ndarray:
        """[H] 1 or -1. Team 1 sees the map rotated by 180 degrees, so that each hero has its own base behind it."""
        return (1 - 2 * self.teams).astype(np.float32)


LANE = Layout("lane", team_size=1, towers=2, minions=24, minion_targets=8, centre=(0, 0))
TEAM_FIGHT = Layout("teamfight", team_size=5, towers=0, minions=0, minion_targets=0, centre=CIRCLE)
LAYOUTS = {layout.name: layout for layout in (LANE, TEAM_FIGHT)}


@dataclass(frozen=True)
class Batch:
    """Arrays that share their first axis."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))

    def __setitem__(self, rows: np.ndarray, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)

    def blank(self, count: int) -> Self:
        arrays = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(np.zeros((count, *array.shape[1:]), array.dtype) for array in arrays))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        # Naming the type spares NumPy a slow search for one that suits all the records.
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate(column, dtype=column[0].dtype) for column in columns))


@dataclass(frozen=True)
class Snapshot(Batch):
    tick: np.ndarray  # [M] milliseconds
    units: np.ndarray  # [M, U] UNIT
    heroes: np.ndarray  # [M, H] HERO
    damages: np.ndarray  # [M, H, U] DAMAGE

    @staticmethod
    def empty(layout: Layout, count: int) -> "Snapshot":
        heroes, rows = layout.heroes, layout.rows
        shapes = ((count, rows), UNIT), ((count, heroes), HERO), ((count, heroes, rows), DAMAGE)
        return Snapshot(np.zeros(count, np.int32), *(np.zeros(shape, kind) for shape, kind in shapes))


class PollResult(NamedTuple):
    matches: np.ndarray  # [M] slots
    snapshot: Snapshot
    lost: np.ndarray  # slots whose battle expired or restarted; they are idle now
    requests: tuple[Request, ...] = ()
    samples: Arrays | None = None  # as in `Step`


class Battles(Backend, Protocol):
    """The simulator, or battles that call over HTTP."""

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None: ...

    def poll(self, timeout_s: float) -> PollResult: ...

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        """`heroes` [M, H] UNIT are those whom the `orders` [M, H] are for."""
