"""Reward terms and ranks. Shapes: M matches, S seats, P players, V engine variables, R terms."""

import numpy as np

from sparring.games.doom.observation import COLUMN

DEFAULT_WEIGHTS = {
    "frag": 1.0,
    "win": 0.0,
    "death": -0.5,
    "hit": 0.0,
    "hit_taken": 0.0,
    "damage": 0.01,
    "damage_taken": 0.0,
    "item": 0.0,
    "health": 0.0,
    "armour": 0.0,
    "weapon": 0.0,
    "ammo": 0.0,
    "ammo_spent": 0.0,
    "aim": 0.0,
    "approach": 0.0,
}
TERM = {name: index for index, name in enumerate(DEFAULT_WEIGHTS)}
_COUNTED = {
    "death": "DEATHCOUNT",
    "hit": "HITCOUNT",
    "hit_taken": "HITS_TAKEN",
    "damage": "DAMAGECOUNT",
    "damage_taken": "DAMAGE_TAKEN",
}
_AMMO = tuple(f"AMMO{slot}" for slot in (2, 3, 5, 6))  # slot 4 shares its bullets with 2, and 7 its cells with 6
_HELD = {
    "health": ("HEALTH",),
    "armour": ("ARMOR",),
    "weapon": tuple(f"WEAPON{slot}" for slot in range(1, 8)),
    "ammo": _AMMO,
}
_HALF_VIEW = np.radians(45)
_MAX_SPEED = 30  # map units a tic; anything faster is a teleport
_PICKUPS = [TERM[term] for term in _HELD]


def _term_matrix(sources: dict[str, tuple[str, ...]]) -> np.ndarray:  # [V, R]
    matrix = np.zeros((len(COLUMN), len(TERM)), np.float32)
    for term, names in sources.items():
        matrix[[COLUMN[name] for name in names], TERM[term]] = 1
    return matrix


_FROM_COUNTS = _term_matrix({term: (name,) for term, name in _COUNTED.items()})
_FROM_GAINS, _FROM_LOSSES = _term_matrix(_HELD), _term_matrix({"ammo_spent": _AMMO})


def reward_terms(before: np.ndarray, after: np.ndarray, new_frags: np.ndarray, tics: int) -> np.ndarray:
    """Returns [M, S, R] from variables [M, S, V] that are `tics` apart and `new_frags` [M, S]. `win` is left at 0."""
    change = (after - before)[..., : len(COLUMN)]
    gains, losses = np.maximum(change, 0), np.maximum(-change, 0)
    # Items lost at a death or given at a respawn do not count as shots or pickups.
    same_life = before[..., COLUMN["DEAD"]] + after[..., COLUMN["DEAD"]] + gains[..., COLUMN["DEATHCOUNT"]] == 0
    terms = gains @ _FROM_COUNTS + (gains @ _FROM_GAINS + losses @ _FROM_LOSSES) * same_life[..., None]
    terms[..., TERM["item"]] = terms[..., _PICKUPS].any(-1)  # the engine's ITEMCOUNT adds up all players' items
    terms[..., TERM["frag"]] = np.nan_to_num(new_frags)
    terms[..., TERM["aim"]], terms[..., TERM["approach"]] = _shaping(before, after, same_life, tics)
    return terms


def _shaping(before: np.ndarray, after: np.ndarray, same_life: np.ndarray, tics: int) -> tuple[np.ndarray, np.ndarray]:
    """`aim` and `approach`, [M, S] each. Only seats with an engine report their position, so bots are not targets."""
    old, new = (row[..., COLUMN["POSITION_X"]] + 1j * row[..., COLUMN["POSITION_Y"]] for row in (before, after))
    alive = same_life & (after[..., COLUMN["HEALTH"]] > 0)
    rivals = alive[:, :, None] & alive[:, None, :] & ~np.eye(alive.shape[1], dtype=bool)  # [M, S, S]
    offsets = new[:, None, :] - new[:, :, None]
    off_centre = np.abs(np.angle(offsets * np.exp(-1j * np.radians(after[..., COLUMN["ANGLE"], None]))))
    aim = (np.maximum(1 - off_centre / _HALF_VIEW, 0) ** 2 * rivals).max(2)
    far, near = (np.where(rivals, np.abs(new[:, None, :] - own[:, :, None]), 1e9).min(2) for own in (old, new))
    return aim, (far - near) / 100 * (np.abs(new - old) <= _MAX_SPEED * tics)


def ranks_of(frags: np.ndarray) -> np.ndarray:
    """[M, P] the number of players with more frags. An absent player's frags are NaN."""
    return (frags[:, None, :] > frags[:, :, None]).sum(2)


def wins_of(frags: np.ndarray) -> np.ndarray:
    """[M, P] (players beaten - players lost to) / other players, from -1 to 1."""
    return (ranks_of(-frags) - ranks_of(frags)) / (np.isfinite(frags).sum(1, keepdims=True) - 1)
