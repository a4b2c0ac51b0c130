"""Deals a world's units out to the rows of an observation, group by group. Shapes: N views, U units, R rows."""

from dataclasses import dataclass

import numpy as np

from sparring.games.dota.world import UNIT, UNIT_BYTES, Group, World

GROUPS = len(Group) - 1  # those that have rows
_KEY_SPAN = np.float32(2**18)  # more than any distance or count of units


@dataclass(frozen=True)
class Rows:
    units: np.ndarray  # [N, R] UNIT; read only where `filled`
    filled: np.ndarray  # [N, R] bool
    dx: np.ndarray  # [N, R] from the team's own hero
    dy: np.ndarray
    distance: np.ndarray
    in_reach: np.ndarray  # [N, R] bool
    attacks_self: np.ndarray
    attacked_by_self: np.ndarray
    left_out: np.ndarray  # [N] units for which their group had no row


class Layout:
    def __init__(self, sizes: tuple[int, ...], *, nearest_first: bool) -> None:
        """`sizes` holds the rows of each group, from `Group.SELF` on."""
        self.count = sum(sizes)
        self.groups = np.repeat(np.arange(1, GROUPS + 1), sizes)  # [R]
        self.one_hot = np.eye(GROUPS, dtype=np.float32)[self.groups - 1]  # [R, GROUPS]
        self._ranks = np.concatenate([np.arange(size) for size in sizes])
        self._nearest_first = nearest_first

    def of(self, group: Group) -> slice:
        rows = np.flatnonzero(self.groups == group)
        return slice(rows[0], rows[-1] + 1)

    def fill(self, world: World) -> Rows:
        hero, groups = world.units[:, :1], world.units["group"]
        views, width = groups.shape
        keys = groups * _KEY_SPAN
        if self._nearest_first:
            keys += np.sqrt(np.square(world.units["x"] - hero["x"]) + np.square(world.units["y"] - hero["y"]))
        order = keys.argsort(1, kind="stable")
        view = np.arange(views)[:, None]
        counts = np.bincount((view * len(Group) + groups).ravel(), minlength=views * len(Group)).reshape(-1, len(Group))
        filled = self._ranks < counts[:, self.groups]
        places = np.minimum((counts.cumsum(1) - counts)[:, self.groups] + self._ranks, width - 1)
        units = world.units.view(UNIT_BYTES)[view, order[view, places]].view(UNIT)
        dx, dy = units["x"] - hero["x"], units["y"] - hero["y"]
        distance = np.sqrt(dx * dx + dy * dy)
        return Rows(
            units=units,
            filled=filled,
            dx=dx,
            dy=dy,
            distance=distance,
            in_reach=distance <= hero["reach"],
            attacks_self=(units["target"] == hero["handle"]) | units["shoots_self"],
            attacked_by_self=(units["handle"] == hero["target"]) | units["shot_by_self"],
            left_out=counts[:, 1:].sum(1) - filled.sum(1),
        )
