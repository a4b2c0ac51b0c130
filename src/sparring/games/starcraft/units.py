"""The units that a battle can have, with no upgrades. Lengths are in pixels and times in frames.

A unit's kind is its row of `KINDS`. The numbers are BWAPI's, except `attack_frames`, which are estimates.
"""

from typing import NamedTuple

import numpy as np

SMALL, LARGE = 1, 3
EXPLOSIVE, NORMAL, NO_DAMAGE = 1, 3, 5
ZERG, TERRAN, PROTOSS = 0, 1, 2
MAP_REVEALER = 101


class Kind(NamedTuple):
    type: int  # the game's number for it
    race: int
    max_health: int
    max_shield: int
    armour: int
    bulk: int  # from small to large
    width: int
    height: int
    speed: float
    sight: int
    reach: int  # of its weapons, between the edges of the two boxes
    attack_frames: int  # it cannot move for this long after a shot
    ground_damage: int  # of each hit
    ground_damage_type: int
    ground_cooldown: int
    air_damage: int = 0
    air_damage_type: int = NO_DAMAGE
    air_cooldown: int = 0
    hits: int = 1
    flies: bool = False
    extra_guard: int = 0  # frames beyond the lag for which an attack command is protected


BY_NAME = {
    "marine": Kind(0, TERRAN, 40, 0, 0, SMALL, 17, 20, 4, 224, 128, 6, 6, NORMAL, 15, 6, NORMAL, 15),
    "wraith": Kind(8, TERRAN, 120, 0, 0, LARGE, 38, 30, 6.67, 224, 160, 2, 8, NORMAL, 30, 20, EXPLOSIVE, 22, 1, True),
    "zergling": Kind(37, ZERG, 35, 0, 0, SMALL, 16, 16, 5.49, 160, 15, 5, 5, NORMAL, 8),
    "zealot": Kind(65, PROTOSS, 100, 60, 1, SMALL, 23, 19, 4, 224, 15, 7, 8, NORMAL, 22, hits=2),
    "dragoon": Kind(
        66, PROTOSS, 100, 80, 1, LARGE, 32, 32, 5, 256, 128, 7, 20, EXPLOSIVE, 30, 20, EXPLOSIVE, 30, extra_guard=5
    ),
}
NAMES = tuple(BY_NAME)
KIND_OF_TYPE = {kind.type: number for number, kind in enumerate(BY_NAME.values())}
KIND_FIELDS = [(name, np.float64 if of is float else np.int32) for name, of in Kind.__annotations__.items()]
KINDS = np.array(list(BY_NAME.values()), KIND_FIELDS)
# [attacker's kind, target's kind]
CAN_HIT = np.where(KINDS["flies"], KINDS["air_damage"][:, None], KINDS["ground_damage"][:, None]) > 0
