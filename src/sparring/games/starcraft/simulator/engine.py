"""The simulator's state and its rules, compiled by Numba. Lengths are in pixels and times in frames.

All units choose from the same positions and all shots of a frame land together, so neither side is ever first.
`units` is [U] `UNIT`, `battle` a `BATTLE`, and `queue` [LAG_FRAMES + 1, U] holds `ORDER`s by the frame they are due.
"""

import math

import numpy as np

from sparring.compiling import RNG_MODULUS, Record, Records, compiler, roll, rule
from sparring.games.starcraft import battles, commands
from sparring.games.starcraft import units as kinds
from sparring.games.starcraft.battles import MAP_PIXELS, NOBODY
from sparring.games.starcraft.commands import Result, UnitCommandType
from sparring.games.starcraft.protocol import frames as protocol
from sparring.games.starcraft.protocol.frames import WALKTILE, OrderType
from sparring.games.starcraft.units import EXPLOSIVE, KIND_FIELDS, KINDS, LARGE, ZERG

LAG_FRAMES = 2  # from a command to its effect
_LONG_AGO = -(2**30)
_FIRST_COOLDOWN = 4  # a unit does not fire in the frame that it appears in

# `goal` is where its order leads, `home` the other end of a patrol, and `aim` where it heads in this frame.
_POINTS = ("", "velocity_", "goal_", "home_", "aim_")
_FLOAT_FIELDS = (*(point + axis for point in _POINTS for axis in "xy"), "health", "shield")
_INT_FIELDS = (
    "kind",
    "player",
    "cooldown",
    "rooted",  # attack frames left
    "order",
    "order_frame",
    "target",  # a slot
    "fires",  # in this frame
    "walks",
    "turn",  # 1 or -1: the way that it goes round what blocks it
    "detour",  # frames for which it keeps to that way
    "command_frame",
    "hurt_frame",
)
# A slot with no health is free. Each unit has a copy of its kind's stats.
UNIT = np.dtype(
    [(name, np.float64) for name in _FLOAT_FIELDS] + [(name, np.int32) for name in _INT_FIELDS] + KIND_FIELDS,
    align=True,
)
# `used` is the number of slots that may hold a unit.
BATTLE = np.dtype([("rng_state", np.int64), ("frame", np.int32), ("used", np.int32)], align=True)


def _new_units() -> np.ndarray:
    units = np.zeros(len(KINDS), UNIT)
    for name, _ in KIND_FIELDS:
        units[name] = KINDS[name]
    units["kind"], units["health"], units["shield"] = np.arange(len(KINDS)), KINDS["max_health"], KINDS["max_shield"]
    units["order"], units["target"], units["cooldown"] = OrderType.PLAYER_GUARD, NOBODY, _FIRST_COOLDOWN
    units["command_frame"] = units["hurt_frame"] = _LONG_AGO
    return units


NEW_UNITS = _new_units()  # by kind


UNABLE_TO_HIT = Result.BWAPI_ERROR + 22
_SHIELD_REGAIN, _ZERG_REGAIN = 7 / 256, 4 / 256
_LEAST_GUARD_RANGE = 96
_DETOUR_FRAMES, _TURN = 8, math.pi / 6
_CROWDED = 32  # a unit that is blocked this near its goal has arrived

# Plain numbers compile faster than members of an enum.
_DONE, _PROTECTED = int(Result.DONE), int(Result.PROTECTED)
_NO_COMMAND, _ATTACK_COMMAND = int(UnitCommandType.NONE), int(UnitCommandType.ATTACK_UNIT)
_IDLE, _MOVE, _ATTACK = int(OrderType.PLAYER_GUARD), int(OrderType.MOVE), int(OrderType.ATTACK_UNIT)
_ATTACK_MOVE, _PATROL, _HOLD = int(OrderType.ATTACK_MOVE), int(OrderType.PATROL), int(OrderType.HOLD_POSITION)
ORDER_OF_COMMAND = {
    UnitCommandType.ATTACK_MOVE: _ATTACK_MOVE,
    UnitCommandType.ATTACK_UNIT: _ATTACK,
    UnitCommandType.MOVE: _MOVE,
    UnitCommandType.PATROL: _PATROL,
    UnitCommandType.HOLD_POSITION: _HOLD,
    UnitCommandType.STOP: _IDLE,
}
_ORDERS = np.array([ORDER_OF_COMMAND.get(command, _IDLE) for command in UnitCommandType])
_compiled = compiler(__file__, battles, commands, kinds, protocol)


