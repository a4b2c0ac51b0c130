"""A person plays in live matches: by keys if the game maps some, and otherwise by clicks on legal moves."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import output_file
from sparring.core.game import Arrays
from sparring.core.scene import Draws, KeepsSecrets, NamesActions, TakesKeys
from sparring.core.spec import Continuous, View, dtype_of
from sparring.games.fingerprints.check import CodeCheck
from sparring.replays.records import LONGEST_NAME
from sparring.rollout.buffer import RolloutBuffer
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.recorder import recorders_for, recording_of
from sparring.viewer.live_matches import HUMAN
from sparring.viewer.playback import Playback

SILENCE_S = 1.5  # the person is away after this long; while they play, the page posts several times a second
_STOP_POLL_S = 0.1


class InputQueue:
    """Passes keys and clicks from the server's thread to the game's. Each wait also ends when `stop` is set."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._changed = threading.Condition()
        self._held: set[str] = set()
        self._tapped: set[str] = set()  # pressed since the last reading, so that no tap falls between two
        self._present_until = 0.0
        self._turn = 0
        self._legal: Collection[int] = ()
        self._choice: int | None = None

    def set_keys(self, keys: Iterable[str], playing: bool) -> None:
        """`keys` are the ones that are down now. `playing` is false if the person has paused or left."""
        with self._changed:
            held = set(keys) if playing else set()
            self._tapped = (self._tapped if self._is_present() else set()) | (held - self._held)
            self._held = held
            self._present_until = time.monotonic() + SILENCE_S if playing else 0
            self._changed.notify_all()

    def click(self, turn: int, choice: int) -> None:
        with self._changed:
            if turn != self._turn or not self._legal:
                raise SparringError("that turn is over")
            if choice not in self._legal:
                raise SparringError(f"{choice} is not a legal move")
            self._choice, self._legal = choice, ()
            self._changed.notify_all()

    def wait_for_player(self) -> None:
        with self._changed:
            self._wait_until(self._is_present)

    def read_keys(self) -> set[str]:
        """Waits until somebody is playing, and returns the keys that are down or were tapped."""
        with self._changed:
            self._wait_until(self._is_present)
            keys, self._tapped = self._held | self._tapped, set()
            return keys

    def read_click(self, legal: Collection[int], ask: Callable[[int], None]) -> int | None:
        """Returns one of `legal`, or None after `stop`. `ask` gets the turn number that the click must carry."""
        with self._changed:
            self._turn, self._legal, self._choice = self._turn + 1, legal, None
            ask(self._turn)
            self._wait_until(lambda: self._choice is not None)
            self._legal = ()
            return self._choice

    def _is_present(self) -> bool:
        return time.monotonic() < self._present_until

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._stop.is_set()):
            self._changed.wait(_STOP_POLL_S)


class HumanController:
    """A controller for one seat at a time. `choose(lane, masks)` gives a value for each head that is in use."""

    buffer: RolloutBuffer | None = None

    def __init__(self, view: View, choose: Callable[[int, Arrays], Mapping[str, Any]]) -> None:
        self._view, self._choose = view, choose

    def begin(self, lanes: np.ndarray) -> None:
        pass

    def decide(self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays) -> Arrays:
        legal = {name: mask[0] for name, mask in masks.items()}
        chosen = {name: mask.argmax() for name, mask in legal.items()} | dict(self._choose(lanes.item(), legal))
        heads = self._view.actions.items()
        return {name: np.full((1, *head.shape), chosen.get(name, 0), dtype_of(head)) for name, head in heads}


