"""Micro battles on servers: sets them up, and converts between units and seats. Shapes: S seats."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparring.core.errors import SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.battles import NOBODY, UNIT_STATE, PollResult, Scenario
from sparring.games.starcraft.client import Client
from sparring.games.starcraft.commands import Command, Result, UnitCommandType
from sparring.games.starcraft.protocol.frames import NO_UNIT, WALKTILE, Unit
from sparring.games.starcraft.remote.connection import Connection, Task
from sparring.games.starcraft.remote.pool import ServerPool
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import KIND_OF_TYPE, KINDS, MAP_REVEALER, NAMES


def combat_units(state: State, player: int) -> list[Unit]:
    return [unit for unit in state.units.get(player, ()) if unit.type != MAP_REVEALER]


def describe_armies(state: State) -> str:
    armies = []
    for player in (0, 1):
        counts = Counter(unit.type for unit in combat_units(state, player)).most_common(8)
        names = {kind: NAMES[KIND_OF_TYPE[kind]] if kind in KIND_OF_TYPE else f"of type {kind}" for kind, _ in counts}
        armies.append(", ".join(f"{count} {names[kind]}" for kind, count in counts) or "nothing")
    return " against ".join(armies)


@dataclass(frozen=True)
class SeatMap:
    """Maps seats to one client's unit ids. Two clients have different ids for the same units.

    A lone client is always the same player. To let it play the other team, the field is `rotated` by 180 degrees.
    """

    scenario: Scenario
    rotated: bool
    ids: tuple[int, ...] = ()  # by seat; NO_UNIT for one that this battle leaves empty

    @property
    def players(self) -> list[int]:
        """The server's player for each seat."""
        return (self.scenario.teams ^ self.rotated).tolist()

    def rotate(self, pixels: np.ndarray) -> np.ndarray:
        """Converts positions [..., 2] from the scenario's to the server's, or back."""
        return 2 * self.scenario.centre - pixels if self.rotated else pixels

    def units_of(self, seats: np.ndarray, positions: np.ndarray) -> list[tuple[int, int, int, int]]:
        """The server's player, type, x and y of each of these seats [n], which stand at `positions` [n, 2]."""
        players, types = np.take(self.players, seats).tolist(), KINDS["type"][self.scenario.kinds[seats]].tolist()
        return list(zip(players, types, *self.rotate(positions).T.tolist(), strict=True))

    def match_units(self, state: State, seats: np.ndarray, positions: np.ndarray) -> "SeatMap | None":
        """Gives each seat the nearest unit of its type. Returns None if the armies are not those of these seats."""
        free = [unit for player in (0, 1) for unit in combat_units(state, player)]
        wanted, ids = self.units_of(seats, positions), [NO_UNIT] * len(self.players)
        if Counter((unit.playerId, unit.type) for unit in free) != Counter(unit[:2] for unit in wanted):
            return None
        for seat, (player, unit_type, x, y) in zip(seats.tolist(), wanted, strict=True):
            fitting = [unit for unit in free if (unit.playerId, unit.type) == (player, unit_type)]
            nearest = min(fitting, key=lambda unit: (unit.pixel_x - x) ** 2 + (unit.pixel_y - y) ** 2)
            free.remove(nearest)
            ids[seat] = nearest.id
        return replace(self, ids=tuple(ids))

    def snapshot(self, state: State, before: np.ndarray | None = None) -> np.ndarray:  # [S]
        """A unit that is not listed, and whose death is not reported, stays as it was `before`: it may be hidden."""
        snapshot = np.zeros(len(self.ids), UNIT_STATE)
        snapshot["kind"], snapshot["team"], snapshot["target"] = self.scenario.kinds, self.scenario.teams, NOBODY
        living = {unit.id: unit for player in (0, 1) for unit in combat_units(state, player) if unit.health > 0}
        seats = {number: seat for seat, number in enumerate(self.ids) if number in living}
        for number, seat in seats.items():
            unit, seen = living[number], snapshot[seat]
            seen["x"], seen["y"] = self.rotate(np.array([unit.pixel_x, unit.pixel_y]))
            velocity = np.clip(np.nan_to_num([unit.velocityX, unit.velocityY]), -100, 100)
            seen["velocity_x"], seen["velocity_y"] = -velocity if self.rotated else velocity
            seen["health"], seen["shield"], seen["cooldown"] = unit.health, unit.shield, max(unit.groundCD, unit.airCD)
            seen["target"] = seats.get(unit.orders[-1].targetId, NOBODY) if unit.orders else NOBODY
        if before is not None:
            reported = {unit.id for units in state.units.values() for unit in units}.union(state.deaths)
            hidden = [seat for seat, number in enumerate(self.ids) if number not in reported]
            snapshot[hidden] = before[hidden]
        return snapshot

    def commands(self, orders: np.ndarray, player: int) -> list[Command]:
        """Turns orders [S] into commands for that player's units."""
        goals = np.rint(self.rotate(np.stack([orders["x"], orders["y"]], axis=1) * WALKTILE) / WALKTILE).astype(int)
        made = []
        for unit, owner, order, (x, y) in zip(self.ids, self.players, orders, goals.clip(0).tolist(), strict=True):
            if owner != player or order["type"] == UnitCommandType.NONE:
                continue
            if order["type"] == UnitCommandType.ATTACK_UNIT:
                made.append(commands.attack(unit, self.ids[order["target"]]))
            else:
                made.append(commands.move(unit, x, y) if order["type"] == UnitCommandType.MOVE else commands.stop(unit))
        return made


