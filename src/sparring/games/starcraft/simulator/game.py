"""One simulated game in the protocol's terms: units have ids, take commands, and are reported in frames."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from sparring.games.starcraft.actions import BOTS
from sparring.games.starcraft.battles import MAP_PIXELS, NOBODY, ORDER, Scenario
from sparring.games.starcraft.commands import Result, UnitCommandType
from sparring.games.starcraft.protocol.frames import (
    NO_UNIT,
    WALKTILE,
    Flag,
    Frame,
    Order,
    OrderType,
    Resources,
    Unit,
    UnitCommand,
    Vec2,
)
from sparring.games.starcraft.protocol.messages import HandshakeServer, Player
from sparring.games.starcraft.simulator import engine
from sparring.games.starcraft.simulator.engine import LAG_FRAMES, NEW_UNITS
from sparring.games.starcraft.simulator.world import World
from sparring.games.starcraft.units import KIND_OF_TYPE, KINDS

MOST_UNITS = 256
_NO_SUCH_TARGET, _NOT_OWNED, _UNIT_CANNOT = (Result.BWAPI_ERROR + number for number in (0, 2, 4))
_RIGHT_CLICKS = {
    UnitCommandType.RIGHT_CLICK_POSITION.value: UnitCommandType.MOVE,
    UnitCommandType.RIGHT_CLICK_UNIT.value: UnitCommandType.ATTACK_UNIT,
}
# Where a unit may appear if its own place is taken, nearest first.
_SPAWN_OFFSETS = sorted(
    itertools.product(range(-256, 257, 8), repeat=2), key=lambda offset: offset[0] ** 2 + offset[1] ** 2
)
_ONE_BATTLE = np.zeros(1, int)

MAP_WALKTILES = MAP_PIXELS // WALKTILE
PLAYER_NAMES = ("Player 0", "Player 1")
_NO_CREEP = bytes((MAP_WALKTILES // 4) ** 2 // 8)
_NEVER_COMMANDED = UnitCommand(0, UnitCommandType.NONE, NO_UNIT, -1, -1, 0)
_NEUTRAL, _NO_RACE, _NO_UPGRADE, _SEEN_BY_BOTH = 11, 7, 61, 0b11
_UNDER_ATTACK_FRAMES = 10


class SimulatedGame:
    def __init__(self, seeds: Iterator[int]) -> None:
        """Each battle takes one of `seeds`. A battle begins when a unit appears on the empty field."""
        self._world = World(1, MOST_UNITS)
        self._units, self._queue, self._battle = self._world.units[0], self._world.queues[0], self._world.battles[0]
        self._seeds = seeds
        self._ids = np.full(MOST_UNITS, NO_UNIT)
        self._next_id = itertools.count()
        self._commands: dict[int, UnitCommand] = {}  # the last, by slot
        self._deaths: list[int] = []
        self._began = 0

    @property
    def frame(self) -> int:
        return int(self._battle["frame"])

    @property
    def battle_frames(self) -> int:
        return self.frame - self._began if (self._ids != NO_UNIT).any() else 0

    def has_units(self, player: int) -> bool:
        return bool(((self._ids != NO_UNIT) & (self._units["player"] == player)).any())

    def take_deaths(self) -> list[int]:
        deaths, self._deaths = self._deaths, []
        return deaths

    def to_frame(self) -> Frame:
        """A player with no units is left out of the frame."""
        snapshot = self._world.snapshot(_ONE_BATTLE, self._battle["used"])[0]
        units: dict[int, tuple[Unit, ...]] = {}
        for slot in np.flatnonzero(snapshot["health"] > 0).tolist():
            rows = self._units[slot], snapshot[slot]
            exact, rounded = (dict(zip(row.dtype.names, row.item(), strict=True)) for row in rows)
            target = NO_UNIT if exact["target"] == NOBODY else int(self._ids[exact["target"]])
            command = self._commands.get(slot, _NEVER_COMMANDED)
            unit = _unit(exact | rounded, int(self._ids[slot]), target, command, self.frame)
            units[unit.playerId] = (*units.get(unit.playerId, ()), unit)
        return Frame(units, {}, {0: Resources(), 1: Resources()}, (), _NO_CREEP, MAP_WALKTILES, MAP_WALKTILES)

    def deploy(self, scenario: Scenario) -> None:
        self.remove_all()
        seed = next(self._seeds)
        self._world.deploy(_ONE_BATTLE, np.array([seed]), scenario)
        present = np.flatnonzero(self._units["health"] > 0)
        self._ids[present] = list(itertools.islice(self._next_id, len(present)))
        self._began = self.frame

    def remove_all(self) -> None:
        self._units["health"] = 0
        self._remove_dead()

    def spawn(self, player: int, unit_type: int, x: int, y: int) -> int:
        if player not in (0, 1):
            return Result.NO_SUCH_PLAYER
        free = np.flatnonzero(self._ids == NO_UNIT)
        if unit_type not in KIND_OF_TYPE or not len(free) or not 0 <= min(x, y) <= max(x, y) < MAP_PIXELS:
            return Result.SPAWN_FAILED
        if len(free) == MOST_UNITS:
            self._world.clear(_ONE_BATTLE, np.array([next(self._seeds)]))
            self._began = self.frame
        slot, used = int(free[0]), max(self._battle["used"], free[0] + 1)
        self._units[slot] = NEW_UNITS[KIND_OF_TYPE[unit_type]]
        unit = self._units[slot]
        for across, down in _SPAWN_OFFSETS:
            if engine.is_free(self._units[:used], slot, float(x + across), float(y + down)):
                unit["player"], unit["x"], unit["y"], unit["order_frame"] = player, x + across, y + down, self.frame
                self._ids[slot], self._battle["used"] = next(self._next_id), used
                # Commands that were meant for the slot's last unit must not reach this one.
                self._queue["type"][:, slot] = UnitCommandType.NONE
                is_stale = (self._queue["type"] == UnitCommandType.ATTACK_UNIT) & (self._queue["target"] == slot)
                self._queue["type"][is_stale] = UnitCommandType.NONE
                return Result.DONE
        unit["health"] = 0
        return Result.SPAWN_FAILED

    def kill(self, unit: int) -> int:
        slot = self._slot_of(unit)
        if slot == NOBODY:
            return Result.NO_SUCH_UNIT
        self._units["health"][slot] = 0
        self._units["target"][self._units["target"] == slot] = NOBODY
        self._remove_dead()
        return Result.DONE

    def command(self, player: int, args: Sequence[int], *, protected: bool, delay: int) -> int:
        """`args` are those of a unit command, at least two."""
        unit, kind, target = (*args, NO_UNIT)[:3]
        x, y = args[3:5] if len(args) >= 5 else (-1, -1)
        if not 0 <= min(x, y) <= max(x, y) < MAP_WALKTILES:
            x = y = 0  # as the real server does
        slot, target_slot, meaning = self._slot_of(unit), self._slot_of(target), _RIGHT_CLICKS.get(kind, kind)
        if slot == NOBODY:
            return Result.NO_SUCH_UNIT
        if self._units["player"][slot] != player:
            return _NOT_OWNED
        if meaning not in engine.ORDER_OF_COMMAND:
            return _UNIT_CANNOT
        if meaning == UnitCommandType.ATTACK_UNIT and target_slot == NOBODY:
            return _NO_SUCH_TARGET
        order = np.array([(meaning, target_slot, x, y)], ORDER)[0]
        result = engine.issue(self._units, self._queue, self._battle, slot, order, protected, delay)
        if result == Result.DONE:
            self._commands[slot] = UnitCommand(self.frame, kind, target, x, y, 0)
        return result

    def run_bot(self, bot: str, player: int) -> None:
        if self.has_units(player):
            orders = BOTS[bot](self._world.snapshot(_ONE_BATTLE, self._battle["used"]))[0]
            is_own = self._units["player"][: len(orders)] == player
            for slot in np.flatnonzero(is_own & (orders["type"] != UnitCommandType.NONE)).tolist():
                is_attack = bool(orders[slot]["type"] == UnitCommandType.ATTACK_UNIT)
                engine.issue(self._units, self._queue, self._battle, slot, orders[slot], is_attack, LAG_FRAMES)

    def play_frame(self) -> None:
        engine.play_frame(self._units, self._queue, self._battle)
        self._remove_dead()

    def _slot_of(self, unit: int) -> int:
        slots = np.flatnonzero(self._ids == unit)
        return int(slots[0]) if unit >= 0 and len(slots) else NOBODY

    def _remove_dead(self) -> None:
        for slot in np.flatnonzero((self._ids != NO_UNIT) & (self._units["health"] <= 0)).tolist():
            self._deaths.append(int(self._ids[slot]))
            self._ids[slot] = NO_UNIT
            self._commands.pop(slot, None)


def handshake(scenario: Scenario, map_name: str, player: int, battle_frames: int) -> HandshakeServer:
    """The server's handshake, for a flat and open map."""
    races = [int(KINDS["race"][army[0]]) for army in scenario.armies]
    players = [Player(number, races[number], name, number != player) for number, name in enumerate(PLAYER_NAMES)]
    return HandshakeServer(
        lag_frames=LAG_FRAMES,
        map_size=Vec2(MAP_WALKTILES, MAP_WALKTILES),
        ground_height_data=bytes(MAP_WALKTILES**2),
        walkable_data=b"\1" * MAP_WALKTILES**2,
        map_name=map_name,
        is_replay=False,
        player_id=player,
        neutral_id=_NEUTRAL,
        battle_frame_count=battle_frames,
        buildable_data=b"\1" * MAP_WALKTILES**2,
        start_locations=tuple(Vec2(x // WALKTILE, y // WALKTILE) for x, y in scenario.spawns),
        players=(*players, Player(_NEUTRAL, _NO_RACE, "Neutral", False)),
    )


def _unit(unit: dict, number: int, target: int, command: UnitCommand, frame: int) -> Unit:
    x, y, cooldown = int(unit["x"]), int(unit["y"]), int(unit["cooldown"])
    aim = (unit["aim_x"], unit["aim_y"]) if unit["walks"] or target != NO_UNIT else (x, y)
    flags = {
        Flag.COMPLETED | Flag.DETECTED | Flag.TARGETABLE: True,
        Flag.FLYING: unit["flies"],
        Flag.ATTACKING: target != NO_UNIT and not unit["walks"],
        Flag.ATTACK_FRAME: unit["rooted"] > 0,
        Flag.STARTING_ATTACK: unit["rooted"] == unit["attack_frames"],
        Flag.MOVING: unit["velocity_x"] or unit["velocity_y"],
        Flag.IDLE: unit["order"] == OrderType.PLAYER_GUARD,
        Flag.HOLDING_POSITION: unit["order"] == OrderType.HOLD_POSITION,
        Flag.UNDER_ATTACK: frame - unit["hurt_frame"] < _UNDER_ATTACK_FRAMES,
    }
    return Unit(
        id=number,
        x=x // WALKTILE,
        y=y // WALKTILE,
        health=int(unit["health"]),
        max_health=unit["max_health"],
        shield=int(unit["shield"]),
        max_shield=unit["max_shield"],
        maxCD=unit["ground_cooldown"],
        groundCD=cooldown,
        airCD=cooldown,
        flags=sum(flag for flag, is_set in flags.items() if is_set),
        visible=_SEEN_BY_BOTH,
        type=unit["type"],
        armor=unit["armour"],
        size=unit["bulk"],
        pixel_x=x,
        pixel_y=y,
        pixel_size_x=unit["width"],
        pixel_size_y=unit["height"],
        groundATK=unit["ground_damage"] * unit["hits"],
        airATK=unit["air_damage"] * unit["hits"],
        groundDmgType=unit["ground_damage_type"],
        airDmgType=unit["air_damage_type"],
        groundRange=unit["reach"] // WALKTILE,
        airRange=unit["reach"] // WALKTILE if unit["air_damage"] else 0,
        orders=(Order(unit["order_frame"], unit["order"], target, int(aim[0] // WALKTILE), int(aim[1] // WALKTILE)),),
        command=command,
        velocityX=unit["velocity_x"],
        velocityY=unit["velocity_y"],
        playerId=unit["player"],
        buildTechUpgradeType=_NO_UPGRADE,
        associatedUnit=NO_UNIT,
    )
