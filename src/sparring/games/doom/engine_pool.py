"""Assigns engines to matches, schedules their steps, and replaces engines that crash or hang."""

import json
import logging
import selectors
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.games.doom.protocol import STEP, MatchSetup
from sparring.games.doom.spawner import ChildProcess, Spawner

log = logging.getLogger(__name__)

FAILED = b""
STARTUP_TIMEOUT_FACTOR = 6
_START_TRIES = 3  # for one match
_MAX_STARTING = 4  # engines spin while they wait for their peers, so starting many at once is slower
MAX_TURN_S = 0.02  # then the next match starts its turn, so that a hung match blocks no other


class CoreScheduler:
    """Lets the matches that share a core step one after another.

    Under the kernel's scheduling their tics would interleave, and they would evict each other from the cache.
    """

    def __init__(self) -> None:
        self._waiting: dict[int | None, deque[int]] = defaultdict(deque)  # slots, by core
        self._running: dict[int | None, tuple[int, float]] = {}  # each core's slot, and when its turn ends

    def join(self, core: int | None, slot: int) -> None:
        self._waiting[core].append(slot)

    def leave(self, core: int | None, slot: int) -> None:
        if core in self._running and self._running[core][0] == slot:
            del self._running[core]
        else:
            with suppress(ValueError):
                self._waiting[core].remove(slot)

    def next_slots(self, now: float) -> list[int]:
        """Returns the slots whose turn begins now."""
        free = [core for core, slots in self._waiting.items() if slots and self._running.get(core, (0, 0))[1] <= now]
        for core in free:
            self._running[core] = (self._waiting[core].popleft(), now + MAX_TURN_S)
        return [self._running[core][0] for core in free]


@dataclass
class _Match:
    setup: MatchSetup
    child: ChildProcess | None = None
    is_new: bool = False  # its engines are starting
    has_begun: bool = False
    failed_starts: int = 0
    deadline: float | None = None  # set while a reply is due


class EnginePool:
    def __init__(
        self, job: Mapping[str, Any], shared_file: int, slots: int, cores: Sequence[int], timeout_s: float
    ) -> None:
        self._job, self._shared_file, self._slots, self._timeout_s = job, shared_file, slots, timeout_s
        self._cores = cores
        self._spawner = Spawner()
        self._selector = selectors.DefaultSelector()
        self._matches: dict[int, _Match] = {}  # by slot
        self._idle: list[tuple[MatchSetup, ChildProcess]] = []  # with each one's last match; oldest first
        self._just_stepped: set[int] = set()
        self._scheduler = CoreScheduler()

    def begin(self, setup: MatchSetup) -> None:
        self._matches[setup.slot] = _Match(setup)
        self._assign_engines()

    def step(self, slot: int) -> None:
        child = self._matches[slot].child
        assert child is not None
        self._scheduler.join(child.core, slot)
        self._just_stepped.add(slot)

    def replies(self, timeout_s: float) -> dict[int, bytes]:
        """Returns replies by slot. It waits for all the latest steps if time allows, since inference is batched."""
        replies: dict[int, bytes] = {}
        until = time.monotonic() + timeout_s
        stepping, self._just_stepped = self._just_stepped, set()  # a late match delays only this call
        while True:
            # Take the time before reading, so that a delay in this process is not blamed on the engines.
            now = time.monotonic()
            for slot in self._scheduler.next_slots(now):
                self._send(self._matches[slot], STEP)
            for key, _ in self._selector.select(min(until - now, MAX_TURN_S)):
                self._receive(key.data, replies)
            for match in [match for match in self._matches.values() if match.deadline and match.deadline < now]:
                self._fail(match, replies, hung=True)
            self._assign_engines()
            if now >= until or (replies and stepping <= replies.keys()):
                return replies

    def abort(self, matches: np.ndarray) -> None:
        for slot in matches.tolist():
            self._release(slot)

    def close(self) -> None:
        self._selector.close()
        self._spawner.close()

    def _release(self, slot: int) -> None:
        """Ends a match. Its engines are kept for reuse, unless they are busy or were its own."""
        match = self._matches.pop(slot, None)
        self._just_stepped.discard(slot)
        if match is None or match.child is None:
            return
        self._selector.unregister(match.child)
        self._scheduler.leave(match.child.core, slot)
        if match.deadline or match.setup.needs_own_engines:
            self._spawner.end(match.child)
        else:
            self._idle.append((match.setup, match.child))

    def _assign_engines(self) -> None:
        for match in [match for match in self._matches.values() if match.child is None]:
            setup = match.setup
            fitting = [i for i, (last, _) in enumerate(self._idle) if last.engines == setup.engines]
            if fitting and not setup.needs_own_engines:
                match.child = self._idle.pop(fitting[-1])[1]
            elif sum(other.is_new for other in self._matches.values()) < _MAX_STARTING:
                has_window = setup.engines[1]
                while len(self._idle) > (0 if has_window else self._slots):
                    self._spawner.end(self._idle.pop(0)[1])
                cores = () if has_window else self._cores
                match.child = self._spawner.start(self._job, (self._shared_file,), cores=cores)
                match.is_new = True
            else:
                continue
            self._selector.register(match.child, selectors.EVENT_READ, match)
            self._send(match, json.dumps(asdict(setup)).encode() + b"\n")

    def _send(self, match: _Match, line: bytes) -> None:
        assert match.child is not None
        match.deadline = time.monotonic() + self._timeout_of(match)
        match.child.send(line)

    def _timeout_of(self, match: _Match) -> float:
        return self._timeout_s * (STARTUP_TIMEOUT_FACTOR if match.is_new else 1)

    def _receive(self, match: _Match, replies: dict[int, bytes]) -> None:
        assert match.child is not None
        reply = match.child.receive()
        if reply == FAILED:
            self._fail(match, replies, hung=False)
            return
        self._scheduler.leave(match.child.core, match.setup.slot)
        match.is_new, match.has_begun, match.deadline = False, True, None
        replies[match.setup.slot] = reply

    def _fail(self, match: _Match, replies: dict[int, bytes], *, hung: bool) -> None:
        assert match.child is not None
        self._selector.unregister(match.child)
        self._scheduler.leave(match.child.core, match.setup.slot)
        printed, ending = match.child.log_tail(), self._spawner.end(match.child)
        reason = f"they were silent for {self._timeout_of(match):g} s" if hung else ending
        match.failed_starts += match.is_new
        match.child, match.deadline, match.is_new = None, None, False
        if match.has_begun:
            del self._matches[match.setup.slot]
            if match.setup.engines[1] and not hung:
                raise GameError(f"the person's match ended early; was its window closed? ({reason})")
            log.warning("a Doom match was aborted, and its engines will be replaced: %s", reason)
            replies[match.setup.slot] = FAILED
        elif match.failed_starts < _START_TRIES:
            log.warning("replacing Doom engines that could not begin a match: %s", reason)
        else:
            del self._matches[match.setup.slot]
            raise GameError(
                f"Doom's engines failed to start {_START_TRIES} times: {reason}. They last printed: {printed}"
            )
