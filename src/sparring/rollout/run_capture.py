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
from sparring.replays.records import Record
from sparring.rollout.capture import MatchCapture, MatchStart
from sparring.rollout.runner import MatchRunner

log = logging.getLogger(__name__)

SHARE = 0.004  # of the time of a machine's actors
FIRST_CREDIT_S = 0.25
MIN_GAP_S = 10
MIN_FRAMES = 100  # a match is not cut shorter than this for lack of time
FIRST_FRAMES = 300  # of a run's first replay, so that it is there soon
MOST_FRAMES = 5000
MIN_REPLAYS = 10  # that must fit in the replay store
_MOST_CANDIDATES = 64  # of one start
_MOST_FAILURES = 3


class RunCapture:
    """Time for capturing accrues as credit. A match is captured when there is enough for one like the last, and cut
    short when it runs out. Between matches the runner has no observer.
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
        self._steps = 0
        self._cost_s = 0.0  # of the match that is being captured
        self._failures = 0
        self._candidates: dict[int, MatchStart] = {}  # by slot
        self._capture: MatchCapture | None = None
        self._writer: ReplayWriter | None = None

    @property
    def is_due(self) -> bool:
        """Also while a match is being captured."""
        return self._clock() >= self._due_at

    def arm(self, steps: int) -> None:
        """Capture the next match that starts, if one is due. The run has made `steps`."""
        self._steps = steps
        if self.is_due:
            self._runner.observer = self

    def close(self) -> None:
        """Keeps what there is of the match that is being captured."""
        if self._runner.observer is self:
            with self._accounted():
                self._cut(whole=False)

    def starting(self, slots: np.ndarray, setups: Setups, player_numbers: np.ndarray) -> None:
        if self._capture is None:
            with self._accounted():
                starts = (MatchStart.of(self._runner, slots, setups, player_numbers, row) for row in range(len(slots)))
                if isinstance(self._runner.game, PreparesToDraw):
                    self._begin(next(starts))
                else:  # a slot that is offered to a caller may stay empty, so the choice waits for a poll
                    self._candidates |= {start.slot: start for start in islice(starts, _MOST_CANDIDATES)}

    def polled(self, step: Step) -> None:
        with self._accounted():
            if self._capture is None and (ready := self._candidates.keys() & step.matches.tolist()):
                self._begin(self._candidates[min(ready)])
            if self._capture is not None:
                self._capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        if self._capture is not None:
            with self._accounted():
                self._capture.chosen(step, actions)

    def _begin(self, start: MatchStart) -> None:
        self._capture = MatchCapture(self._runner, start, self._receive, game=self._game, steps=self._steps)

    def _receive(self, frame: Record) -> None:
        assert self._capture is not None
        if self._writer is None:
            most_frames = FIRST_FRAMES if self._store.is_empty else MOST_FRAMES
            most_bytes = self._store.most_bytes // MIN_REPLAYS
            self._writer = ReplayWriter(self._capture.header, most_frames=most_frames, most_bytes=most_bytes)
        self._writer.add(frame)
        if "outcome" in frame or self._writer.is_full:
            if frame.get("outcome", {}).get("status") == "aborted":
                self._writer = None
            self._cut(whole=True)
        elif self._writer.frames >= MIN_FRAMES and self._zero_at > self._clock():
            self._cut(whole=False)

    def _cut(self, *, whole: bool) -> None:
        writer, capture = self._writer, self._capture
        self._runner.observer, self._capture, self._writer, self._candidates = None, None, None, {}
        wanted_s, self._cost_s = self._cost_s * (1.25 if whole else 2), 0.0
        # Credit that was left unused is not saved up without end.
        self._zero_at = max(self._zero_at, self._clock() - max(2 * wanted_s, FIRST_CREDIT_S) / self._share)
        self._due_at = max(self._clock() + MIN_GAP_S, self._zero_at + wanted_s / self._share)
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
                self._cut(whole=True)
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                self._due_at = float("inf")
            plan = "no more will be captured" if self._failures >= _MOST_FAILURES else "another will be tried"
            log.warning("a match could not be captured, and %s: %s: %s", plan, type(error).__name__, error)
        cost_s = self._work_clock() - began
        self._cost_s += cost_s
        self._zero_at += cost_s / self._share
