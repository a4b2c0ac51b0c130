"""A match as arrays of records, and the small things that all the rules need."""

import math
from typing import Any, NamedTuple

import numpy as np

from sparring.compiling import Record, rule
from sparring.games.dota.simulator.figures import BREEDS, GUARD, MELEE, SIEGE, TOWER
from sparring.games.dota.world import RAZES, SKILLS, record

# Places in `bodies`: each team's hero at its number, then the towers, the guards and the creeps.
TOWERS, GUARDS, CREEPS = 2, 4, 6
BODIES = 64
SHOTS = 96
NOBODY = -1

BODY = record(
    **dict.fromkeys(("x", "y", "ahead_x", "ahead_y", "health", "health_max", "damage", "armour", "aside"), "f8"),
    **dict.fromkeys(("breed", "team", "serial", "level", "activity", "target", "leg", "period", "windup"), "i8"),
    **dict.fromkeys(("ready_at", "strikes_at", "angry_until"), "i8"),  # ticks
    alive="?",
    swinging="?",
    seen="?",  # by the other team
)
HERO_STATE = record(
    **dict.fromkeys(("mana", "mana_max", "goal_x", "goal_y"), "f8"),
    **dict.fromkeys(("control", "order", "raze", "xp", "points", "last_hits", "denies", "kills", "deaths"), "i8"),
    **dict.fromkeys(("casts_at", "respawns_at", "hurt_at", "provokes_at"), "i8"),  # ticks
    skills=f"{len(SKILLS)}i8",
    razes_ready_at=f"{RAZES}i8",
    once="?",
    retreating="?",
)
SHOT = record(x="f8", y="f8", speed="f8", damage="f8", target="i8", shooter="i8", serial="i8")
MATCH = record(tick="i8", dice="i8", bodies="i8", shots="i8", serials="i8", winner="i8")  # counts of those in use


class Lane(NamedTuple):
    """One match."""

    match: Record
    bodies: np.ndarray  # [BODIES] BODY
    heroes: np.ndarray  # [2] HERO_STATE
    shots: np.ndarray  # [SHOTS] SHOT


@rule
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@rule
def apart(one: Record, other: Record) -> float:
    return length(one.x - other.x, one.y - other.y)


@rule
def full_reach(body: Record, target: Record) -> float:
    """Between centres. An attack's range is from edge to edge."""
    return BREEDS[body.breed].reach + BREEDS[body.breed].radius + BREEDS[target.breed].radius


@rule
def is_creep(body: Record) -> bool:
    return MELEE <= body.breed <= SIEGE


@rule
def is_protected(body: Record, tick: int) -> bool:
    return body.breed == GUARD or (body.breed == TOWER and tick < 0)


@rule
def handle_of(serial: Any, viewer: Any) -> Any:
    """As in the game, the two teams know a unit by different handles. Takes numbers or arrays."""
    return 2 * serial + viewer
