"""One server's game, with its one or two clients. Nothing here waits.

Each task is a generator that sends to every client and yields, and is resumed when all have had their reply. Two real
servers of one game run in step, so both must be sent to before either is waited for.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from sparring.core.errors import SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.client import Client, ServerError
from sparring.games.starcraft.commands import Code, Command, Result
from sparring.games.starcraft.remote.roster import Roster, describe_armies, fighters
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.state import State
from sparring.games.starcraft.units import KINDS

Task = Iterator[None]
_SET_UP_FRAMES = 720  # a map's triggers run only every few seconds


class Table:
    def __init__(self, addresses: Sequence[str], settings: GameSettings) -> None:
        self._settings, self._scenario = settings, settings.battle
        is_micro = settings.setup == "map"
        self._clients = [Client(address, micro_battles=is_micro, timeout_s=settings.timeout_s) for address in addresses]
        self._states: dict[Client, State] = {}
        self._rosters: dict[Client, Roster] = {}
        self._moment: np.ndarray | None = None  # the battle's last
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
        """`computer_team` matters only to a lone client, which plays the other."""
        self._moment = None
        self._run(self._begin(seed, computer_team))

    def give(self, orders: np.ndarray) -> None:
        batches = [self._rosters[one].commands(orders, state.player_id) for one, state in self._states.items()]
        self._run(self._exchange(batches))

    def moment(self) -> np.ndarray:
        """Call it once after each update of a battle."""
        self._moment = self._rosters[self._clients[0]].moment(self._states[self._clients[0]], self._moment)
        return self._moment

    def hear(self, client: Client) -> None:
        """Its socket must be readable. Raises `ServerError` if the server has failed."""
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
            client.greet()
        yield
        self._states, self._rosters = {client: self._states[client] for client in self._clients}, {}
        players = [state.player_id for state in self._states.values() if not state.game.is_replay]
        if len({0, 1}.intersection(players)) < len(self._clients):
            raise SparringError(f"{self.name} must be a game, not a replay, with each client as one of players 0 and 1")
        settings = [
            commands.command(Code.SET_SPEED, 0),
            commands.command(Code.SET_GUI, 0),
            commands.command(Code.SET_BLOCKING, 1),
            commands.command(Code.SET_COMBINE_FRAMES, self._settings.frames_per_step),
            commands.command(Code.MAP_HACK),
        ]
        yield from self._exchange([settings] * len(self._clients))
        self.is_up = True

    def _exchange(self, batches: Sequence[Sequence[Command]] = (), *, may_end: bool = False) -> Task:
        for client, batch in zip(self._clients, batches or [()] * len(self._clients), strict=True):
            client.send(batch)
        yield
        for state in self._states.values():
            if state.update is None and not (may_end and state.game_ended):
                news = "ended its game" if state.game_ended else "lost a player" if state.error is None else "failed"
                raise ServerError(f"{self.name} {news}")

    def _has_ended(self) -> bool:
        return any(state.game_ended for state in self._states.values())

    def _begin(self, seed: int, computer_team: int) -> Task:
        turned = len(self._clients) == 1 and self._states[self._clients[0]].player_id == computer_team
        roster = Roster(self._scenario, turned)
        if self._settings.setup == "spawn":
            positions = self._scenario.start_positions(seed)
            yield from self._clear()
            yield from self._spawn(roster, positions)
        else:
            positions = self._scenario.formation
            if self._is_mid_battle():
                yield from self._restart()
        fullest = self._states[self._clients[0]]
        for _ in range(self._most_updates):
            rosters = {client: roster.seated(state, positions) for client, state in self._states.items()}
            self._rosters = {client: seated for client, seated in rosters.items() if seated}
            if len(self._rosters) == len(self._clients):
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
            if not any(fighters(state, player) for state in self._states.values() for player in (0, 1)):
                return
            doomed = [[unit for p in self._commanded_by(s) for unit in fighters(s, p)] for s in self._states.values()]
            kills = [[commands.kill(unit.id) for unit in units[: commands.MOST_COMMANDS]] for units in doomed]
            yield from self._exchange(kills)
            self._check_results()
        raise SparringError(f'the units at {self.name} keep coming back; for a micro map, set game.setup = "map"')

    def _spawn(self, roster: Roster, positions: np.ndarray) -> Task:
        types = KINDS["type"][self._scenario.kinds].tolist()
        units = list(zip(roster.players, types, *roster.turn(positions).T.tolist(), strict=True))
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
        sides = [fighters(self._states[self._clients[0]], player) for player in (0, 1)]
        is_hurt = any(unit.health < unit.max_health for side in sides for unit in side)
        return all(sides) and (bool(self._rosters) or is_hurt)

    def _restart(self) -> Task:
        order = [commands.command(Code.RESTART if len(self._clients) == 1 else Code.QUIT)]
        for attempt in range(self._most_updates):
            yield from self._exchange([order if attempt == 0 else []] * len(self._clients), may_end=True)
            if self._has_ended():
                yield from self._connect()
                return
        raise ServerError(f"{self.name} did not restart")
