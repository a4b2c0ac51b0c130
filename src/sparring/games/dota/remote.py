"""Plays matches on dotaservices, with one thread per match for the blocking calls.

A service sends Dire's state only after Radiant has acted, so one step of the game can take two polls.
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
from sparring.games.dota.base import DotaGame, Outcome
from sparring.games.dota.client import PollResult, Session
from sparring.games.dota.decoding import MatchFault
from sparring.games.dota.settings import GameSettings
from sparring.games.dota.world import OWN, UNIT, World

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _MAX_PAUSE_S = 0.05, 30.0  # back-off for a service that keeps failing
_BLANK_WORLDS = (World(np.zeros(2, OWN), np.zeros((2, 1), UNIT)),)


class RemoteDota(DotaGame):
    def __init__(self, settings: GameSettings, slots: int) -> None:
        if slots > len(settings.servers):
            raise GameError(f"{slots} matches at once need as many services, and game.servers has fewer")
        super().__init__(settings, slots)
        self._threads = ThreadPoolExecutor(slots, thread_name_prefix="dota")
        self._done: queue.SimpleQueue[tuple[int, Session, Future[PollResult]]] = queue.SimpleQueue()
        self._sessions: dict[int, Session] = {}  # by slot
        self._worlds: dict[int, tuple[World, ...]] = {}  # each team's latest, by slot
        self._failures = dict.fromkeys(settings.servers, 0)  # consecutive failures, by address
        self._has_connected = False
        self._warned_of_overflow: set[str] = set()

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self.abort(matches)
        self._steps.assign_seats(matches, setups)
        busy = {session.connection.address for session in self._sessions.values()}
        healthiest = sorted(
            (address for address in self._failures if address not in busy), key=self._failures.__getitem__
        )
        for slot, address in zip(matches.tolist(), healthiest, strict=False):
            session = self._sessions[slot] = Session(address, self._settings, self._steps.controls[slot].tolist())
            failures = min(self._failures[address], 20)
            pause_s = min(_FIRST_PAUSE_S * (2**failures - 1), _MAX_PAUSE_S)
            self._submit(slot, partial(session.begin, pause_s))
        self.phases.start(matches)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        self.phases.require_waiting(matches)
        for slot, orders in zip(matches.tolist(), self._steps.orders(matches, actions[DEFAULT]), strict=True):
            self._submit(slot, partial(self._sessions[slot].play, orders))
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        ready = self._collect(timeout)
        if not ready:
            return self._steps.empty_step()
        for slot, result in ready.items():
            self._worlds[slot] = result.worlds
            if result.before:
                self._steps.set_baseline(np.array([slot]), World.join([*result.before]))
        step = self._steps.build(
            np.array([*ready]),
            World.join([world for result in ready.values() for world in result.worlds or _BLANK_WORLDS]),
            np.array([result.outcome for result in ready.values()]),
            np.array([[result.turn] for result in ready.values()]) == np.arange(2),
        )
        self.phases.wait(step.matches)
        for slot, result in ready.items():
            self._track_service(slot, result)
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

    def _submit(self, slot: int, work: Callable[[], PollResult]) -> None:
        session = self._sessions[slot]
        self._threads.submit(work).add_done_callback(lambda future: self._done.put((slot, session, future)))

    def _collect(self, timeout: float) -> dict[int, PollResult]:
        ready: dict[int, PollResult] = {}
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
                    ready[slot] = PollResult(Outcome.FAILED)
        return ready

    def _track_service(self, slot: int, result: PollResult) -> None:
        session = self._sessions[slot]
        address = session.connection.address
        self._has_connected |= session.is_open
        if self._steps.left_out[slot].any() and address not in self._warned_of_overflow:
            self._warned_of_overflow.add(address)
            kept = "nearest" if self._settings.observation == "relative" else "first"
            log.warning(
                "%s shows more units than there are rows; each group keeps its %s, and play goes on", address, kept
            )
        if result.outcome != Outcome.RUNNING:
            self._failures[address] = self._failures[address] + 1 if result.outcome == Outcome.FAILED else 0
            self.abort(np.array([slot]))
