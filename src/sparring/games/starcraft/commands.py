"""The commands that a client can send. Positions are in walktiles, except where a unit is spawned."""

from enum import IntEnum

from sparring.games.starcraft.protocol.frames import NO_UNIT
from sparring.games.starcraft.protocol.messages import Command

__all__ = [
    "MOST_COMMANDS",
    "Code",
    "Command",
    "Result",
    "UnitCommandType",
    "attack",
    "attack_move",
    "command",
    "kill",
    "move",
    "set_map",
    "spawn",
    "stop",
    "unit_command",
]

MOST_COMMANDS = 2500  # the server ignores the rest of a message
KILL, SPAWN = 0, 1  # the first argument of COMMAND_OPENBW


class Code(IntEnum):
    QUIT = 0
    RESTART = 1
    MAP_HACK = 2
    REQUEST_IMAGE = 3
    EXIT_PROCESS = 4
    NOOP = 5
    SET_SPEED = 6
    SET_LOG = 7
    SET_GUI = 8
    SET_FRAMESKIP = 9
    SET_CMD_OPTIM = 10
    SET_COMBINE_FRAMES = 11
    SET_MAP = 12
    SET_MULTI = 13
    SET_BLOCKING = 14
    SET_MAX_FRAME_TIME_MS = 15
    COMMAND_UNIT = 16
    COMMAND_UNIT_PROTECTED = 17
    COMMAND_USER = 18
    COMMAND_OPENBW = 19
    DRAW_LINE = 20
    DRAW_UNIT_LINE = 21
    DRAW_UNIT_POS_LINE = 22
    DRAW_CIRCLE = 23
    DRAW_UNIT_CIRCLE = 24
    DRAW_TEXT = 25
    DRAW_TEXT_SCREEN = 26


class UnitCommandType(IntEnum):
    """BWAPI's numbers."""

    ATTACK_MOVE = 0
    ATTACK_UNIT = 1
    BUILD = 2
    BUILD_ADDON = 3
    TRAIN = 4
    MORPH = 5
    RESEARCH = 6
    UPGRADE = 7
    SET_RALLY_POSITION = 8
    SET_RALLY_UNIT = 9
    MOVE = 10
    PATROL = 11
    HOLD_POSITION = 12
    STOP = 13
    FOLLOW = 14
    GATHER = 15
    RETURN_CARGO = 16
    REPAIR = 17
    BURROW = 18
    UNBURROW = 19
    CLOAK = 20
    DECLOAK = 21
    SIEGE = 22
    UNSIEGE = 23
    LIFT = 24
    LAND = 25
    LOAD = 26
    UNLOAD = 27
    UNLOAD_ALL = 28
    UNLOAD_ALL_POSITION = 29
    RIGHT_CLICK_POSITION = 30
    RIGHT_CLICK_UNIT = 31
    HALT_CONSTRUCTION = 32
    CANCEL_CONSTRUCTION = 33
    CANCEL_ADDON = 34
    CANCEL_TRAIN = 35
    CANCEL_TRAIN_SLOT = 36
    CANCEL_MORPH = 37
    CANCEL_RESEARCH = 38
    CANCEL_UPGRADE = 39
    USE_TECH = 40
    USE_TECH_POSITION = 41
    USE_TECH_UNIT = 42
    PLACE_COP = 43
    NONE = 44


class Result(IntEnum):
    """An entry of `State.commands_status`. BWAPI's own errors are `BWAPI_ERROR` plus the error's number."""

    DONE = 0
    ERROR = -1
    UNKNOWN_COMMAND = -2
    MISSING_ARGUMENTS = -3
    TOO_MANY_COMMANDS = -4
    NO_SUCH_UNIT = -5
    PROTECTED = -6
    NOT_OPENBW = -7
    NO_SUCH_PLAYER = -8
    SPAWN_FAILED = -9
    BWAPI_ERROR = 64


def command(code: int, *args: int, text: str = "") -> Command:
    return Command(code, args, text)


def lockstep_settings(
    combine: int, *, delay_ms: int = 0, window: bool = False, optimisation: int = 0, map_hack: bool = True
) -> list[Command]:
    """By default full speed, no window and no fog. The server waits for the client after every `combine` frames."""
    values = {
        Code.SET_SPEED: delay_ms,
        Code.SET_GUI: int(window),
        Code.SET_BLOCKING: 1,
        Code.SET_COMBINE_FRAMES: combine,
    }
    settings = [command(code, value) for code, value in (values | {Code.SET_CMD_OPTIM: optimisation}).items()]
    return settings + [command(Code.MAP_HACK)] * map_hack


def set_map(path: str) -> Command:
    """Chooses the map of the next game."""
    return command(Code.SET_MAP, 0, text=path)


def unit_command(unit: int, kind: int, *args: int, protected: bool = False) -> Command:
    """`args` are a target's id or -1, x, y, and an extra number such as a unit type. The last ones may be left out.

    The server drops a protected command that would interrupt or repeat an attack.
    """
    return command(Code.COMMAND_UNIT_PROTECTED if protected else Code.COMMAND_UNIT, unit, kind, *args)


def attack(unit: int, target: int, *, protected: bool = True) -> Command:
    return unit_command(unit, UnitCommandType.ATTACK_UNIT, target, protected=protected)


def attack_move(unit: int, x: int, y: int, *, protected: bool = False) -> Command:
    return unit_command(unit, UnitCommandType.ATTACK_MOVE, NO_UNIT, x, y, protected=protected)


def move(unit: int, x: int, y: int, *, protected: bool = False) -> Command:
    return unit_command(unit, UnitCommandType.MOVE, NO_UNIT, x, y, protected=protected)


def stop(unit: int, *, protected: bool = False) -> Command:
    return unit_command(unit, UnitCommandType.STOP, protected=protected)


def spawn(player: int, unit_type: int, pixel_x: int, pixel_y: int) -> Command:
    """OpenBW only."""
    return command(Code.COMMAND_OPENBW, SPAWN, player, unit_type, pixel_x, pixel_y)


def kill(unit: int) -> Command:
    """OpenBW only."""
    return command(Code.COMMAND_OPENBW, KILL, unit)
