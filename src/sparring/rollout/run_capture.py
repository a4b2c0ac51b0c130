"""Captures one of an actor's matches now and then, within a small share of its time."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np

from sparring.core.game import Arrays, Setups, Step
from sparring.core.scene import PreparesToDraw
from sparring.replays.file import ReplaySink, ReplayWriter
from sparring.replays.records import MAX_FRAMES, Record
from sparring.rollout.capture import MatchCapture, MatchStart
from sparring.rollout.runner import MatchRunner

log = logging.getLogger(__name__)

SHARE = 0.004  # of the time of a machine's actors
FIRST_CREDIT_S = 0.25
MIN_GAP_S = 10
MIN_FRAMES = 100  # a match is not cut shorter than this for lack of time
FIRST_FRAMES = 300  # of a run's first replay, which shows no skill
MOST_FRAMES = 5000
MIN_REPLAYS = 10  # that must fit in the replay store
MOST_WAIT_S = 120  # for the result of a match whose replay is cut short
_MOST_CANDIDATES = 64  # of one start
_MOST_FAILURES = 3


class RunCapture:
    """Time for capturing accrues as credit. A match is captured when there is enough for one like the last, and cut
    short when it runs out. Between matches the runner has no observer. The run's last match needs no credit.
    """

    def __init__(
        self,
        runner: MatchRunner,
        store: ReplaySink,
        *,
        game: str,
        actors: int,
        delay_s: float = 0,
        clock: Callable[[], float] = time.monotonic,
        work_clock: Callable[[], float] = time.thread_time,
    ) -> None:
        self._runner, self._store, self._game = runner, store, game
        self._share = SHARE * actors
        self._clock, self._work_clock = clock, work_clock
        self._zero_at = clock() - FIRST_CREDIT_S / self._share  # when the credit was, or will be, zero
        self._due_at = clock() + delay_s
        self.steps = 0  # of the run
        self._last_version: str | None = None  # once training is over
        self._cut_at: float | None = None  # from then on, only the match's result is awaited
        self._cost_s = 0.0  # of the match that is being captured
        self._failures = 0
        self._candidates: dict[int, MatchStart] = {}  # by slot
        self._capture: MatchCapture | None = None
        self._writer: ReplayWriter | None = None

    @property
    def is_due(self) -> bool:
        """Also while a match is being captured."""
        return self._clock() >= self._due_at and (self._cut_at is None or self._last_version is not None)

    def arm(self) -> None:
        """Capture the next match that starts, if one is due."""
        if self.is_due:
            self._runner.observer = self

    def arm_for_last(self, version: str) -> None:
        """Capture one more match: a whole one of that player's."""
        self.close()
        self._last_version = version
        if self._failures < _MOST_FAILURES:
            self._due_at = self._clock()
            self.arm()

    def close(self) -> None:
        """Keeps what there is of the match that is being captured."""
        if self._runner.observer is self:
            with self._accounted():
                self._finish(whole=False)

    def starting(self, slots: np.ndarray, setups: Setups, player_numbers: np.ndarray) -> None:
        if self._capture is not None and self._capture.slot in slots:  # its match was aborted between two polls
            self.close()
        elif self._capture is None:
            with self._accounted():
                starts = (MatchStart.of(self._runner, slots, setups, player_numbers, row) for row in range(len(slots)))
                wanted = (start for start in starts if self._last_version in (None, *start.players))
                self._candidates |= {start.slot: start for start in islice(wanted, _MOST_CANDIDATES)}
                # Otherwise the choice waits for a poll, since a slot that is offered to a caller may stay empty.
                if self._candidates and isinstance(self._runner.game, PreparesToDraw):
                    self._begin(next(iter(self._candidates.values())))

    def polled(self, step: Step) -> None:
        if self._capture and self._cut_at is not None and not step.status[step.matches == self._capture.slot].any():
            if self._clock() > self._cut_at + MOST_WAIT_S:
                self.close()
            return
        with self._accounted():
            if self._capture is None and (ready := self._candidates.keys() & step.matches.tolist()):
                self._begin(self._candidates[min(ready)])
            if self._capture is not None:
                self._capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        if self._capture is not None and self._cut_at is None:
            with self._accounted():
                self._capture.chosen(step, actions)

    def _begin(self, start: MatchStart) -> None:
        self._capture = MatchCapture(self._runner, start, self._receive, game=self._game, steps=self.steps)

    def _receive(self, frame: Record) -> None:
        assert self._capture is not None
        is_last, store = self._last_version is not None, self._store
        if self._writer is None:
            most_frames = MAX_FRAMES if is_last else FIRST_FRAMES if store.is_empty else MOST_FRAMES
            most_bytes = store.most_bytes // (2 if is_last else MIN_REPLAYS)
            self._writer = ReplayWriter(self._capture.header, most_frames=most_frames, most_bytes=most_bytes)
        was_full = self._writer.is_full
        self._writer.add(frame)
        if "outcome" in frame:
            if frame["outcome"]["status"] == "aborted":
                self._writer = None
            self._finish(whole=not was_full)
        elif self._writer.is_full or (not is_last and self._writer.frames >= MIN_FRAMES and self._is_in_debt):
            self._writer.cut()
            self._cut_at = self._clock()

    @property
    def _is_in_debt(self) -> bool:
        return self._zero_at > self._clock()

    def _finish(self, *, whole: bool) -> None:
        writer, capture, self._cut_at = self._writer, self._capture, None
        self._runner.observer, self._capture, self._writer, self._candidates = None, None, None, {}
        wanted_s, self._cost_s = self._cost_s * (1.25 if whole else 2), 0.0
        # Credit that was left unused is not saved up without end.
        self._zero_at = max(self._zero_at, self._clock() - max(2 * wanted_s, FIRST_CREDIT_S) / self._share)
        self._due_at = max(self._clock() + MIN_GAP_S, self._zero_at + wanted_s / self._share)
        if self._last_version is not None:
            self._due_at = float("inf")
        if capture is not None:
            capture.close()
        if writer is not None:
            self._store.put(writer)
            self._failures = 0

    @contextmanager
    def _accounted(self) -> Iterator[None]:
        began = self._work_clock()
        try:
            yield
        except Exception as error:  # the game's drawing, or a full disk: neither is a reason to stop training
            self._writer = None
            with suppress(Exception):
                self._finish(whole=True)
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                self._due_at = float("inf")
            plan = "no more will be captured" if self._failures >= _MOST_FAILURES else "another will be tried"
            log.warning("a match could not be captured, and %s: %s: %s", plan, type(error).__name__, error)
        cost_s = self._work_clock() - began
        self._cost_s += cost_s
        self._zero_at += cost_s / self._share
