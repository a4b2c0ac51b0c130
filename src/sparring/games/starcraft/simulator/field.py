"""One simulated game in the protocol's terms: units have ids, and can be spawned, killed and commanded."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from sparring.games.starcraft.bots import BOTS
from sparring.games.starcraft.commands import Result, UnitCommandType
from sparring.games.starcraft.moment import NOBODY, ORDER
from sparring.games.starcraft.protocol.frames import NO_UNIT, Frame, Resources, UnitCommand
from sparring.games.starcraft.scenario import MAP_PIXELS, Scenario
from sparring.games.starcraft.simulator import engine
from sparring.games.starcraft.simulator.framing import MAP_WALKTILES, NO_CREEP, units_by_player
from sparring.games.starcraft.simulator.records import FRESH, LAG_FRAMES
from sparring.games.starcraft.simulator.world import World
from sparring.games.starcraft.units import KIND_OF_TYPE

MOST_UNITS = 256
_NO_SUCH_TARGET, _NOT_OWNED, _UNIT_CANNOT = (Result.BWAPI_ERROR + number for number in (0, 2, 4))
_RIGHT_CLICKS = {
    UnitCommandType.RIGHT_CLICK_POSITION.value: UnitCommandType.MOVE,
    UnitCommandType.RIGHT_CLICK_UNIT.value: UnitCommandType.ATTACK_UNIT,
}
# Where a unit may appear if its own place is taken, nearest first.
_NUDGES = sorted(itertools.product(range(-256, 257, 8), repeat=2), key=lambda nudge: nudge[0] ** 2 + nudge[1] ** 2)
_ONLY = np.zeros(1, int)


class Field:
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

    def show(self) -> Frame:
        used = self._battle["used"]
        units = units_by_player(self._units, self._world.moment(_ONLY, used)[0], self._ids, self._commands, self.frame)
        return Frame(units, {}, {0: Resources(), 1: Resources()}, (), NO_CREEP, MAP_WALKTILES, MAP_WALKTILES)

    def deploy(self, scenario: Scenario) -> None:
        self.remove_all()
        seed = next(self._seeds)
        self._world.deploy(_ONLY, np.array([seed]), scenario)
        self._ids[: len(scenario.kinds)] = list(itertools.islice(self._next_id, len(scenario.kinds)))
        self._began = self.frame

    def remove_all(self) -> None:
        self._units["health"] = 0
        self._bury()

    def spawn(self, player: int, unit_type: int, x: int, y: int) -> int:
        if player not in (0, 1):
            return Result.NO_SUCH_PLAYER
        free = np.flatnonzero(self._ids == NO_UNIT)
        if unit_type not in KIND_OF_TYPE or not len(free) or not 0 <= min(x, y) <= max(x, y) < MAP_PIXELS:
            return Result.SPAWN_FAILED
        if len(free) == MOST_UNITS:
            self._world.clear(_ONLY, np.array([next(self._seeds)]))
            self._began = self.frame
        slot, used = int(free[0]), max(self._battle["used"], free[0] + 1)
        self._units[slot] = FRESH[KIND_OF_TYPE[unit_type]]
        unit = self._units[slot]
        for across, down in _NUDGES:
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
        self._bury()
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

    def let_bot_command(self, bot: str, player: int) -> None:
        if self.has_units(player):
            orders = BOTS[bot](self._world.moment(_ONLY, self._battle["used"]))[0]
            is_own = self._units["player"][: len(orders)] == player
            for slot in np.flatnonzero(is_own & (orders["type"] != UnitCommandType.NONE)).tolist():
                engine.issue(self._units, self._queue, self._battle, slot, orders[slot], True, LAG_FRAMES)

    def play_frame(self) -> None:
        engine.play_frame(self._units, self._queue, self._battle)
        self._bury()

    def _slot_of(self, unit: int) -> int:
        slots = np.flatnonzero(self._ids == unit)
        return int(slots[0]) if unit >= 0 and len(slots) else NOBODY

    def _bury(self) -> None:
        for slot in np.flatnonzero((self._ids != NO_UNIT) & (self._units["health"] <= 0)).tolist():
            self._deaths.append(int(self._ids[slot]))
            self._ids[slot] = NO_UNIT
            self._commands.pop(slot, None)
