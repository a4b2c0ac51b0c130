"""A non-blocking connection to one server's game, through one or two clients. Shapes: S seats.

Each task is a generator that sends to every client and yields. It is resumed when all have had their reply. The two
servers of one real game run in lockstep, so both must be sent to before either is waited for.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sparring.core.errors import SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.battles import NOBODY, UNIT_STATE, Scenario
from sparring.games.starcraft.client import Client, ServerError
from sparring.games.starcraft.commands import Code, Command, Result, UnitCommandType
from sparring.games.starcraft.protocol.frames import WALKTILE, Unit
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import KIND_OF_TYPE, KINDS, MAP_REVEALER, NAMES

Task = Iterator[None]
_SET_UP_FRAMES = 720  # a map's triggers run only every few seconds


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
    ids: tuple[int, ...] = ()  # by seat

    @property
    def players(self) -> list[int]:
        """The server's player for each seat."""
        return (self.scenario.teams ^ self.rotated).tolist()

    def rotate(self, pixels: np.ndarray) -> np.ndarray:
        """Converts positions [..., 2] from the scenario's to the server's, or back."""
        return 2 * self.scenario.centre - pixels if self.rotated else pixels

    def match_units(self, state: State, positions: np.ndarray) -> "SeatMap | None":
        """Gives each seat the nearest unit of its type. Returns None if the armies differ from the scenario's."""
        free = [unit for player in (0, 1) for unit in combat_units(state, player)]
        wanted = list(zip(self.players, KINDS["type"][self.scenario.kinds].tolist(), strict=True))
        if Counter((unit.playerId, unit.type) for unit in free) != Counter(wanted):
            return None
        ids = []
        for key, (x, y) in zip(wanted, self.rotate(positions).tolist(), strict=True):
            fitting = [unit for unit in free if (unit.playerId, unit.type) == key]
            nearest = min(fitting, key=lambda unit: (unit.pixel_x - x) ** 2 + (unit.pixel_y - y) ** 2)
            free.remove(nearest)
            ids.append(nearest.id)
        return SeatMap(self.scenario, self.rotated, tuple(ids))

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


class Connection:
    def __init__(self, addresses: Sequence[str], settings: GameSettings) -> None:
        self._settings, self._scenario = settings, settings.battle
        is_micro = settings.setup == "map"
        self._clients = [Client(address, micro_battles=is_micro, timeout_s=settings.timeout_s) for address in addresses]
        self._states: dict[Client, State] = {}
        self._seat_maps: dict[Client, SeatMap] = {}
        self._snapshot: np.ndarray | None = None  # the battle's last
        self._task: Task | None = None
        self._most_updates = 10 + _SET_UP_FRAMES // settings.frames_per_step
        self.name = "+".join(addresses)
        self.awaited: list[Client] = []
        self.deadline = 0.0
        self.is_up = False

    @property
    def is_idle(self) -> bool:
        return self.is_up and self._task is None

    def connect(self) -> None:
        self._run(self._connect())

    def begin(self, seed: int, computer_team: int) -> None:
        """Starts to set up a battle. `computer_team` matters only to a lone client, which plays the other team."""
        self._snapshot = None
        self._run(self._begin(seed, computer_team))

    def send_orders(self, orders: np.ndarray) -> None:
        batches = [self._seat_maps[one].commands(orders, state.player_id) for one, state in self._states.items()]
        self._run(self._exchange(batches))

    def snapshot(self) -> np.ndarray:
        """Call it once after each update of a battle."""
        self._snapshot = self._seat_maps[self._clients[0]].snapshot(self._states[self._clients[0]], self._snapshot)
        return self._snapshot

    def receive(self, client: Client) -> None:
        """Reads the reply of a client whose socket is readable. Raises `ServerError` if the server has failed."""
        self._states[client] = client.receive()
        self.awaited.remove(client)
        if not self.awaited and self._task:
            self._run(self._task)

    def close(self) -> None:
        for client in self._clients:
            client.close()
        self._task, self.awaited, self.is_up = None, [], False

    def _run(self, task: Task) -> None:
        self._task = None
        for _ in task:
            self._task, self.awaited = task, list(self._clients)
            self.deadline = time.monotonic() + self._settings.timeout_s
            break

    def _connect(self) -> Task:
        for client in self._clients:
            client.send_handshake()
        yield
        self._states, self._seat_maps = {client: self._states[client] for client in self._clients}, {}
        players = [state.player_id for state in self._states.values() if not state.game.is_replay]
        if len({0, 1}.intersection(players)) < len(self._clients):
            raise SparringError(f"{self.name} must be a game, not a replay, with each client as one of players 0 and 1")
        settings = commands.lockstep_settings(self._settings.frames_per_step)
        yield from self._exchange([settings] * len(self._clients))
        self.is_up = True

    def _exchange(self, batches: Sequence[Sequence[Command]] = (), *, may_end: bool = False) -> Task:
        for client, batch in zip(self._clients, batches or [()] * len(self._clients), strict=True):
            client.send(batch)
        yield
        for state in self._states.values():
            if state.update is None and not (may_end and state.game_ended):
                problem = "ended its game" if state.game_ended else "lost a player" if state.error is None else "failed"
                raise ServerError(f"{self.name} {problem}")

    def _begin(self, seed: int, computer_team: int) -> Task:
        rotated = len(self._clients) == 1 and self._states[self._clients[0]].player_id == computer_team
        seat_map = SeatMap(self._scenario, rotated)
        if self._settings.setup == "spawn":
            positions = self._scenario.start_positions(seed)
            yield from self._clear()
            yield from self._spawn(seat_map, positions)
        else:
            positions = self._scenario.formation
            if self._is_mid_battle():
                yield from self._restart()
        fullest = self._states[self._clients[0]]
        for _ in range(self._most_updates):
            seat_maps = {client: seat_map.match_units(state, positions) for client, state in self._states.items()}
            self._seat_maps = {client: found for client, found in seat_maps.items() if found}
            if len(self._seat_maps) == len(self._clients):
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

    def _spawn(self, seat_map: SeatMap, positions: np.ndarray) -> Task:
        types = KINDS["type"][self._scenario.kinds].tolist()
        units = list(zip(seat_map.players, types, *seat_map.rotate(positions).T.tolist(), strict=True))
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
        return all(sides) and (bool(self._seat_maps) or is_hurt)

    def _restart(self) -> Task:
        order = [commands.command(Code.RESTART if len(self._clients) == 1 else Code.QUIT)]
        for attempt in range(self._most_updates):
            yield from self._exchange([order if attempt == 0 else []] * len(self._clients), may_end=True)
            if any(state.game_ended for state in self._states.values()):
                yield from self._connect()
                return
        raise ServerError(f"{self.name} did not restart")
