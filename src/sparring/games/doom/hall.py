"""Finds engines for each match, watches them, and replaces those that crash or hang."""

import json
import logging
import selectors
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.games.doom.children import Child, Nursery
from sparring.games.doom.exchange import STEP, Lineup
from sparring.games.doom.turns import LONGEST_TURN_S, Turns

log = logging.getLogger(__name__)

FAILED = b""
START_UP_TIMEOUTS = 6
_TRIES = 3  # to begin one match on new engines
_STARTING_AT_ONCE = 4  # engines spin while they wait for their peers, so a crowd starts slower than a queue


@dataclass
class _Match:
    lineup: Lineup
    child: Child | None = None
    is_new: bool = False  # its engines are starting
    has_begun: bool = False
    failed_starts: int = 0
    deadline: float | None = None  # while an answer is due


class Hall:
    def __init__(
        self, job: Mapping[str, Any], shared_file: int, slots: int, cores: Sequence[int], timeout_s: float
    ) -> None:
        self._job, self._shared_file, self._slots, self._timeout_s = job, shared_file, slots, timeout_s
        self._cores = cores
        self._nursery = Nursery()
        self._selector = selectors.DefaultSelector()
        self._matches: dict[int, _Match] = {}  # by slot
        self._idle: list[tuple[Lineup, Child]] = []  # with the last match that each played; longest idle first
        self._just_stepped: set[int] = set()
        self._turns = Turns()

    def begin(self, lineup: Lineup) -> None:
        self._matches[lineup.slot] = _Match(lineup)
        self._seat_waiting()

    def step(self, slot: int) -> None:
        child = self._matches[slot].child
        assert child is not None
        self._turns.join(child.core, slot)
        self._just_stepped.add(slot)

    def answers(self, timeout_s: float) -> dict[int, bytes]:
        """By slot. While time is left it waits for all the latest steps, because a policy is cheaper in batches."""
        answers: dict[int, bytes] = {}
        until = time.monotonic() + timeout_s
        stepping, self._just_stepped = self._just_stepped, set()  # one that is late holds up only this call
        while True:
            # Judged as of before reading, so that an owner who was held up does not blame the engines.
            now = time.monotonic()
            for slot in self._turns.next_slots(now):
                self._order(self._matches[slot], STEP)
            for key, _ in self._selector.select(min(until - now, LONGEST_TURN_S)):
                self._hear(key.data, answers)
            for match in [match for match in self._matches.values() if match.deadline and match.deadline < now]:
                self._fail(match, answers, hung=True)
            self._seat_waiting()
            if now >= until or (answers and stepping <= answers.keys()):
                return answers

    def abort(self, matches: np.ndarray) -> None:
        for slot in matches.tolist():
            self._release(slot)

    def close(self) -> None:
        self._selector.close()
        self._nursery.close()

    def _release(self, slot: int) -> None:
        """The match is over. Its engines are kept for another, unless they are busy or their one demo is written."""
        match = self._matches.pop(slot, None)
        self._just_stepped.discard(slot)
        if match is None or match.child is None:
            return
        self._selector.unregister(match.child)
        self._turns.leave(match.child.core, slot)
        if match.deadline or match.lineup.record:
            self._nursery.end(match.child)
        else:
            self._idle.append((match.lineup, match.child))

    def _seat_waiting(self) -> None:
        for match in [match for match in self._matches.values() if match.child is None]:
            lineup = match.lineup
            fitting = [i for i, (last, _) in enumerate(self._idle) if last.engines == lineup.engines]
            if fitting and not lineup.record:
                match.child = self._idle.pop(fitting[-1])[1]
            elif sum(other.is_new for other in self._matches.values()) < _STARTING_AT_ONCE:
                has_window = lineup.engines[1]
                while len(self._idle) > (0 if has_window else self._slots):
                    self._nursery.end(self._idle.pop(0)[1])
                cores = () if has_window else self._cores
                match.child = self._nursery.start(self._job, (self._shared_file,), cores=cores)
                match.is_new = True
            else:
                continue
            self._selector.register(match.child, selectors.EVENT_READ, match)
            self._order(match, json.dumps(asdict(lineup)).encode() + b"\n")

    def _order(self, match: _Match, line: bytes) -> None:
        assert match.child is not None
        match.deadline = time.monotonic() + self._patience_s(match)
        match.child.tell(line)

    def _patience_s(self, match: _Match) -> float:
        return self._timeout_s * (START_UP_TIMEOUTS if match.is_new else 1)

    def _hear(self, match: _Match, answers: dict[int, bytes]) -> None:
        assert match.child is not None
        answer = match.child.hear()
        if answer == FAILED:
            self._fail(match, answers, hung=False)
            return
        self._turns.leave(match.child.core, match.lineup.slot)
        match.is_new, match.has_begun, match.deadline = False, True, None
        answers[match.lineup.slot] = answer

    def _fail(self, match: _Match, answers: dict[int, bytes], *, hung: bool) -> None:
        assert match.child is not None
        self._selector.unregister(match.child)
        self._turns.leave(match.child.core, match.lineup.slot)
        printed, ending = match.child.last_words(), self._nursery.end(match.child)
        reason = f"they were silent for {self._patience_s(match):g} s" if hung else ending
        match.failed_starts += match.is_new
        match.child, match.deadline, match.is_new = None, None, False
        if match.has_begun:
            del self._matches[match.lineup.slot]
            if match.lineup.engines[1] and not hung:
                raise GameError(f"the person's match ended early; was its window closed? ({reason})")
            log.warning("a Doom match was aborted, and its engines will be replaced: %s", reason)
            answers[match.lineup.slot] = FAILED
        elif match.failed_starts < _TRIES:
            log.warning("replacing Doom engines that could not begin a match: %s", reason)
        else:
            del self._matches[match.lineup.slot]
            raise GameError(f"Doom's engines failed to start {_TRIES} times: {reason}. They last printed: {printed}")
