"""What one team knows at one moment, as arrays. The client and the simulator both produce this form.

Shapes: N views (a view is one team's, of one match), U units.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

TEAMS = ("Radiant", "Dire")
TICKS_PER_S = 30
TICKS_PER_STEP = 15
FIRST_S = -90  # the game time at which a match begins
IDLE, WALKING, ATTACKING = 1500, 1502, 1503  # values of `anim_activity`
DEATHS_TO_LOSE = 2
KILL_CREDIT_S = 20  # a death counts as a kill if the other hero dealt damage this recently
MAX_TOWER_LOSS = 400  # the most health that a tower can lose in one step

TOWER_SPOTS = np.array([[-1656.0, -1512.0], [656.0, 716.0]])  # each team's first mid tower
TOWER_REACH = 870  # from its centre
CENTRE_X, CENTRE_Y = TOWER_SPOTS.mean(0).tolist()

RAZE_REACH = (200.0, 450.0, 700.0)  # how far ahead of the hero each raze lands
RAZE_RADIUS = 250.0
RAZES = len(RAZE_REACH)

# Shadow Fiend's abilities that take points. The three razes share the first one's level.
SKILLS = ("nevermore_shadowraze1", "nevermore_necromastery", "nevermore_dark_lord", "nevermore_requiem")
SKILL_IDS = (5059, 5062, 5063, 5064)
SKILL_COUNT = len(SKILLS)
NO_SKILL = -1
NEVER = 99
# [skill, its current level] the hero level required for the next point
SKILL_NEEDS = np.array([[1, 3, 5, 7, NEVER]] * 3 + [[6, 12, 18, NEVER, NEVER]])

# fmt: off
XP_FOR_LEVEL = np.array([
    0, 0, 230, 600, 1080, 1680, 2300, 2940, 3600, 4280, 5080, 5900, 6740, 7640, 8865, 10115, 11390, 12690, 14015, 15415,
    16905, 18405, 20155, 22155, 24405, 26905,
])
# fmt: on
MAX_LEVEL = len(XP_FOR_LEVEL) - 1


class Control(IntEnum):
    """Who plays a hero. The values are the protocol's."""

    IDLE = 0
    BOT = 1
    AGENT = 2


class Kind(IntEnum):
    """The kind of an order. The values are the choices of the first action head."""

    NONE = 0  # the previous order continues
    MOVE = 1
    ATTACK = 2
    CAST = 3


class Group(IntEnum):
    """A unit's relation to the team that sees it."""

    UNSEEN = 0  # no unit, a dead one, or one of no interest
    SELF = 1
    ENEMY_HEROES = 2
    ALLIED_CREEPS = 3
    ENEMY_CREEPS = 4
    ALLIED_TOWER = 5
    ENEMY_TOWER = 6


def record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


UNIT = record(
    handle="u4",
    target="u4",  # the handle of what it attacks, or 0. The game reports this only for the team's own units
    x="f4",
    y="f4",
    z="f4",
    health="f4",
    health_max="f4",
    mana="f4",
    mana_max="f4",
    damage="f4",
    reach="f4",
    facing="i2",  # degrees, from 0 to 359
    activity="i2",
    level="i2",
    incoming="i2",  # attacks that are flying at it
    group="i1",
    protected="?",  # invulnerable, or immune to attacks
    casting="?",
    shoots_self="?",  # an attack of this unit is flying at the team's own hero
    shot_by_self="?",
)

UNIT_BYTES = np.dtype(f"V{UNIT.itemsize}")  # NumPy copies records many times faster as plain bytes

# A team's own hero, score and tower.
OWN = record(
    time="f4",
    team="i1",
    alive="?",
    placed="?",  # whether the hero has a position; a dead one may have none
    respawning="?",  # the player counts as alive, but its hero is not listed yet
    xp="f4",
    last_hits="f4",
    denies="f4",
    kills="f4",
    deaths="f4",
    enemy_deaths="f4",
    tower_health="f4",
    attacked_s="f4",  # when the hero last shot at the other, or cast near it; only the client fills it in
    points="i2",  # unspent ability points
    skills=f"{SKILL_COUNT}i1",
    ready=f"{RAZES}u1",  # 1 if the raze can be cast; Numba has no nested arrays of bool
)

ORDER = record(kind="i1", slot="i1", skill="i1", once="?", target="u4", x="f4", y="f4")


def no_orders(*shape: int) -> np.ndarray:
    orders = np.zeros(shape, ORDER)
    orders["skill"] = NO_SKILL
    return orders


@dataclass(frozen=True)
class World:
    own: np.ndarray  # [N] OWN
    units: np.ndarray  # [N, U] UNIT. The team's own hero is first, even if dead; the others are in the game's order

    @property
    def hero(self) -> np.ndarray:  # [N] UNIT
        return self.units[:, 0]

    def pick(self, views: np.ndarray) -> "World":
        return World(self.own.take(views), self.units.view(UNIT_BYTES)[views].view(UNIT))

    @staticmethod
    def join(worlds: "list[World]") -> "World":
        own = np.concatenate([world.own for world in worlds], dtype=OWN)
        units = np.zeros((len(own), max(world.units.shape[1] for world in worlds)), UNIT)
        first = 0
        for world in worlds:
            views, count = world.units.shape
            units[first : first + views, :count] = world.units
            first += views
        return World(own, units)


def total_xp(level: int, needed: int) -> int:
    """Returns a hero's total experience. At the highest level the game's value for `needed` is meaningless."""
    return int(XP_FOR_LEVEL[level + 1]) - needed if level < MAX_LEVEL else int(XP_FOR_LEVEL[MAX_LEVEL])
