"""A non-blocking connection to one server's game, through one or two clients.

Each task is a generator that sends to every client and yields. It is resumed when all have had their reply. The two
servers of one real game run in lockstep, so both must be sent to before either is waited for.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from sparring.core.errors import SparringError
from sparring.games.starcraft import commands
from sparring.games.starcraft.client import Client, ServerError
from sparring.games.starcraft.commands import Code, Command
from sparring.games.starcraft.protocol.frames import Vec2
from sparring.games.starcraft.protocol.messages import PROTOCOL, HandshakeClient
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.state import State

Task = Iterator[None]
_SET_UP_FRAMES = 720  # a map's triggers run only every few seconds


class Connection(ABC):
    def __init__(self, addresses: Sequence[str], settings: GameSettings) -> None:
        self._settings = settings
        is_micro = settings.setup == "map" and not settings.whole_game
        self._clients = [Client(address, micro_battles=is_micro, timeout_s=settings.timeout_s) for address in addresses]
        self._states: dict[Client, State] = {}
        self._is_used = False  # a match has begun since the last handshake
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
        """Starts to set up a match. `computer_team` matters only to a lone client, which plays the other team."""
        self._run(self._begin(seed, computer_team))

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
        own = self._settings
        size, position = (pair and Vec2(*pair) for pair in (own.window_size, own.window_position))
        for client in self._clients:
            client.send_handshake(HandshakeClient(PROTOCOL, None, size, position, client.micro_battles))
        yield
        self._states, self._is_used = {client: self._states[client] for client in self._clients}, False
        players = [state.player_id for state in self._states.values() if not state.game.is_replay]
        if len({0, 1}.intersection(players)) < len(self._clients):
            raise SparringError(f"{self.name} must be a game, not a replay, with each client as one of players 0 and 1")
        settings = commands.lockstep_settings(
            own.frames_per_step,
            delay_ms=own.frame_delay_ms,
            window=own.window,
            optimisation=own.command_optimisation,
            map_hack=own.map_hack or not own.whole_game,
        )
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

    @abstractmethod
    def _begin(self, seed: int, computer_team: int) -> Task: ...

    def _restart(self) -> Task:
        order = [commands.command(Code.RESTART if len(self._clients) == 1 else Code.QUIT)]
        for attempt in range(self._most_updates):
            yield from self._exchange([order if attempt == 0 else []] * len(self._clients), may_end=True)
            if any(state.game_ended for state in self._states.values()):
                yield from self._connect()
                return
        raise ServerError(f"{self.name} did not restart")
