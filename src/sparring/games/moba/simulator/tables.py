"""The simulator's own numbers, and the records of its hidden state. Times are in milliseconds."""

import numpy as np

from sparring.games.moba import constants
from sparring.games.moba.snapshot import record

STEP_MS = 66  # a frame is 7 to 9 of these
MOST_SHOTS, MOST_EVENTS = 64, 320

# `goal` is a row, valid while that row has `goal_id`. `swing`, `stun`, `immunity`, `recall` and `respawn` count down.
BODY = record(
    "order goal goal_id x z face_x face_z moving speed reach period swing stun immunity recall respawn aggro regen"
    " armour level xp",
    ranks=constants.SLOTS,
)
# A shot in flight. It lands on `goal`, or with a radius on every enemy round x, z.
SHOT = record("due owner owner_id team slot goal goal_id x z radius damage stun")
BEGAN, LANDED = 0, 1
EVENT = record("kind owner_id slot goal_id damage x z")
BATTLE = np.dtype([("rng_state", "i8"), *record("next_id next_wave waves shots events").descr])

_SKILL = record("range radius cooldown cost damage delay stun dash heal")
_ABILITIES = [  # cooldown, cost, damage, delay, stun, dash, heal
    [
        (1000, 0, 0, 200, 0, 0, 0),
        (4500, 25, 70, 400, 0, 0, 0),
        (10000, 25, 80, 250, 0, 1, 0),
        (45000, 0, 190, 300, 1000, 0, 0),
    ],
    [
        (1000, 0, 0, 200, 0, 0, 0),
        (9000, 50, 100, 550, 0, 0, 0),
        (12000, 50, 70, 250, 1000, 1, 0),
        (45000, 100, 150, 600, 0, 0, 120),
    ],
    [
        (1000, 0, 0, 200, 0, 0, 0),
        (5000, 30, 85, 300, 0, 0, 0),
        (12000, 60, 60, 550, 1200, 0, 0),
        (45000, 100, 0, 0, 0, 0, 0),
    ],
    [
        (1000, 0, 0, 200, 0, 0, 0),
        (10000, 50, 50, 250, 800, 1, 0),
        (6000, 40, 80, 200, 0, 0, 0),
        (40000, 100, 260, 300, 0, 0, 0),
    ],
    [
        (1100, 0, 0, 500, 0, 0, 0),
        (8000, 50, 60, 550, 0, 0, 40),
        (7000, 50, 85, 550, 0, 0, 0),
        (45000, 100, 130, 600, 0, 0, 160),
    ],
]
SKILLS = np.array(  # [hero, slot]
    [
        [(constants.CAST_RANGE[hero, slot], constants.EFFECT_RADIUS[hero, slot], *row) for slot, row in enumerate(rows)]
        for hero, rows in enumerate(_ABILITIES)
    ],
    _SKILL,
)
HERO_STATS = np.array(  # at level 1; the first two heroes' are the real game's
    [
        (800, 100, 46, 15, 2000),
        (875, 300, 39, 20, 2000),
        (820, 250, 44, 18, 2000),
        (950, 250, 42, 20, 2000),
        (700, 350, 36, 12, 5500),
    ],
    record("hp mp att regen reach"),
)
_MELEE, _RANGED, _SIEGE = (911, 320, 14, 1200), (912, 220, 22, 4500), (913, 600, 34, 5000)
_WAVE = [(*minion, constants.MINION_GOLD[minion[0]]) for minion in (_MELEE, _MELEE, _MELEE, _RANGED, _SIEGE)]
WAVE = np.array(_WAVE, record("kind hp att reach gold"))  # the last comes with every third wave
_BONUSES = {  # hp, att, speed, armour
    41301: (0, 0, 300, 0),
    12203: (0, 25, 0, 0),
    21101: (100, 0, 0, 0),
    12201: (0, 45, 0, 0),
    23301: (300, 0, 0, 70),
    23102: (1000, 0, 0, 0),
}
ITEMS = np.array(
    [(item, price, *_BONUSES[item]) for item, price in constants.ITEM_PLAN.items()],
    record("id price hp att speed armour"),
)

START_GOLD = 450
TOWER_KINDS, TOWER_IDS = (974, 964), (18, 15)  # by seat
TOWER_HP, TOWER_ATT, TOWER_PERIOD = 1700, 130, 1200
FIRST_WAVE = 9000
DASH_STOP = 1200  # a dash ends this far from its goal
