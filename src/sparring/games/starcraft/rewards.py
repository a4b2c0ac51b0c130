"""A team's reward terms, which all of its seats get. Shapes: M battles, S seats."""

import numpy as np

# The weights are those of the COMA paper (arXiv:1705.08926).
DEFAULT_WEIGHTS = {
    "damage_dealt": 1.0,
    "damage_taken": -0.5,
    "kill": 10.0,
    "death": 0.0,
    "win": 200.0,
    "loss": 0.0,
    "health_left": 1.0,
}


def by_team(values: np.ndarray, teams: np.ndarray) -> np.ndarray:
    """Sums [M, 2] of values [M, S]."""
    return values.astype(np.float32) @ np.eye(2, dtype=np.float32)[teams]


def strength(moment: np.ndarray) -> np.ndarray:
    return moment["health"] + moment["shield"]


def reward_terms(before: np.ndarray, after: np.ndarray, teams: np.ndarray) -> np.ndarray:  # [M, 2, terms]
    # What a unit regains counts for nothing, so that waiting for shields earns nothing.
    damage = by_team(np.maximum(strength(before) - strength(after), 0), teams)
    deaths = by_team((before["health"] > 0) & (after["health"] <= 0), teams)
    left = by_team(strength(after), teams)
    won = (left > 0) & (left[:, ::-1] == 0)
    return np.stack([damage[:, ::-1], damage, deaths[:, ::-1], deaths, won, won[:, ::-1], won * left], axis=2)
