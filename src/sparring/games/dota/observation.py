"""Builds the two observations from a `World`. Shapes: N views, R rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sparring.core.game import Arrays
from sparring.games.dota.world import (
    ATTACKING,
    CENTRE_X,
    CENTRE_Y,
    RAZE_RADIUS,
    RAZE_REACH,
    TOWER_REACH,
    UNIT,
    UNIT_BYTES,
    Group,
    World,
)

GROUPS = len(Group) - 1  # all but UNSEEN
_KEY_SPAN = np.float32(2**18)  # more than any distance or count of units


@dataclass(frozen=True)
class Rows:
    """The units that an observation shows, one per row."""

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
    """Assigns a world's units to the rows of an observation, group by group."""

    def __init__(self, sizes: tuple[int, ...], *, nearest_first: bool) -> None:
        """`sizes` holds the number of rows of each group, starting with `Group.SELF`."""
        self.count = sum(sizes)
        self.groups = np.repeat(np.arange(1, GROUPS + 1), sizes)  # [R]
        self.one_hot = np.eye(GROUPS, dtype=np.float32)[self.groups - 1]  # [R, GROUPS]
        self._ranks = np.concatenate([np.arange(size) for size in sizes])
        self._nearest_first = nearest_first

    def rows_of(self, group: Group) -> slice:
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
        indices = np.minimum((counts.cumsum(1) - counts)[:, self.groups] + self._ranks, width - 1)
        units = world.units.view(UNIT_BYTES)[view, order[view, indices]].view(UNIT)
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


_ORIGINAL_LAYOUT = Layout((1, 5, 16, 16, 1, 1), nearest_first=False)
_RELATIVE_LAYOUT = Layout((1, 1, 6, 6, 1, 1), nearest_first=True)
_FEATURES = 23  # of a unit in the relative observation
_NEAR = 1500  # a farther unit keeps its direction, but its distance is clipped to this
_WAVE_S = 30
_DAMAGE_AFTER_ARMOUR = 0.9  # the fraction of a hero's hit that a melee creep takes
_ALLIED_CREEPS = _RELATIVE_LAYOUT.rows_of(Group.ALLIED_CREEPS)
_ENEMY_CREEPS = _RELATIVE_LAYOUT.rows_of(Group.ENEMY_CREEPS)
_HEROES = slice(0, 2)
_TOWERS = slice(-2, None)
_ANGLES = np.radians(np.arange(360))
_SINES, _COSINES = np.sin(_ANGLES).astype(np.float32), np.cos(_ANGLES).astype(np.float32)  # by degree


def _original(world: World, rows: Rows) -> Arrays:
    """dotaclient's observation: 40 rows of 12 columns in map coordinates.

    dotaclient has a layer for each group of rows. Here all rows share one encoder, so six more columns name the group.
    """
    time, units = world.own["time"].astype(np.float64), rows.units
    env = [time / 1200, np.sin(2 * np.pi * time / 60), 0.2 - 0.4 * world.own["team"]]
    columns = [
        1 - share(units, "health"),
        units["x"] / 7000,
        units["y"] / 7000,
        units["z"] / 512 - 0.5,
        rows.distance / 7000 - 0.5,
        _SINES[units["facing"]],
        _COSINES[units["facing"]],
        rows.in_reach - 0.5,
        rows.attacks_self - 0.5,
        rows.attacked_by_self - 0.5,
        (1 - share(units, "mana")) * (units["mana_max"] > 0),
        units["casting"] - 0.5,
    ]
    return {"env": np.stack(env, 1, dtype=np.float32), "units": _unit_table(columns, _ORIGINAL_LAYOUT, rows)}


