"""A match as arrays of records, and the helpers that all the rules use."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.constants import MELEE, SIEGE, STATS, TOWER, TOWER_2
from sparring.games.dota.world import RAZES, SKILL_COUNT, record

# Indices into `bodies`. A hero's index is its team; then come the first towers, the second towers and the creeps.
TOWERS, SECOND_TOWERS, CREEPS = 2, 4, 6
BODIES = 64
SHOTS = 96
NOBODY = -1

# A hero, creep or tower. `ahead` is the unit vector that it faces, and `aside` a creep's offset from its path.
BODY = record(
    **dict.fromkeys(("x", "y", "ahead_x", "ahead_y", "health", "health_max", "damage", "armour", "aside"), "f8"),
    **dict.fromkeys(
        ("unit_type", "team", "serial", "level", "activity", "target", "waypoint", "period", "windup"), "i8"
    ),
    **dict.fromkeys(("ready_at", "strikes_at", "aggro_until"), "i8"),  # ticks
    alive="?",
    swinging="?",
    seen="?",  # by the other team
)
HERO_STATE = record(
    **dict.fromkeys(("mana", "mana_max", "goal_x", "goal_y"), "f8"),
    **dict.fromkeys(("control", "order", "raze", "xp", "points", "last_hits", "denies", "kills", "deaths"), "i8"),
    **dict.fromkeys(("casts_at", "respawns_at", "hurt_at", "aggro_ready_at"), "i8"),  # ticks
    skills=f"{SKILL_COUNT}i8",
    razes_ready_at=f"{RAZES}i8",
    once="?",
    retreating="?",
)
SHOT = record(x="f8", y="f8", speed="f8", damage="f8", target="i8", shooter="i8", serial="i8")
# `rng_state` is the random generator's state. `bodies`, `shots` and `serials` count those in use.
MATCH = record(tick="i8", rng_state="i8", bodies="i8", shots="i8", serials="i8", winner="i8")


class MatchState(NamedTuple):
    """One match's rows of the engine's arrays."""

    match: Record
    bodies: np.ndarray  # [BODIES] BODY
    heroes: np.ndarray  # [2] HERO_STATE
    shots: np.ndarray  # [SHOTS] SHOT


@rule
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@rule
def distance(one: Record, other: Record) -> float:
    return length(one.x - other.x, one.y - other.y)


@rule
def full_reach(body: Record, target: Record) -> float:
    """Returns the attack range between centres. The game measures range from edge to edge."""
    return STATS[body.unit_type].reach + STATS[body.unit_type].radius + STATS[target.unit_type].radius


@rule
def is_creep(body: Record) -> bool:
    return MELEE <= body.unit_type <= SIEGE


@rule
def is_protected(body: Record, tick: int) -> bool:
    return body.unit_type == TOWER_2 or (body.unit_type == TOWER and tick < 0)


@rule
def handle_of(serial: Any, viewer: Any) -> Any:
    """As in the game, each team has its own handle for a unit. Accepts numbers or arrays."""
    return 2 * serial + viewer
