"""Matches on dotaservices, behind the `Game` interface. A thread for each match makes the calls.

A service gives Dire's state only once Radiant has acted, so one step of the game can take two polls.
"""

import logging
import queue
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays, Setups, Step
from sparring.core.spec import DEFAULT
from sparring.games.dota.decoding import MatchFault
from sparring.games.dota.lanes import Lanes
from sparring.games.dota.referee import Outcome
from sparring.games.dota.session import News, Session
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import OWN, UNIT, World

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 30.0  # before a service that keeps failing is tried again
_NOTHING = (World(np.zeros(2, OWN), np.zeros((2, 1), UNIT)),)


class RemoteLanes(Lanes):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        if slots > len(settings.servers):
            raise GameError(f"{slots} matches at once need as many services, and game.servers has fewer")
        super().__init__(settings, slots)
        self._threads = ThreadPoolExecutor(slots, thread_name_prefix="dota")
        self._done: queue.SimpleQueue[tuple[int, Session, Future[News]]] = queue.SimpleQueue()
        self._sessions: dict[int, Session] = {}  # by slot
        self._worlds: dict[int, tuple[World, ...]] = {}  # each team's latest, by slot
        self._failures = dict.fromkeys(settings.servers, 0)  # in a row
        self._has_connected = False
        self._crowded: set[str] = set()

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self.abort(matches)
        self._referee.seat(matches, setups)
        busy = {session.connection.address for session in self._sessions.values()}
        soundest = sorted(
            (address for address in self._failures if address not in busy), key=self._failures.__getitem__
        )
        for slot, address in zip(matches.tolist(), soundest, strict=False):
            session = self._sessions[slot] = Session(address, self._settings, self._referee.controls[slot].tolist())
            failures = min(self._failures[address], 20)
            pause_s = min(_FIRST_PAUSE_S * (2**failures - 1), _LONGEST_PAUSE_S)
            self._submit(slot, partial(session.begin, pause_s))
        self.phases.start(matches)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        self.phases.require_waiting(matches)
        for slot, orders in zip(matches.tolist(), self._referee.orders(matches, actions[DEFAULT]), strict=True):
            self._submit(slot, partial(self._sessions[slot].play, orders))
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        ready = self._collect(timeout)
        if not ready:
            return self._referee.no_news()
        for slot, news in ready.items():
            self._worlds[slot] = news.worlds
            if news.before:
                self._referee.begin(np.array([slot]), World.join([*news.before]))
        step = self._referee.judge(
            np.array([*ready]),
            World.join([world for news in ready.values() for world in news.worlds or _NOTHING]),
            np.array([news.outcome for news in ready.values()]),
            np.array([[news.turn] for news in ready.values()]) == np.arange(2),
        )
        self.phases.wait(step.matches)
        for slot, news in ready.items():
            self._follow_up(slot, news)
        if not self._has_connected and all(self._failures.values()):
            raise GameError(
                f"no dotaservice answers at {', '.join(self._failures)}; start one, or `sparring sim dota`, "
                "or leave game.servers empty to use the simulator directly"
            )
        return step

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        for slot in matches.tolist():
            if session := self._sessions.pop(slot, None):
                session.connection.close()

    def close(self) -> None:
        self.abort(np.array([*self._sessions], int))
        self._threads.shutdown(cancel_futures=True)

    def _world_of(self, match: int) -> World:
        return World.join([*self._worlds[match]])

    def _submit(self, slot: int, work: Callable[[], News]) -> None:
        session = self._sessions[slot]
        self._threads.submit(work).add_done_callback(lambda future: self._done.put((slot, session, future)))

    def _collect(self, timeout: float) -> dict[int, News]:
        ready: dict[int, News] = {}
        with suppress(queue.Empty):
            while True:
                slot, session, future = self._done.get(timeout=timeout)
                timeout = 0
                if self._sessions.get(slot) is not session:  # it was aborted meanwhile
                    continue
                try:
                    ready[slot] = future.result()
                except MatchFault as fault:
                    log.warning("dropped the match on %s: %s", session.connection.address, fault)
                    ready[slot] = News(Outcome.FAILED)
        return ready

    def _follow_up(self, slot: int, news: News) -> None:
        session = self._sessions[slot]
        address = session.connection.address
        self._has_connected |= session.is_open
        if self._referee.left_out[slot].any() and address not in self._crowded:
            self._crowded.add(address)
            kept = "nearest" if self._settings.observation == "relative" else "first"
            log.warning(
                "%s shows more units than there are rows; each group keeps its %s, and play goes on", address, kept
            )
        if news.outcome != Outcome.RUNNING:
            self._failures[address] = self._failures[address] + 1 if news.outcome == Outcome.FAILED else 0
            self.abort(np.array([slot]))