@_compiled
def play(
    units: np.ndarray, queues: np.ndarray, records: np.ndarray, matches: np.ndarray, orders: np.ndarray, frames: int
) -> None:
    """Gives each of these battles its `orders` [M, S], and plays `frames` frames."""
    for row, match in enumerate(matches):
        own, queue, battle = units[match], queues[match], records[match]
        for slot in range(orders.shape[1]):
            order = orders[row, slot]
            if order.type != _NO_COMMAND and own[slot].health > 0:
                issue(own, queue, battle, slot, order, order.type == _ATTACK_COMMAND, LAG_FRAMES)
        for _ in range(frames):
            play_frame(own, queue, battle)


@_compiled
def issue(
    units: np.ndarray, queue: np.ndarray, battle: Record, slot: int, order: Record, protected: bool, delay: int
) -> int:
    """Queues a command for a living unit, and returns its `Result`."""
    unit, is_attack = units[slot], order.type == _ATTACK_COMMAND
    if protected:
        is_fresh = unit.order == _ATTACK and battle.frame - unit.command_frame <= LAG_FRAMES + unit.extra_guard
        if (is_attack and unit.target == order.target) or unit.rooted > 0 or is_fresh:
            return _PROTECTED
    if is_attack and (order.target == slot or not _can_hit(unit, units[order.target])):
        return UNABLE_TO_HIT
    due = queue[(battle.frame + delay) % len(queue), slot]
    due.type, due.target, due.x, due.y = order.type, order.target, order.x, order.y
    unit.command_frame = battle.frame
    return _DONE


@_compiled
def play_frame(units: np.ndarray, queue: np.ndarray, battle: Record) -> None:
    units, due = units[: battle.used], queue[battle.frame % len(queue)]
    battle.frame += 1
    for slot, unit in enumerate(units):
        if unit.health > 0:
            _recover(unit)
            if due[slot].type != _NO_COMMAND:
                _apply_command(unit, due[slot], battle.frame)
            _aim(units, unit, battle.frame)
        due[slot].type = _NO_COMMAND
    # Whoever moves first gets a gap, so the order of moving is left to chance.
    first, way = _random_int(battle, max(len(units), 1)), 2 * _random_int(battle, 2) - 1
    for number in range(len(units)):
        _move(units, (first + way * number) % len(units), battle)
    for unit in units:
        if unit.fires:
            _fire(unit, units[unit.target], battle)
    for unit in units:
        if unit.target != NOBODY and units[unit.target].health <= 0:
            unit.target = NOBODY
            if unit.order == _ATTACK:
                unit.order, unit.order_frame = _IDLE, battle.frame


@_compiled
def is_free(units: np.ndarray, slot: int, x: float, y: float) -> bool:
    """Whether the unit in `slot` could stand there. Those that fly overlap anything."""
    unit = units[slot]
    if min(x, MAP_PIXELS - x) < unit.width / 2 or min(y, MAP_PIXELS - y) < unit.height / 2:
        return False
    for number in range(0 if unit.flies else len(units)):
        other = units[number]
        overlaps = 2 * abs(other.x - x) < other.width + unit.width and 2 * abs(other.y - y) < other.height + unit.height
        if overlaps and number != slot and other.health > 0 and not other.flies:
            return False
    return True


@rule
def _random_int(battle: Record, sides: int) -> int:
    roll(battle)
    return battle.rng_state * sides // RNG_MODULUS


@rule
def _can_hit(unit: Record, target: Record) -> bool:
    return target.health > 0 and (unit.air_damage if target.flies else unit.ground_damage) > 0


@rule
def _gap(unit: Record, other: Record) -> float:
    across = max(abs(other.x - unit.x) - (other.width + unit.width) / 2, 0.0)
    down = max(abs(other.y - unit.y) - (other.height + unit.height) / 2, 0.0)
    return math.sqrt(across * across + down * down)


@rule
def _recover(unit: Record) -> None:
    unit.cooldown = max(unit.cooldown - 1, 0)
    unit.rooted = max(unit.rooted - 1, 0)
    unit.detour = max(unit.detour - 1, 0)
    unit.shield = min(unit.shield + _SHIELD_REGAIN, unit.max_shield)
    if unit.race == ZERG:
        unit.health = min(unit.health + _ZERG_REGAIN, unit.max_health)


@rule
def _apply_command(unit: Record, command: Record, frame: int) -> None:
    unit.order, unit.order_frame = _ORDERS[command.type], frame
    unit.target = command.target if unit.order == _ATTACK else NOBODY
    unit.goal_x, unit.goal_y, unit.home_x, unit.home_y = command.x * WALKTILE, command.y * WALKTILE, unit.x, unit.y


