"""The simulator's constants. Shadow Fiend's are from patch 7.21; the rest were measured in a recorded game of 2017."""

import numpy as np

from sparring.games.dota.world import FIRST_S, KILL_CREDIT_S, TICKS_PER_S, TOWER_SPOTS, record

HERO, MELEE, RANGED, SIEGE, TOWER, TOWER_2 = range(6)  # unit types. TOWER_2 is the second mid tower, which cannot fall

UNIT_STATS = record(
    **dict.fromkeys(("health", "damage", "spread", "reach", "period_s", "windup_s", "shot_speed", "armour"), "f8"),
    **dict.fromkeys(("sight", "acquire_range", "speed", "radius", "regen", "xp"), "f8"),
)
# A hero's health, damage, period and armour follow from its level.
STATS = np.array(
    [
        (0, 0, 3, 500, 0, 0.5, 1200, 0, 1800, 0, 305, 24, 1.75, 0),
        (550, 21, 2, 100, 1, 0.467, 0, 2, 750, 500, 325, 16, 0.5, 57),
        (300, 23, 2, 500, 1, 0.5, 900, 0, 750, 800, 325, 8, 2, 69),
        (875, 40, 5, 690, 3, 0.7, 1100, 0, 750, 800, 325, 16, 0, 88),
        (1600, 110, 10, 700, 1, 0.6, 750, 17, 1900, 0, 0, 144, 0, 0),
        (1600, 152, 10, 700, 1, 0.6, 750, 19, 1900, 0, 0, 144, 0, 0),
    ],
    np.dtype((np.record, UNIT_STATS)),
)
# [attacker's type, victim's type] the fraction of the damage that is dealt, before armour
DAMAGE_SHARES = np.array(
    [
        [1, 1, 1, 1, 0.5, 0],
        [0.7, 1, 1, 1, 0.7, 0],
        [0.5, 1.5, 1.5, 1.5, 0.35, 0],
        [1, 1, 1, 1, 2.5, 0],
        [1, 1, 1, 1, 1, 0],
        [1, 1, 1, 1, 1, 0],
    ]
)
ARMOUR_FACTOR = 0.05

# [team, x and y]
FOUNTAINS = np.array([[-7456.0, -6938.0], [7472.0, 6912.0]])
HERO_STARTS = np.array([[-6700.0, -6700.0], [7100.0, 6376.0]])
CREEP_SPAWNS = np.array([[-5000.0, -4450.0], [4050.0, 3550.0]])
TOWER_2_SPOTS = np.array([[-3551.0, -2791.0], [2496.0, 2112.0]])
_MEETING = (-540.0, -400.0)
WAYPOINTS = np.array([[_MEETING, TOWER_SPOTS[1 - team], CREEP_SPAWNS[1 - team]] for team in (0, 1)])  # [team, 3, 2]
MAP_EDGE = 8000.0
GROUND = 256.0  # the map is flat, at the height of the mid towers

FIRST_TICK = FIRST_S * TICKS_PER_S
WAVE_TICKS = 30 * TICKS_PER_S
SIEGE_TICKS = 300 * TICKS_PER_S
# Each creep of a wave: its type, and its offset ahead and to the left of the spawn. Only some waves have the last.
WAVE = np.array([(MELEE, 0, 0), (MELEE, -40, 70), (MELEE, -80, -70), (RANGED, -200, 0), (SIEGE, -320, 40)])

AGGRO_REACH = 500.0  # creeps this close turn on a hero who attacks a hero
AGGRO_TICKS = 69
AGGRO_PAUSE_TICKS = 90
XP_REACH = 1500.0
DENIED_XP = 0.25
KILL_XP, KILL_XP_PER_LEVEL = 100, 30
KILL_CREDIT_TICKS = KILL_CREDIT_S * TICKS_PER_S
RESPAWN_S = np.array([5, 5, 7, 9, 13, 16, 26, 28])  # by level; each further level adds 2
FOUNTAIN_REACH, FOUNTAIN_HEALTH, FOUNTAIN_MANA = 1200.0, 0.05, 0.06  # fractions of the maximum per second
MANA_REGEN = 1.4

STRENGTH, AGILITY, INTELLIGENCE = (19.0, 2.3), (20.0, 3.3), (18.0, 2.2)  # at level 1, and for each further level
MAGIC_RESISTANCE = 0.25
RAZE_DAMAGE = np.array([0.0, 90.0, 160.0, 230.0, 300.0])
RAZE_MANA = 90.0
RAZE_CAST_TICKS = 17  # 0.55 s
RAZE_COOLDOWN_TICKS = 10 * TICKS_PER_S
