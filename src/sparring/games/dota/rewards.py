"""Reward terms, unweighted, from the change in what each team knows of itself. Shapes: M matches, N views."""

import numpy as np

from sparring.games.dota.observation import share
from sparring.games.dota.world import CENTRE_X, CENTRE_Y, World, record

# Those that have a weight are the terms and weights of dotaclient.
DEFAULT_WEIGHTS = {
    "xp": 0.001,
    "hp": 0.3,
    "mana": 0.3,
    "kills": 0.4,
    "death": -0.4,
    "lh": 0.1,
    "denies": 0.05,
    "tower_hp": 1.0,
    "lane": 0.0,
    "enemy": 1.0,
    "harass": 0.0,
    "siege": 0.0,
    "win": 1.0,
}
ENEMY, HARASS, SIEGE, WIN = map(list(DEFAULT_WEIGHTS).index, ("enemy", "harass", "siege", "win"))
_HP, _KILLS, _DEATH, _TOWER_HP, _LANE = map(list(DEFAULT_WEIGHTS).index, ("hp", "kills", "death", "tower_hp", "lane"))
OWN_TERMS = ENEMY  # those that come before it
AT_TIME_LIMIT = -0.25
TOWER_SCALE = 1900
_IN_LANE, _FAR = 1000, 11_000  # distances from the middle of the lane; both fountains are within the second

STANDING = record(alive="?", figures=f"{OWN_TERMS}f8")  # each figure is what one term measures the change in
_BARS = slice(1, 3)  # hp and mana


def standing_of(world: World) -> np.ndarray:  # [N] STANDING
    own, hero = world.own, world.hero
    away = np.where(own["alive"], np.hypot(hero["x"] - CENTRE_X, hero["y"] - CENTRE_Y), _FAR)
    standing = np.empty(len(own), STANDING)
    standing["alive"] = own["alive"]
    standing["figures"].T[:] = [
        np.where(own["placed"], own["xp"], np.nan),
        share(hero, "health"),
        share(hero, "mana"),
        own["kills"],
        own["deaths"],
        np.where(own["placed"], own["last_hits"], np.nan),
        np.where(own["placed"], own["denies"], np.nan),
        own["tower_health"] / TOWER_SCALE,
        (_IN_LANE - np.clip(away, _IN_LANE, _FAR)) / (_FAR - _IN_LANE),
    ]
    return standing


def carry_over(before: np.ndarray, after: np.ndarray) -> None:
    """A dead hero that the game does not list keeps its last known figures."""
    np.copyto(after["figures"], before["figures"], where=np.isnan(after["figures"]))


def deciding_changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`before` with the deaths, kills and fallen towers of `after`: all that a service tells of a match's last step."""
    old, new = before["figures"], after["figures"]
    known = np.zeros(new.shape, bool)
    known[..., [_KILLS, _DEATH]] = True
    known[..., _LANE], known[..., _TOWER_HP] = new[..., _DEATH] > old[..., _DEATH], new[..., _TOWER_HP] == 0
    last = before.copy()
    last["figures"] = np.where(known, new, old)
    return last


def reward_terms(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[M, 2, terms] from each team's standings [M, 2]. `win` is left at 0.

    `enemy` is minus what the other team's terms come to under `weights`, so that the weighted step is zero-sum.
    `harass` and `siege` stand outside that: they pay for damage, and cost the victim nothing.
    """
    changes = np.nan_to_num(after["figures"] - before["figures"], copy=False)
    alive = (before["alive"] & after["alive"])[..., None]
    changes[..., _BARS] *= alive * (1 + np.square(1 - after["figures"][..., _BARS]))  # the last drops count double
    terms = np.zeros((*before.shape, len(DEFAULT_WEIGHTS)), np.float32)
    terms[..., :OWN_TERMS] = changes
    terms[..., ENEMY] = -(changes @ weights[:OWN_TERMS])[:, ::-1]
    terms[..., HARASS] = np.maximum(-changes[:, ::-1, _HP], 0)
    terms[..., SIEGE] = -changes[:, ::-1, _TOWER_HP]
    return terms