def _relative(world: World, rows: Rows) -> Arrays:
    """The nearest units of each group, relative to the hero. It is much faster to learn from.

    Dire sees the map rotated by 180 degrees, so that both teams push up and to the right.
    """
    own, hero, units = world.own, world.units[:, :1], rows.units
    sign = (1 - 2 * own["team"][:, None]).astype(np.float32)  # [N, 1]
    scale = sign * _NEAR / 1000 / np.maximum(rows.distance, _NEAR)
    health = share(units, "health")
    hits = units["health"] / np.maximum(hero["damage"] * _DAMAGE_AFTER_ARMOUR, 1)  # needed to kill it
    targets = np.where(rows.filled, units["target"], 0)[:, _ALLIED_CREEPS]
    attackers = (targets.T[:, :, None] == units["handle"].copy()).sum(0, dtype=np.int8)
    ahead_x, ahead_y = _COSINES[hero["facing"]], _SINES[hero["facing"]]
    ahead, aside = rows.dx * ahead_x + rows.dy * ahead_y, rows.dy * ahead_x - rows.dx * ahead_y
    razed = [np.square(ahead - reach) + np.square(aside) <= RAZE_RADIUS**2 for reach in RAZE_REACH]
    columns: list[np.ndarray] = [
        rows.dx * scale,
        rows.dy * scale,
        np.minimum(rows.distance, _NEAR) / 1000,
        rows.in_reach,
        rows.distance <= units["reach"] + 150,  # the hero is within its reach, or nearly
        health,
        units["health"] / 1000,
        np.maximum(1 - hits / 4, 0),
        hits <= 1,
        attackers,
        units["incoming"],
        rows.attacks_self,
        rows.attacked_by_self,
        units["activity"] == ATTACKING,
        units["casting"],
        units["reach"] / 700,
        units["level"] * (_RELATIVE_LAYOUT.groups <= Group.ENEMY_HEROES) / np.float32(10),
        share(units, "mana") * (_RELATIVE_LAYOUT.groups <= Group.ENEMY_HEROES),
        _COSINES[units["facing"]] * sign,
        _SINES[units["facing"]] * sign,
        *razed,
    ]
    entities = _unit_table(columns, _RELATIVE_LAYOUT, rows)

    x, y = (world.hero["x"] - CENTRE_X) * sign[:, 0], (world.hero["y"] - CENTRE_Y) * sign[:, 0]
    along, across = (x + y) * 0.5**0.5, (y - x) * 0.5**0.5  # relative to the lane
    phase = own["time"] * (2 * np.pi / _WAVE_S)
    near = rows.filled & (rows.distance < _NEAR)
    weakest = np.maximum(1 - hits / 4, 0) * (rows.filled & rows.in_reach)
    from_tower = np.square(rows.dx - rows.dx[:, -1:]) + np.square(rows.dy - rows.dy[:, -1:])
    shields = units["health"] * (rows.filled & (from_tower < TOWER_REACH**2))  # what the enemy tower shoots first
    env = [
        own["time"] / 600,
        np.sin(phase),
        np.cos(phase),
        own["team"],
        along / 7000,
        across / 7000,
        np.clip(along / 2000, -1, 1),
        np.clip(across / 1000, -1, 1),
        own["deaths"],
        own["enemy_deaths"],
        own["skills"][:, 0] / 4,
        *own["ready"].T,
        # Summaries that matter for the next order, which the encoder would otherwise have to learn to pool.
        rows.filled[:, 1],
        *(health[:, _TOWERS] * rows.filled[:, _TOWERS]).T,
        *np.minimum(rows.distance[:, _TOWERS], _NEAR).T / 1000,
        units["activity"][:, -1] == ATTACKING,
        rows.attacks_self[:, -1],
        shields[:, _ALLIED_CREEPS].sum(1) / 1000,
        near[:, _ALLIED_CREEPS].sum(1),
        near[:, _ENEMY_CREEPS].sum(1),
        weakest[:, _ALLIED_CREEPS].max(1),
        weakest[:, _ENEMY_CREEPS].max(1),
        np.where(near, rows.distance, _NEAR)[:, _ENEMY_CREEPS.start] / 1000,
        *((zone & rows.filled)[:, _ENEMY_CREEPS].sum(1) for zone in razed),
    ]
    heroes = entities[:, _HEROES, :_FEATURES].reshape(-1, 2 * _FEATURES)
    return {"env": np.concatenate([np.array(env, np.float32).T, heroes], axis=1), "units": entities}


def share(units: np.ndarray, field: str) -> np.ndarray:
    """Returns health or mana as a fraction of each unit's maximum."""
    return units[field] / np.maximum(units[f"{field}_max"], 1)


def _unit_table(columns: list[np.ndarray], layout: Layout, rows: Rows) -> np.ndarray:
    """Stacks `columns` and the one-hot group into [N, R, columns + GROUPS], with zeros in empty rows."""
    planes = np.empty((len(columns) + GROUPS, *rows.filled.shape), np.float32)
    for plane, column in zip(planes, columns, strict=False):
        plane[:] = column
    planes[len(columns) :] = layout.one_hot.T[:, None]
    planes *= rows.filled.astype(np.float32)
    return np.ascontiguousarray(planes.transpose(1, 2, 0))


@dataclass(frozen=True)
class ObservationBuilder:
    build: Callable[[World, Rows], Arrays]
    layout: Layout
    env_size: int
    columns: int
    mirrors: bool = False  # Dire sees the map rotated by 180 degrees
    finishes_casts: bool = False  # a casting hero does not act, because almost any order would cancel its raze


BUILDERS = {
    "original": ObservationBuilder(_original, _ORIGINAL_LAYOUT, env_size=3, columns=12 + GROUPS),
    "relative": ObservationBuilder(
        _relative, _RELATIVE_LAYOUT, 30 + 2 * _FEATURES, _FEATURES + GROUPS, mirrors=True, finishes_casts=True
    ),
}
