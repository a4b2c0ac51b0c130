"""Constants of the real game. Distances are in its units, on the ground plane x, z."""

import numpy as np

FRAME_MS = 528
FIRST_HERO_ID = 27  # towers and bases come before it, and minions after the heroes
SIGHT = 7000
TOWER_REACH = 8000
BASE_X = 75_000
OUTER_TOWER = (17_110, -2080)  # team 1's; team 0's is opposite
MINION_GOLD = {911: 25, 912: 20, 913: 50, 914: 50}

BASIC, ULTIMATE, RECALL = 0, 3, 6  # skill slots
SLOTS = 4  # the basic attack and three skills
RECALL_ID = 10_000
COMMON_SKILL_IDS = (10_002, 64_141, RECALL_ID, 202, 10_003)  # slots 4 to 8
ITEM_SLOTS = 8
IMMUNE_HERO, IMMUNE_FRAMES = 103, 7  # it shows 1 hp during its ultimate

CIRCLE = (0, -31_000)
GATHERING_RADIUS, FIGHT_RADIUS, SHRINK, SHRINK_FRAMES = 8000, 10_000, 1000, 60
FIGHT_GOLD, FIGHT_LEVELS = 3000, 9

HEROES = (101, 102, 103, 104, 106)
UNKNOWN_HERO = len(HEROES)
# [hero, slot] how far a skill can be aimed. One that is cast on the hero itself has 0. The last row is a guess.
CAST_RANGE = np.array(
    [
        [0, 8000, 6000, 0],
        [0, 8000, 5000, 0],
        [0, 5000, 7000, 0],
        [0, 4000, 0, 3500],
        [0, 6000, 6000, 0],
        [0, 5000, 5000, 5000],
    ]
)
# [hero, slot] the radius of its effect; 0 if it hits one unit.
EFFECT_RADIUS = np.array(
    [
        [0, 0, 2500, 3500],
        [0, 3000, 0, 6000],
        [0, 0, 3000, 0],
        [0, 3000, 3000, 0],
        [0, 3000, 2500, 4500],
        [0, 0, 0, 0],
    ]
)
# What every hero buys, in this order, with the price.
ITEM_PLAN = {41301: 240, 12203: 450, 21101: 300, 12201: 820, 23301: 1600, 23102: 1700}

_ROWS = np.full(max(HEROES) + 2, UNKNOWN_HERO)
_ROWS[list(HEROES)] = range(len(HEROES))


def hero_rows(kinds: np.ndarray) -> np.ndarray:
    """For each `cfgID`, its row of the tables above."""
    return _ROWS.take(kinds, mode="clip")
