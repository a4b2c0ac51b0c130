"""Plays matches on a pool of servers. A match takes any free server, so a failed server blocks no other."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
import zmq

from sparring.core.errors import SparringError
from sparring.games.starcraft.client import ServerError
from sparring.games.starcraft.remote.connection import Connection
from sparring.games.starcraft.settings import GameSettings

log = logging.getLogger(__name__)
_RETRY_S = 0.5
_LONGEST_WAIT_S = 0.1  # between checks of the deadlines
_COMPUTER = 0  # the bot that a server's own computer stands in for
_ONE_CLIENT = (
    "one client can only play the server's computer, which counts as `scripted`; "
    "give both players' addresses as HOST:PORT+HOST:PORT"
)
ConnectionT = TypeVar("ConnectionT", bound=Connection)


class ServerPool(Generic[ConnectionT]):
    def __init__(self, settings: GameSettings, connect: Callable[[Sequence[str], GameSettings], ConnectionT]) -> None:
        self._give_up_s = settings.give_up_s
        self._has_pairs = len(settings.addresses[0]) == 2
        self._connections = [connect(addresses, settings) for addresses in settings.addresses]
        self._queue: dict[int, tuple[int, int]] = {}  # match: seed, the computer's team
        self._running: dict[int, ConnectionT] = {}  # by match
        self._due: set[int] = set()  # running matches that `take_ready` has yet to return
        self._failed: set[int] = set()
        self._retry_at = dict.fromkeys(self._connections, 0.0)
        self._errors: dict[Connection, ServerError] = {}  # of those that are down
        self._all_lost_at: float | None = None
        self._has_connected = self._has_warned = False

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        for match, seed, teams, is_rated in zip(matches.tolist(), seeds.tolist(), bots.tolist(), rated, strict=True):
            if self._has_pairs or _COMPUTER in teams:
                self._queue[match] = (seed, int(teams[1] == _COMPUTER))
            elif is_rated:  # the league schedules these itself, and a run against the computer does not need them
                if not self._has_warned:
                    log.warning("rated battles without `scripted` are aborted: %s", _ONE_CLIENT)
                self._has_warned = True
                self._failed.add(match)
            else:
                raise SparringError(f"{_ONE_CLIENT}, or give only league.scripted a share")

    def step(self, match: int) -> ConnectionT:
        """The match's connection, which the caller must then send to."""
        self._due.add(match)
        return self._running[match]

    def take_ready(self, timeout: float) -> tuple[dict[int, ConnectionT], list[int]]:
        """The matches that have had their replies, and those whose server has failed."""
        end = time.monotonic() + timeout
        while True:
            self._assign()
            self._receive(min(max(end - time.monotonic(), 0), _LONGEST_WAIT_S))
            ready = sorted(match for match in self._due if self._running[match].is_idle)
            if ready or self._failed or time.monotonic() >= end:
                break
        self._require_a_server()
        failed, self._failed = list(self._failed), set()
        self._due.difference_update(ready)
        return {match: self._running[match] for match in ready}, failed

    def abort(self, matches: np.ndarray) -> None:
        for match in matches.tolist():
            self._queue.pop(match, None)
            self._running.pop(match, None)
            self._due.discard(match)
            self._failed.discard(match)

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def _assign(self) -> None:
        taken = set(self._running.values())
        for connection in self._connections:
            if not connection.is_up and not connection.awaited and time.monotonic() >= self._retry_at[connection]:
                connection.connect()
            elif connection.is_idle and connection not in taken and self._queue:
                match = next(iter(self._queue))
                self._running[match] = connection
                self._due.add(match)
                connection.begin(*self._queue.pop(match))

    def _receive(self, seconds: float) -> None:
        sockets = [client.socket for connection in self._connections for client in connection.awaited]
        if any(self._running[match].is_idle for match in self._due):
            seconds = 0
        if not sockets:
            time.sleep(seconds)
            return
        now, readable = time.monotonic(), zmq.select(sockets, [], [], seconds)[0]
        for connection in self._connections:
            answered = [client for client in connection.awaited if client.socket in readable]
            try:
                for client in answered:
                    connection.receive(client)
                if connection.awaited and not answered and now > connection.deadline:
                    raise connection.awaited[0].timeout_error()
            except ServerError as error:
                self._disconnect(connection, error)
            if connection.is_up:
                self._has_connected = True
                if self._errors.pop(connection, None):
                    log.warning("%s is back", connection.name)

    def _disconnect(self, connection: ConnectionT, error: ServerError) -> None:
        if connection not in self._errors and (self._has_connected or len(self._connections) > 1):
            log.warning("%s; reconnecting", error)
        connection.close()
        self._errors[connection], self._retry_at[connection] = error, time.monotonic() + _RETRY_S
        for match in [match for match, own in self._running.items() if own is connection]:
            self.abort(np.array([match]))
            self._failed.add(match)

    def _require_a_server(self) -> None:
        if len(self._errors) < len(self._connections):
            self._all_lost_at = None
            return
        self._all_lost_at = self._all_lost_at or time.monotonic()
        if not self._has_connected or 0 < self._give_up_s < time.monotonic() - self._all_lost_at:
            raise SparringError(f"no StarCraft server is left to play on: {self._errors[self._connections[0]]}")
