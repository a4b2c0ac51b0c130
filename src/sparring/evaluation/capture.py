"""Captures matches outside a run: one live match frame by frame, or a series of matches as replay files."""

import itertools
import threading
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sparring.core.files import discard, write_error
from sparring.core.game import Arrays, Setups, Step
from sparring.core.outputs import output_file
from sparring.replays.encoding import blaming_the_game
from sparring.replays.file import SUFFIX, Reel
from sparring.replays.records import Record, check_frame, line_of
from sparring.rollout.capture import Start, Take
from sparring.rollout.controllers import Entrant
from sparring.rollout.runner import MatchRunner, Seatings

MAX_STORED = 100  # matches of a series


class LiveMatch:
    """Starts a match in an idle slot. Iterating plays it, as fast as frames are asked for. `close` it afterwards."""

    def __init__(
        self,
        runner: MatchRunner,
        entrants: Sequence[Entrant],
        mode: int,
        *,
        game: str,
        eyes: int | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """`entrants` has one for each seat, of at most two different players. `eyes` is as for `Take`."""
        players = list({id(entrant): entrant for entrant in entrants}.values())
        if len(players) > 2 or len(entrants) != list(runner.spec.modes.values())[mode].seats:
            raise ValueError("a live match needs an entrant for each seat, of at most two different players")
        self._runner, self._stop = runner, stop or threading.Event()
        self._frames: deque[Record] = deque()
        self._new_capture = partial(Take, runner, deliver=self._receive, game=game, eyes=eyes)
        self._admitted = [runner.cast.admit(player) for player in players]
        self._slots = np.flatnonzero(~runner.running)[:1]
        first_seats = np.zeros((1, runner.spec.seats), bool)
        first_seats[0, : len(entrants)] = [entrant is players[0] for entrant in entrants]
        modes, first, second, side = np.array([[mode], self._admitted[:1], self._admitted[-1:], [0]])
        runner.camera = self
        runner.start(self._slots, Seatings(modes, first, second, side, np.ones(1, bool), first_seats))

    @property
    def header(self) -> Record:
        """The replay header. This plays up to the match's first step, and is empty if `stop` is set before that."""
        while not self._capture.header and self._is_running():
            self._runner.step()
        return self._capture.header

    def preview(self) -> Record:
        """The current frame, which has no actions yet. A controller reads it while it chooses one."""
        return self._capture.frame

    def __iter__(self) -> "LiveMatch":
        return self

    def __next__(self) -> Record:
        while not self._frames and self._is_running():
            self._runner.step()
        if not self._frames:
            raise StopIteration
        return self._frames.popleft()

    def close(self) -> None:
        """Aborts the match if it is still running, and frees its players."""
        if self._runner.camera is self:
            self._runner.camera = None
            self._runner.abort(self._slots[self._runner.running[self._slots]])
            self._capture.close()
            for entrant in self._admitted:
                self._runner.cast.dismiss(entrant)

    def starting(self, slots: np.ndarray, setups: Setups, entrants: np.ndarray) -> None:
        self._capture: Take = self._new_capture(Start.of(self._runner, slots, setups, entrants, 0))

    def polled(self, step: Step) -> None:
        with blaming_the_game():
            self._capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        with blaming_the_game():
            self._capture.chosen(step, actions)

    def _receive(self, frame: Record) -> None:
        check_frame(line_of(frame), self._capture.header)
        self._frames.append(frame)

    def _is_running(self) -> bool:
        return self._runner.camera is self and bool(self._runner.running[self._slots].any()) and not self._stop.is_set()


class SeriesCapture:
    """Stores the first `MAX_STORED` matches that start, in files that are numbered after any that are there."""

    def __init__(self, runner: MatchRunner, folder: Path, *, game: str) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise write_error(folder, error) from None
        self._runner, self._game = runner, game
        self._folder = folder
        self._stored: list[Path] = []
        self._captures: dict[int, Take] = {}
        self._writers: dict[int, Reel] = {}
        self.start_over()

    def start_over(self) -> None:
        """Deletes the replays so far, because the series starts again and those matches do not count."""
        for path in self._stored:
            discard(path)
        for capture in self._captures.values():
            capture.close()
        self._stored, self._captures, self._writers, self._remaining = [], {}, {}, MAX_STORED
        self._paths = (
            path for n in itertools.count(1) if not (path := self._folder / f"match-{n:04d}{SUFFIX}").exists()
        )

    def starting(self, slots: np.ndarray, setups: Setups, entrants: np.ndarray) -> None:
        for row in range(min(len(slots), self._remaining)):
            start = Start.of(self._runner, slots, setups, entrants, row)
            self._captures[start.slot] = Take(self._runner, start, partial(self._receive, start.slot), game=self._game)
            self._remaining -= 1

    def polled(self, step: Step) -> None:
        with blaming_the_game():
            for capture in list(self._captures.values()):
                capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        with blaming_the_game():
            for capture in list(self._captures.values()):
                capture.chosen(step, actions)

    def _receive(self, slot: int, frame: Record) -> None:
        if slot not in self._writers:
            self._writers[slot] = Reel(self._captures[slot].header)
        self._writers[slot].add(frame)
        if "outcome" in frame or self._writers[slot].is_full:
            self._captures.pop(slot).close()
            writer = self._writers.pop(slot)
            if frame.get("outcome", {}).get("status") == "aborted":
                self._remaining += 1  # it is played again
            else:
                with output_file(path := next(self._paths)) as file:
                    writer.save(file)
                self._stored.append(path)
