"""Battles on many servers at once. A battle takes whichever server is free, so a lost one holds up no other."""

import logging
import time

import numpy as np
import zmq

from sparring.core.errors import SparringError
from sparring.games.starcraft.client import ServerError
from sparring.games.starcraft.moment import SEEN, News
from sparring.games.starcraft.remote.table import Table
from sparring.games.starcraft.settings import GameSettings

log = logging.getLogger(__name__)
_RETRY_S = 0.5
_LONGEST_WAIT_S = 0.1  # between looks at the deadlines
_COMPUTER = 0  # the bot that a server's own computer stands in for
_ONE_CLIENT = (
    "one client can only play the server's computer, which counts as `scripted`; "
    "give both players' addresses as HOST:PORT+HOST:PORT"
)


class Servers:
    def __init__(self, settings: GameSettings) -> None:
        self._give_up_s = settings.give_up_s
        self._has_pairs = len(settings.addresses[0]) == 2
        self._seats = len(settings.battle.kinds)
        self._tables = [Table(addresses, settings) for addresses in settings.addresses]
        self._queue: dict[int, tuple[int, int]] = {}  # match: seed, the computer's team
        self._seated: dict[int, Table] = {}  # by match
        self._due: set[int] = set()  # seated matches that are to come back from `poll`
        self._failed: set[int] = set()
        self._retry_at = dict.fromkeys(self._tables, 0.0)
        self._faults: dict[Table, ServerError] = {}  # of those that are down
        self._all_lost_at: float | None = None
        self._has_connected = self._has_warned = False

    def start(self, matches: np.ndarray, seeds: np.ndarray, bots: np.ndarray, rated: np.ndarray) -> None:
        for match, seed, teams, is_rated in zip(matches.tolist(), seeds.tolist(), bots.tolist(), rated, strict=True):
            if self._has_pairs or _COMPUTER in teams:
                self._queue[match] = (seed, int(teams[1] == _COMPUTER))
            elif is_rated:  # the league asks for these by itself, and a run against the computer can do without them
                if not self._has_warned:
                    log.warning("rated battles without `scripted` are aborted: %s", _ONE_CLIENT)
                self._has_warned = True
                self._failed.add(match)
            else:
                raise SparringError(f"{_ONE_CLIENT}, or give only league.scripted a share")

    def send(self, matches: np.ndarray, orders: np.ndarray) -> None:
        for match, own in zip(matches.tolist(), orders, strict=True):
            self._seated[match].give(own)
            self._due.add(match)

    def poll(self, timeout: float) -> News:
        end = time.monotonic() + timeout
        while True:
            self._assign()
            self._listen(min(max(end - time.monotonic(), 0), _LONGEST_WAIT_S))
            ready = sorted(match for match in self._due if self._seated[match].is_idle)
            if ready or self._failed or time.monotonic() >= end:
                break
        self._check_some_are_left()
        matches = np.array([*ready, *self._failed], int)
        moment = np.zeros((len(matches), self._seats), SEEN)
        for row, match in enumerate(ready):
            moment[row] = self._seated[match].moment()
        self._due.difference_update(ready)
        self._failed.clear()
        return News(matches, moment, np.arange(len(matches)) >= len(ready))

    def abort(self, matches: np.ndarray) -> None:
        for match in matches.tolist():
            self._queue.pop(match, None)
            self._seated.pop(match, None)
            self._due.discard(match)
            self._failed.discard(match)

    def close(self) -> None:
        for table in self._tables:
            table.close()

    def _assign(self) -> None:
        taken = set(self._seated.values())
        for table in self._tables:
            if not table.is_up and not table.awaited and time.monotonic() >= self._retry_at[table]:
                table.connect()
            elif table.is_idle and table not in taken and self._queue:
                match = next(iter(self._queue))
                self._seated[match] = table
                self._due.add(match)
                table.begin(*self._queue.pop(match))

    def _listen(self, seconds: float) -> None:
        sockets = [client.socket for table in self._tables for client in table.awaited]
        if any(self._seated[match].is_idle for match in self._due):
            seconds = 0
        if not sockets:
            time.sleep(seconds)
            return
        now, readable = time.monotonic(), zmq.select(sockets, [], [], seconds)[0]
        for table in self._tables:
            heard = [client for client in table.awaited if client.socket in readable]
            try:
                for client in heard:
                    table.hear(client)
                if table.awaited and not heard and now > table.deadline:
                    raise table.awaited[0].give_up()
            except ServerError as error:
                self._lose(table, error)
            if table.is_up:
                self._has_connected = True
                if self._faults.pop(table, None):
                    log.warning("%s is back", table.name)

    def _lose(self, table: Table, error: ServerError) -> None:
        if table not in self._faults and (self._has_connected or len(self._tables) > 1):
            log.warning("%s; calling it again", error)
        table.close()
        self._faults[table], self._retry_at[table] = error, time.monotonic() + _RETRY_S
        for match in [match for match, own in self._seated.items() if own is table]:
            self.abort(np.array([match]))
            self._failed.add(match)

    def _check_some_are_left(self) -> None:
        if len(self._faults) < len(self._tables):
            self._all_lost_at = None
            return
        self._all_lost_at = self._all_lost_at or time.monotonic()
        if not self._has_connected or 0 < self._give_up_s < time.monotonic() - self._all_lost_at:
            raise SparringError(f"no StarCraft server is left to play on: {self._faults[self._tables[0]]}")