class BattleConnection(Connection):
    def __init__(self, addresses: Sequence[str], settings: GameSettings) -> None:
        super().__init__(addresses, settings)
        self._scenario = settings.battle
        self._seat_maps: dict[Client, SeatMap] = {}
        self._snapshot: np.ndarray | None = None  # the battle's last

    def send_orders(self, orders: np.ndarray) -> None:
        batches = [self._seat_maps[one].commands(orders, state.player_id) for one, state in self._states.items()]
        self._run(self._exchange(batches))

    def snapshot(self) -> np.ndarray:
        """Call it once after each update of a battle."""
        self._snapshot = self._seat_maps[self._clients[0]].snapshot(self._states[self._clients[0]], self._snapshot)
        return self._snapshot

    def _begin(self, seed: int, computer_team: int) -> Task:
        rotated = len(self._clients) == 1 and self._states[self._clients[0]].player_id == computer_team
        seat_map, self._snapshot = SeatMap(self._scenario, rotated), None
        if self._settings.setup == "spawn":
            seats, positions = self._scenario.start(seed)
            yield from self._clear()
            yield from self._spawn(seat_map.units_of(seats, positions))
        else:
            seats, positions = np.arange(len(self._scenario.kinds)), self._scenario.formation
            if self._is_mid_battle():
                yield from self._restart()
        fullest = self._states[self._clients[0]]
        for _ in range(self._most_updates):
            seat_maps = {
                client: seat_map.match_units(state, seats, positions) for client, state in self._states.items()
            }
            self._seat_maps = {client: found for client, found in seat_maps.items() if found}
            if len(self._seat_maps) == len(self._clients):
                self._is_used = True
                return
            yield from self._exchange()
            fullest = max(fullest, self._states[self._clients[0]], key=lambda one: sum(map(len, one.units.values())))
        raise SparringError(
            f"{self.name} has {describe_armies(fullest)}, which is not {self._settings.scenario}; "
            "make game.scenario and game.setup suit its map"
        )

    def _commanded_by(self, state: State) -> tuple[int, ...]:
        return (0, 1) if len(self._clients) == 1 else (state.player_id,)

    def _clear(self) -> Task:
        for _ in range(self._most_updates):
            if not any(combat_units(state, player) for state in self._states.values() for player in (0, 1)):
                return
            victims = [
                [unit for p in self._commanded_by(s) for unit in combat_units(s, p)] for s in self._states.values()
            ]
            kills = [[commands.kill(unit.id) for unit in units[: commands.MOST_COMMANDS]] for units in victims]
            yield from self._exchange(kills)
            self._check_results()
        raise SparringError(f'the units at {self.name} keep coming back; for a micro map, set game.setup = "map"')

    def _spawn(self, units: list[tuple[int, int, int, int]]) -> Task:
        players = [self._commanded_by(state) for state in self._states.values()]
        yield from self._exchange([[commands.spawn(*unit) for unit in units if unit[0] in own] for own in players])
        self._check_results()

    def _check_results(self) -> None:
        results = {result for state in self._states.values() for result in state.commands_status}
        if Result.NOT_OPENBW in results:
            raise SparringError(
                f'{self.name} cannot spawn, as it is not OpenBW; use a micro map and game.setup = "map"'
            )
        if Result.SPAWN_FAILED in results:
            raise SparringError(f"{self.name} could not spawn a unit; set game.spawns to open ground on its map")

    def _is_mid_battle(self) -> bool:
        """Whether there is a battle that we have fought in, or that began without us."""
        sides = [combat_units(self._states[self._clients[0]], player) for player in (0, 1)]
        is_hurt = any(unit.health < unit.max_health for side in sides for unit in side)
        return all(sides) and (self._is_used or is_hurt)


class ServedBattles(ServerPool[BattleConnection]):
    def __init__(self, settings: GameSettings) -> None:
        super().__init__(settings, BattleConnection)
        self._seats = len(settings.battle.kinds)

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None:
        for match, own in zip(matches.tolist(), orders, strict=True):
            self.step(match).send_orders(own)

    def poll(self, timeout: float) -> PollResult:
        ready, failed = self.take_ready(timeout)
        matches = np.array([*ready, *failed], int)
        snapshot = np.zeros((len(matches), self._seats), UNIT_STATE)
        for row, connection in enumerate(ready.values()):
            snapshot[row] = connection.snapshot()
        return PollResult(matches, snapshot, np.arange(len(matches)) >= len(ready))