class HumanPlayer:
    """Replaces player `index` of the live matches by a person. It refuses a game that cannot be played by hand."""

    def __init__(self, playback: Playback, index: int, record: Path | None, *, force: bool = False) -> None:
        self._playback, self._record, self._force = playback, record, force
        matches = self._matches = playback.matches
        runner = self._runner = matches.runner
        self.inputs = InputQueue(matches.stop)
        self.legend = dict(runner.game.key_legend()) if isinstance(runner.game, TakesKeys) else {}
        self.recorded_steps = 0
        self._fingerprint = CodeCheck().take(matches.table) if record else None
        if reason := self._why_unplayable(matches.seated_players[index]):
            raise SparringError(f"{matches.table['name']} cannot be played by hand: {reason} (see docs/watch.md)")
        views = runner.spec.views.items()
        person = SeatedPlayer(HUMAN, {key: HumanController(view, partial(self._choose, view)) for key, view in views})
        if record:
            person, self._recorders = recorders_for(person, runner.spec, matches.mode, runner.lane_count)
        matches.seated_players[index] = person

    def play(self, count: int | None) -> None:
        """Saves the recording after each match, and once more at the end, with any unfinished match."""
        try:
            self._playback.run(count, self._wait_for_player, self._save, self._wait_for_another)
        finally:
            for recorder in self._recorders.values() if self._record else ():
                recorder.buffer.abort(np.arange(self._runner.lane_count))
            self._save()

    def _wait_for_player(self) -> None:
        if self.legend:
            self.inputs.wait_for_player()

    def _wait_for_another(self) -> None:
        if not self._matches.stop.is_set():
            self._read_click([0], {"again": True})

    def _read_click(self, legal: Sequence[int], question: dict[str, Any]) -> int | None:
        publish = partial(self._playback.broadcast.publish, "question")
        choice = self.inputs.read_click(legal, lambda turn: publish(question | {"turn": turn}))
        publish(None)
        return choice

    def _save(self) -> None:
        if self._record:
            recording = recording_of(self._matches.table, self._runner.spec, self._recorders)
            if recording.steps > self.recorded_steps:
                with output_file(self._record, force=self._force or self.recorded_steps > 0) as file:
                    replace(recording, fingerprint=self._fingerprint).write(file)
                self.recorded_steps = recording.steps

    def _choose(self, view: View, lane: int, masks: Arrays) -> Mapping[str, Any]:
        """After `stop` it returns an action that nobody chose. That step never finishes, so it is not recorded."""
        slot, seat = divmod(lane, self._runner.spec.seats)
        self._playback.preview()
        if self.legend:
            return cast(TakesKeys, self._runner.game).action_for_keys(slot, seat, self.inputs.read_keys())
        chosen: dict[str, int] = {}
        for name, head in view.actions.items():
            if head.when and chosen.get(head.when[0]) not in head.when[1]:
                continue
            legal = np.flatnonzero(masks[name]).tolist() if name in masks else list(range(head.size))
            if not legal:  # this is the game's error, which the runner reports
                break
            moves = list(zip(legal, self._move_names(slot, seat, name, legal), strict=True))
            question = {"head": name if len(view.actions) > 1 else None, "size": head.size, "moves": moves}
            if (choice := self._read_click(legal, question)) is None:
                break
            chosen[name] = choice
        return chosen

    def _move_names(self, slot: int, seat: int, head: str, legal: Sequence[int]) -> list[str]:
        game = self._runner.game
        names = game.name_choices(slot, seat, head, legal) if isinstance(game, NamesActions) else legal
        return [str(name)[:LONGEST_NAME] for name in names]

    def _why_unplayable(self, stand_in: SeatedPlayer) -> str | None:
        """Only a scene tells whether a game runs in real time, so `stand_in` starts a trial match."""
        game, spec, matches = self._runner.game, self._runner.spec, self._matches
        no_scene = "it draws no scene"
        if spec.hidden_information:
            no_scene = "it has hidden information, and draws no scene for one seat alone"
        if not isinstance(game, KeepsSecrets if spec.hidden_information else Draws):
            return no_scene
        with closing(matches.start([stand_in] * len(matches.teams), 0)) as trial:
            frame = next(trial, None)
        if frame is None or "outcome" in frame:  # the trial ended before it showed anything
            return None
        if not frame.keys() & {"shapes", "pictures", "text", "caption"} and not trial.header["backdrop"]:
            return no_scene
        if self.legend:
            return None
        if "seconds" in frame:
            return "it runs in real time, and maps no keys"
        heads = [head for view in spec.views.values() for head in view.actions.values()]
        return "it has a continuous action, and maps no keys" if any(isinstance(h, Continuous) for h in heads) else None
