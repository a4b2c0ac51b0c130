"""The observation of dotaclient: 40 rows of 12 columns in the map's own frame. Shapes: N views, R rows.

The original has a layer for each group of rows. Here all rows share one encoder, so six more columns name the group.
"""

import numpy as np

from sparring.core.game import Arrays
from sparring.games.dota.rows import GROUPS, Layout, Rows
from sparring.games.dota.world import World

LAYOUT = Layout((1, 5, 16, 16, 1, 1), nearest_first=False)
ENV_SIZE = 3
COLUMNS = 12 + GROUPS
MIRRORS = False
FINISHES_CASTS = False

_ANGLES = np.radians(np.arange(360))
SINES, COSINES = np.sin(_ANGLES).astype(np.float32), np.cos(_ANGLES).astype(np.float32)  # by degree


def observe(world: World, rows: Rows) -> Arrays:
    time, units = world.own["time"].astype(np.float64), rows.units
    env = [time / 1200, np.sin(2 * np.pi * time / 60), 0.2 - 0.4 * world.own["team"]]
    columns = [
        1 - share(units, "health"),
        units["x"] / 7000,
        units["y"] / 7000,
        units["z"] / 512 - 0.5,
        rows.distance / 7000 - 0.5,
        SINES[units["facing"]],
        COSINES[units["facing"]],
        rows.in_reach - 0.5,
        rows.attacks_self - 0.5,
        rows.attacked_by_self - 0.5,
        (1 - share(units, "mana")) * (units["mana_max"] > 0),
        units["casting"] - 0.5,
    ]
    return {"env": np.stack(env, 1, dtype=np.float32), "units": table(columns, LAYOUT, rows)}


def share(units: np.ndarray, figure: str) -> np.ndarray:
    """Of the most that each unit can have."""
    return units[figure] / np.maximum(units[f"{figure}_max"], 1)


def table(columns: list[np.ndarray], layout: Layout, rows: Rows) -> np.ndarray:
    """[N, R, columns + GROUPS], with zeros in the rows that are empty."""
    planes = np.empty((len(columns) + GROUPS, *rows.filled.shape), np.float32)
    for plane, column in zip(planes, columns, strict=False):
        plane[:] = column
    planes[len(columns) :] = layout.one_hot.T[:, None]
    planes *= rows.filled.astype(np.float32)
    return np.ascontiguousarray(planes.transpose(1, 2, 0))
