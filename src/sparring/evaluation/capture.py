"""Captures matches outside a run: one live match frame by frame, or a series of matches as replay files."""

import itertools
import threading
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sparring.core.files import discard, output_file, write_error
from sparring.core.game import Arrays, Setups, Step
from sparring.replays.encoding import as_game_error
from sparring.replays.file import SUFFIX, ReplayWriter
from sparring.replays.records import Record, check_frame, line_of
from sparring.rollout.capture import MatchCapture, MatchStart
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.matches import Lineups
from sparring.rollout.runner import MatchRunner

MAX_STORED = 100  # matches of a series


class LiveMatch:
    """Starts a match in an idle slot. Iterating plays it, as fast as frames are asked for. `close` it afterwards."""

    def __init__(
        self,
        runner: MatchRunner,
        seated_players: Sequence[SeatedPlayer],
        mode: int,
        *,
        game: str,
        viewer_seat: int | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """`seated_players` has one for each seat, of at most two different ones. Scenes are `viewer_seat`'s view."""
        players = list({id(seated): seated for seated in seated_players}.values())
        if len(players) > 2 or len(seated_players) != list(runner.spec.modes.values())[mode].seats:
            raise ValueError("a live match needs a player for each seat, of at most two different players")
        self._runner, self._stop = runner, stop or threading.Event()
        self._frames: deque[Record] = deque()
        self._new_capture = partial(MatchCapture, runner, deliver=self._receive, game=game, viewer_seat=viewer_seat)
        self._admitted = [runner.policy_map.add(player) for player in players]
        self._slots = np.flatnonzero(~runner.running)[:1]
        first_seats = np.zeros((1, runner.spec.seats), bool)
        first_seats[0, : len(seated_players)] = [seated is players[0] for seated in seated_players]
        modes, first, second, side = np.array([[mode], self._admitted[:1], self._admitted[-1:], [0]])
        runner.observer = self
        runner.start(self._slots, Lineups(modes, first, second, side, np.ones(1, bool), first_seats))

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
        if self._runner.observer is self:
            self._runner.observer = None
            self._runner.abort(self._slots[self._runner.running[self._slots]])
            self._capture.close()
            for seated in self._admitted:
                self._runner.policy_map.remove(seated)

    def starting(self, slots: np.ndarray, setups: Setups, seated_players: np.ndarray) -> None:
        self._capture: MatchCapture = self._new_capture(MatchStart.of(self._runner, slots, setups, seated_players, 0))

    def polled(self, step: Step) -> None:
        with as_game_error():
            self._capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        with as_game_error():
            self._capture.chosen(step, actions)

    def _receive(self, frame: Record) -> None:
        check_frame(line_of(frame), self._capture.header)
        self._frames.append(frame)

    def _is_running(self) -> bool:
        return (
            self._runner.observer is self and bool(self._runner.running[self._slots].any()) and not self._stop.is_set()
        )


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
        self._captures: dict[int, MatchCapture] = {}
        self._writers: dict[int, ReplayWriter] = {}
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

    def starting(self, slots: np.ndarray, setups: Setups, seated_players: np.ndarray) -> None:
        for row in range(min(len(slots), self._remaining)):
            start = MatchStart.of(self._runner, slots, setups, seated_players, row)
            self._captures[start.slot] = MatchCapture(
                self._runner, start, partial(self._receive, start.slot), game=self._game
            )
            self._remaining -= 1

    def polled(self, step: Step) -> None:
        with as_game_error():
            for capture in list(self._captures.values()):
                capture.polled(step)

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None:
        with as_game_error():
            for capture in list(self._captures.values()):
                capture.chosen(step, actions)

    def _receive(self, slot: int, frame: Record) -> None:
        if slot not in self._writers:
            self._writers[slot] = ReplayWriter(self._captures[slot].header)
        self._writers[slot].add(frame)
        if "outcome" in frame:
            self._captures.pop(slot).close()
            writer = self._writers.pop(slot)
            if frame["outcome"]["status"] == "aborted":
                self._remaining += 1  # it is played again
            else:
                with output_file(path := next(self._paths)) as file:
                    writer.save(file)
                self._stored.append(path)
