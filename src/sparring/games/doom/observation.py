"""Builds each seat's observation. Shapes: M matches, S seats, P players, V engine variables."""

from collections.abc import Sequence

import numpy as np

OBSERVED = (
    *("HEALTH", "ARMOR", "DEAD", "ON_GROUND", "ATTACK_READY", "SELECTED_WEAPON", "SELECTED_WEAPON_AMMO"),
    "PLAYER_COUNT",
    *(f"WEAPON{slot}" for slot in range(1, 8)),
    *(f"AMMO{slot}" for slot in range(1, 8)),
)
_FOR_REWARDS = (
    "DEATHCOUNT",
    "HITCOUNT",
    "HITS_TAKEN",
    "DAMAGECOUNT",
    "DAMAGE_TAKEN",
    "POSITION_X",
    "POSITION_Y",
    "ANGLE",
)
VARIABLES = (*OBSERVED, *_FOR_REWARDS)
COLUMN = {name: column for column, name in enumerate(VARIABLES)}


class Resizer:
    """Resizes a screen by taking the nearest pixels."""

    def __init__(self, screen: Sequence[int], height: int, width: int) -> None:
        self._rows = np.arange(height) * screen[1] // height
        self._bytes = (np.arange(width)[:, None] * screen[0] // width * 3 + np.arange(3)).ravel()  # within a row

    def __call__(self, screen: np.ndarray, out: np.ndarray) -> None:
        rows = screen.reshape(len(screen), -1).take(self._rows, axis=0)
        rows.take(self._bytes, axis=1, out=out.reshape(len(out), -1), mode="clip")  # the default mode copies


def observe(variables: np.ndarray, frags: np.ndarray, added: Sequence[int]) -> np.ndarray:
    """Returns the `OBSERVED` variables, the frag lead over the best other player, and the `added` columns.

    `variables` is [M, S, V]. `frags` is [M, P], with NaN for an absent player.
    """
    seats = variables.shape[1]
    others = np.where(np.eye(seats, frags.shape[1], dtype=bool), np.nan, frags[:, None])  # [M, S, P]
    lead = np.nan_to_num(frags[:, :seats] - np.fmax.reduce(others, axis=2))
    seen = np.concatenate(
        [variables[..., : len(OBSERVED)], lead[..., None], variables[..., added]], 2, dtype=np.float32
    )
    health = seen[..., COLUMN["HEALTH"]]
    np.maximum(health, 0, out=health)  # it reads -999900 after a telefrag
    return seen
