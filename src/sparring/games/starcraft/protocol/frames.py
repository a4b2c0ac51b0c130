"""A frame of the game and its units. Fields keep TorchCraft's names and order.

Lengths are in walktiles of 8 pixels, unless a name says `pixel`. Velocities are in pixels a frame.
"""

from enum import IntEnum, IntFlag
from typing import NamedTuple

from sparring.games.starcraft.protocol.flat import Long, Unsigned, inline

WALKTILE = 8
FRAMES_PER_S = 24
NO_UNIT = -1


class OrderType(IntEnum):
    STOP = 1
    GUARD = 2
    PLAYER_GUARD = 3
    MOVE = 6
    ATTACK_UNIT = 10
    ATTACK_MOVE = 14
    NOTHING = 23
    HOLD_POSITION = 107
    PATROL = 152


class Flag(IntFlag):
    """Some bits of `Unit.flags`."""

    ATTACKING = 1 << 1
    ATTACK_FRAME = 1 << 2
    COMPLETED = 1 << 12
    DETECTED = 1 << 15
    FLYING = 1 << 17
    HOLDING_POSITION = 1 << 22
    IDLE = 1 << 23
    MOVING = 1 << 32
    STARTING_ATTACK = 1 << 41
    TARGETABLE = 1 << 45
    UNDER_ATTACK = 1 << 47


@inline
class Vec2(NamedTuple):
    x: int
    y: int


@inline
class Order(NamedTuple):
    first_frame: int
    type: int
    targetId: int
    targetX: int
    targetY: int


@inline
class UnitCommand(NamedTuple):
    frame: int
    type: int
    targetId: int
    targetX: int
    targetY: int
    extra: int


@inline
class Bullet(NamedTuple):
    type: int
    x: int
    y: int


class Unit(NamedTuple):
    id: int = 0
    x: int = 0
    y: int = 0
    health: int = 0
    max_health: int = 0
    shield: int = 0
    max_shield: int = 0
    energy: int = 0
    maxCD: int = 0
    groundCD: int = 0
    airCD: int = 0
    flags: Long = 0
    visible: int = 0
    type: int = 0
    armor: int = 0
    shieldArmor: int = 0
    size: int = 0
    pixel_x: int = 0
    pixel_y: int = 0
    pixel_size_x: int = 0
    pixel_size_y: int = 0
    groundATK: int = 0
    airATK: int = 0
    groundDmgType: int = 0
    airDmgType: int = 0
    groundRange: int = 0
    airRange: int = 0
    orders: tuple[Order, ...] = ()
    command: UnitCommand = UnitCommand(0, 0, 0, 0, 0, 0)
    velocityX: float = 0.0
    velocityY: float = 0.0
    playerId: int = 0
    resources: int = 0
    buildTechUpgradeType: int = 0
    remainingBuildTrainTime: int = 0
    remainingUpgradeResearchTime: int = 0
    spellCD: int = 0
    associatedUnit: int = 0
    associatedCount: int = 0


class Action(NamedTuple):
    action: tuple[int, ...]
    uid: int
    aid: int


class Resources(NamedTuple):
    ore: int = 0
    gas: int = 0
    used_psi: int = 0
    total_psi: int = 0
    upgrades: Long = 0
    upgrades_level: Long = 0
    techs: Long = 0


class Frame(NamedTuple):
    """The dicts are by player. `creep_map` has a bit for each tile of 32 pixels, by rows, low bit first."""

    units: dict[int, tuple[Unit, ...]]
    actions: dict[int, tuple[Action, ...]]
    resources: dict[int, Resources]
    bullets: tuple[Bullet, ...] = ()
    creep_map: bytes = b""
    width: Unsigned = 0
    height: Unsigned = 0
    reward: int = 0
    is_terminal: bool = False
