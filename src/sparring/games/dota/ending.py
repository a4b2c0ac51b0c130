"""What decided a match, which a service does not show: it names the winner, and sends no last state."""

import numpy as np

from sparring.games.dota.world import DEATHS_TO_LOSE, KILL_CREDIT_S, LAST_BLOWS, Group, World


def with_endings(world: World, losers: np.ndarray) -> World:
    """`world` has two views a match. `losers` are views, and each gets its last death or its tower's fall."""
    own = world.own.copy()
    for loser in losers.tolist():
        winner, tower = loser ^ 1, own["tower_health"][loser]
        if own["deaths"][loser] >= DEATHS_TO_LOSE or not tower:  # the state shows it, as the simulator's does
            continue
        could_die = own["alive"][loser] and own["deaths"][loser] == DEATHS_TO_LOSE - 1
        if could_die and (tower > LAST_BLOWS or _hero_is_weaker(world.units[loser])):
            own["kills"][winner] += own["time"][winner] - own["attacked_s"][winner] < KILL_CREDIT_S
            own["deaths"][loser], own["alive"][loser] = DEATHS_TO_LOSE, False
        elif tower <= LAST_BLOWS:  # or else neither was possible, as when a person gives up
            own["tower_health"][loser] = 0
    return World(own, world.units)


def _hero_is_weaker(units: np.ndarray) -> bool:
    """Than its tower, by the share of health that each has left."""
    hero, tower = units[0], units[units["group"] == Group.ALLIED_TOWER][0]
    return bool(hero["health"] / hero["health_max"] < tower["health"] / tower["health_max"])
