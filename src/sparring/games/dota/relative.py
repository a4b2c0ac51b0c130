"""An observation that is quick to learn from: the nearest units of each group, as the hero stands to them.

Dire sees the map turned half round, so that both teams push up and to the right. Shapes: N views, R rows.
"""

import numpy as np

from sparring.core.game import Arrays
from sparring.games.dota.observation import COSINES, SINES, share, table
from sparring.games.dota.rows import GROUPS, Layout, Rows
from sparring.games.dota.world import ATTACKING, CENTRE_X, CENTRE_Y, RAZE_RADIUS, RAZE_REACH, TOWER_REACH, Group, World

LAYOUT = Layout((1, 1, 6, 6, 1, 1), nearest_first=True)
_FIGURES = 23
COLUMNS = _FIGURES + GROUPS
ENV_SIZE = 30 + 2 * _FIGURES
MIRRORS = True
FINISHES_CASTS = True  # a raze takes just over one step, so almost any next order would cancel it

_NEAR = 1500  # what is farther keeps its direction, and seems this far
_WAVE_S = 30
_THROUGH_ARMOUR = 0.9  # of a hero's hit on a melee creep
_ALLIED_CREEPS, _ENEMY_CREEPS = LAYOUT.of(Group.ALLIED_CREEPS), LAYOUT.of(Group.ENEMY_CREEPS)
_HEROES = slice(0, 2)
_TOWERS = slice(-2, None)


def observe(world: World, rows: Rows) -> Arrays:
    own, hero, units = world.own, world.units[:, :1], rows.units
    turn = (1 - 2 * own["team"][:, None]).astype(np.float32)  # [N, 1]
    scale = turn * _NEAR / 1000 / np.maximum(rows.distance, _NEAR)
    health = share(units, "health")
    hits = units["health"] / np.maximum(hero["damage"] * _THROUGH_ARMOUR, 1)  # that the hero needs to kill it
    targets = np.where(rows.filled, units["target"], 0)[:, _ALLIED_CREEPS]
    attackers = (targets.T[:, :, None] == units["handle"].copy()).sum(0, dtype=np.int8)
    ahead_x, ahead_y = COSINES[hero["facing"]], SINES[hero["facing"]]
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
        units["level"] * (LAYOUT.groups <= Group.ENEMY_HEROES) / np.float32(10),
        share(units, "mana") * (LAYOUT.groups <= Group.ENEMY_HEROES),
        COSINES[units["facing"]] * turn,
        SINES[units["facing"]] * turn,
        *razed,
    ]
    entities = table(columns, LAYOUT, rows)

    x, y = (world.hero["x"] - CENTRE_X) * turn[:, 0], (world.hero["y"] - CENTRE_Y) * turn[:, 0]
    along, across = (x + y) * 0.5**0.5, (y - x) * 0.5**0.5  # the lane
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
        # What the choice of an order hangs on, which the encoder would have to learn to pool.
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
    heroes = entities[:, _HEROES, :_FIGURES].reshape(-1, 2 * _FIGURES)
    return {"env": np.concatenate([np.array(env, np.float32).T, heroes], axis=1), "units": entities}
