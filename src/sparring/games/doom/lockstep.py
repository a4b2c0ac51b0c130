"""Advances the engines of one match together.

An engine spins until it has every peer's input for the tic. Called all at once, engines waste most of their time that
way. Called in turn, host first, none waits, because those that joined send their input a tic ahead. They lose that lead
now and then, mostly in a reset, and the host's call then never returns. A second thread therefore watches the turn, and
calls the next engine when one is late, which also restores the lead.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future, as_completed

from vizdoom import DoomGame

_LATE_S, _LATE_AFTER_RESET_S = 0.2, 0.01
_UNSETTLED_TICS = 8  # after a reset or a late call


class Lockstep:
    def __init__(self, engines: Sequence[DoomGame], threads: Executor) -> None:
        self._engines = engines
        self._threads = threads
        self._due: deque[tuple[DoomGame, bool]] = deque()
        self._helped: list[Future[None]] = []
        self._lock = threading.Lock()
        self._alert = threading.Event()
        self._tics = 0
        self._settled_at = _UNSETTLED_TICS
        threading.Thread(target=self._watch, daemon=True).start()

    def tic(self, drawn: Sequence[bool]) -> None:
        """An engine's picture and variables are fresh only after a tic that it has drawn."""
        self._tics += 1
        self._due.extend(zip(self._engines, drawn, strict=True))
        while True:
            with self._lock:
                if not self._due:
                    break
                engine, draws = self._due.popleft()
            engine.advance_action(1, draws)
        while self._helped:
            self._helped.pop().result()

    def reset(self) -> None:
        for call in as_completed([self._threads.submit(engine.new_episode) for engine in self._engines]):
            call.result()
        self._settled_at = self._tics + _UNSETTLED_TICS
        self._alert.set()

    def _watch(self) -> None:
        while True:
            seen = self._tics, len(self._due)
            if self._tics < self._settled_at:
                time.sleep(_LATE_AFTER_RESET_S)
            elif self._alert.wait(_LATE_S):
                self._alert.clear()
                continue
            with self._lock:
                if self._due and seen == (self._tics, len(self._due)):
                    engine, draws = self._due.popleft()
                    self._helped.append(self._threads.submit(engine.advance_action, 1, draws))
                    self._settled_at = self._tics + _UNSETTLED_TICS