@rule
def _aim(units: np.ndarray, unit: Record, frame: int) -> None:
    """Picks a target if the unit has none, and decides whether it fires or walks."""
    if unit.target != NOBODY:
        target = units[unit.target]
        if target.health <= 0 or (unit.order == _HOLD and _gap(unit, target) > unit.reach):
            unit.target = NOBODY
    if unit.target == NOBODY and unit.order != _MOVE:
        least = float(unit.reach if unit.order == _HOLD else max(unit.reach, _LEAST_GUARD_RANGE))
        for slot, other in enumerate(units):
            if other.player != unit.player and _can_hit(unit, other) and _gap(unit, other) <= least:
                unit.target, least = slot, _gap(unit, other)
        if unit.order in (_IDLE, _ATTACK) and (unit.order == _ATTACK) != (unit.target != NOBODY):
            unit.order, unit.order_frame = _IDLE if unit.target == NOBODY else _ATTACK, frame
    in_reach = unit.target != NOBODY and _gap(unit, units[unit.target]) <= unit.reach
    unit.fires = in_reach and unit.cooldown == 0
    if unit.target != NOBODY:
        unit.aim_x, unit.aim_y = units[unit.target].x, units[unit.target].y
        unit.walks = not in_reach
    else:
        unit.aim_x, unit.aim_y = unit.goal_x, unit.goal_y
        unit.walks = unit.order != _IDLE and unit.order != _HOLD


@rule
def _move(units: np.ndarray, slot: int, battle: Record) -> None:
    unit = units[slot]
    unit.velocity_x = unit.velocity_y = 0.0
    if unit.health <= 0 or unit.rooted > 0 or not unit.walks:
        return
    across, down = unit.aim_x - unit.x, unit.aim_y - unit.y
    distance = math.sqrt(across * across + down * down)
    scale = unit.speed / max(distance, unit.speed)
    is_clear = _step(units, slot, across * scale, down * scale)
    if unit.target == NOBODY and distance <= (unit.speed if is_clear else _CROWDED):
        if unit.order == _PATROL:
            unit.goal_x, unit.goal_y, unit.home_x, unit.home_y = unit.home_x, unit.home_y, unit.goal_x, unit.goal_y
        else:
            unit.order, unit.order_frame = _IDLE, battle.frame
    elif not is_clear:
        _avoid_obstacle(units, slot, across * scale, down * scale, battle)


@rule
def _avoid_obstacle(units: np.ndarray, slot: int, across: float, down: float, battle: Record) -> None:
    """Takes the smallest turn that is free, and keeps to that side, so that it does not oscillate at a wall."""
    unit = units[slot]
    is_settled = unit.detour > 0
    if not is_settled:
        unit.turn = 2 * _random_int(battle, 2) - 1
    unit.detour = _DETOUR_FRAMES
    for turns in range(1, 6):
        for side in range(1 if is_settled else 2):
            turn = unit.turn * (1 - 2 * side)
            cos, sin = math.cos(turns * _TURN), turn * math.sin(turns * _TURN)
            if _step(units, slot, across * cos - down * sin, across * sin + down * cos):
                unit.turn = turn
                return
    unit.turn = -unit.turn


@rule
def _step(units: np.ndarray, slot: int, across: float, down: float) -> bool:
    unit = units[slot]
    if not is_free(units, slot, unit.x + across, unit.y + down):
        return False
    unit.x, unit.y, unit.velocity_x, unit.velocity_y = unit.x + across, unit.y + down, across, down
    return True


@rule
def _fire(unit: Record, target: Record, battle: Record) -> None:
    unit.fires, unit.rooted, target.hurt_frame = 0, unit.attack_frames, battle.frame
    unit.cooldown = (unit.air_cooldown if target.flies else unit.ground_cooldown) + _random_int(battle, 4) - 1
    damage_type = unit.air_damage_type if target.flies else unit.ground_damage_type
    for _ in range(unit.hits):
        damage = float(unit.air_damage if target.flies else unit.ground_damage)
        absorbed = min(damage, target.shield) if target.shield >= 1 else 0.0
        damage = max(damage - absorbed - target.armour, 0.0)
        if damage_type == EXPLOSIVE:
            damage *= 1 - (LARGE - target.bulk) / 4
        target.shield -= absorbed
        target.health -= damage if absorbed else max(damage, 0.5)


@_compiled
def report(units: np.ndarray, matches: np.ndarray, snapshot: Records) -> None:
    """Writes these battles' first units into the zeros of `snapshot` [M, S], rounded as in a server's frame."""
    for row, slot in np.ndindex(snapshot.shape):
        unit, seen = units[matches[row], slot], snapshot[row, slot]
        seen.kind, seen.team, seen.target = unit.kind, unit.player, NOBODY
        if unit.health > 0:
            seen.x, seen.y, seen.target, seen.cooldown = np.rint(unit.x), np.rint(unit.y), unit.target, unit.cooldown
            seen.health, seen.shield = np.ceil(unit.health), np.ceil(unit.shield)
            seen.velocity_x, seen.velocity_y = unit.velocity_x, unit.velocity_y
