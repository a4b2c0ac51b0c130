"""Unweighted reward terms, from the change in what each team knows of itself. Shapes: M matches, N views."""

import numpy as np

from sparring.games.dota.observation import share
from sparring.games.dota.world import (
    CENTRE_X,
    CENTRE_Y,
    DEATHS_TO_LOSE,
    KILL_CREDIT_S,
    MAX_TOWER_LOSS,
    Group,
    World,
    record,
)

# The terms with a non-zero weight, and their weights, are dotaclient's.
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
    "creep_hp": 0.0,
    "enemy": 1.0,
    "harass": 0.0,
    "siege": 0.0,
    "win": 1.0,
}
ENEMY, HARASS, SIEGE, WIN = map(list(DEFAULT_WEIGHTS).index, ("enemy", "harass", "siege", "win"))
_HP, _KILLS, _DEATH, _TOWER_HP, _LANE = map(list(DEFAULT_WEIGHTS).index, ("hp", "kills", "death", "tower_hp", "lane"))
OWN_TERMS = ENEMY  # the terms before `enemy` depend only on the team's own state
AT_TIME_LIMIT = -0.25
TOWER_SCALE, _CREEP_SCALE = 1900, 1000
_IN_LANE, _FAR = 1000, 11_000  # distances from the middle of the lane; both fountains are within _FAR

REWARD_STATE = record(alive="?", values=f"{OWN_TERMS}f8")  # each own term is the change in one value
_BARS = slice(1, 3)  # hp and mana


def reward_state(world: World) -> np.ndarray:  # [N] REWARD_STATE
    own, hero = world.own, world.hero
    away = np.where(own["alive"], np.hypot(hero["x"] - CENTRE_X, hero["y"] - CENTRE_Y), _FAR)
    state = np.empty(len(own), REWARD_STATE)
    state["alive"] = own["alive"]
    state["values"].T[:] = [
        np.where(own["placed"], own["xp"], np.nan),
        share(hero, "health"),
        share(hero, "mana"),
        own["kills"],
        own["deaths"],
        np.where(own["placed"], own["last_hits"], np.nan),
        np.where(own["placed"], own["denies"], np.nan),
        own["tower_health"] / TOWER_SCALE,
        (_IN_LANE - np.clip(away, _IN_LANE, _FAR)) / (_FAR - _IN_LANE),
        (world.units["health"] * (world.units["group"] == Group.ALLIED_CREEPS)).sum(1) / _CREEP_SCALE,
    ]
    return state


def carry_over(before: np.ndarray, after: np.ndarray) -> None:
    """Fills in the last known values for a dead hero that the game does not list."""
    np.copyto(after["values"], before["values"], where=np.isnan(after["values"]))


def deciding_changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns `before` with the deaths, kills and fallen towers of `after`. A service's last step shows no more."""
    old, new = before["values"], after["values"]
    known = np.zeros(new.shape, bool)
    known[..., [_KILLS, _DEATH]] = True
    known[..., _LANE], known[..., _TOWER_HP] = new[..., _DEATH] > old[..., _DEATH], new[..., _TOWER_HP] == 0
    last = before.copy()
    last["values"] = np.where(known, new, old)
    return last


def reward_terms(before: np.ndarray, after: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns [M, 2, terms] from each team's reward states [M, 2]. `win` is left at 0.

    `enemy` is minus the weighted sum of the other team's own terms, which makes the weighted step zero-sum.
    `harass` and `siege` are not zero-sum: they reward damage and cost the victim nothing.
    """
    changes = np.nan_to_num(after["values"] - before["values"], copy=False)
    alive = (before["alive"] & after["alive"])[..., None]
    changes[..., _BARS] *= alive * (1 + np.square(1 - after["values"][..., _BARS]))  # counts double near 0
    terms = np.zeros((*before.shape, len(DEFAULT_WEIGHTS)), np.float32)
    terms[..., :OWN_TERMS] = changes
    terms[..., ENEMY] = -(changes @ weights[:OWN_TERMS])[:, ::-1]
    terms[..., HARASS] = np.maximum(-changes[:, ::-1, _HP], 0)
    terms[..., SIEGE] = -changes[:, ::-1, _TOWER_HP]
    return terms


def infer_endings(world: World, losers: np.ndarray) -> World:
    """Adds the death or the fallen tower that decided a match. A service names the winner but sends no last state.

    `world` has two views per match, and `losers` indexes the views.
    """
    own = world.own.copy()
    for loser in losers.tolist():
        winner, tower = loser ^ 1, own["tower_health"][loser]
        if own["deaths"][loser] >= DEATHS_TO_LOSE or not tower:  # the state already shows the cause
            continue
        could_die = own["alive"][loser] and own["deaths"][loser] == DEATHS_TO_LOSE - 1
        if could_die and (tower > MAX_TOWER_LOSS or _hero_is_weaker(world.units[loser])):
            own["kills"][winner] += own["time"][winner] - own["attacked_s"][winner] < KILL_CREDIT_S
            own["deaths"][loser], own["alive"][loser] = DEATHS_TO_LOSE, False
        elif tower <= MAX_TOWER_LOSS:  # otherwise neither is possible, as when a person gives up
            own["tower_health"][loser] = 0
    return World(own, world.units)


def _hero_is_weaker(units: np.ndarray) -> bool:
    """Whether the hero has a smaller fraction of its health left than its tower."""
    hero, tower = units[0], units[units["group"] == Group.ALLIED_TOWER][0]
    return bool(hero["health"] / hero["health_max"] < tower["health"] / tower["health_max"])
