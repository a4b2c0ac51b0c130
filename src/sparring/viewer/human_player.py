"""A person plays in an exhibition: by keys where the game maps some, and else by clicks on legal moves."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.core.outputs import output_file
from sparring.core.scene import Draws, KeepsSecrets, NamesActions, TakesKeys
from sparring.core.spec import Continuous, View
from sparring.games.fingerprints.check import CodeCheck
from sparring.replays.records import LONGEST_NAME
from sparring.rollout.controllers import Entrant
from sparring.rollout.recorder import recorders_for, recording_of
from sparring.viewer.live_matches import HUMAN
from sparring.viewer.person import Desk, Person
from sparring.viewer.presenter import Presenter


class Challenger:
    """Takes the `place` of one of the exhibition's two players. It refuses a game that cannot be played by hand."""

    def __init__(self, presenter: Presenter, place: int, record: Path | None, *, force: bool = False) -> None:
        self._presenter, self._record, self._force = presenter, record, force
        exhibition = self._exhibition = presenter.exhibition
        runner = self._runner = exhibition.runner
        self.desk = Desk(exhibition.stop)
        self.legend = dict(runner.game.key_legend()) if isinstance(runner.game, TakesKeys) else {}
        self.recorded_steps = 0
        self._fingerprint = CodeCheck().take(exhibition.table) if record else None
        if reason := self._obstacle(exhibition.entrants[place]):
            raise SparringError(f"{exhibition.table['name']} cannot be played by hand: {reason} (see docs/watch.md)")
        views = runner.spec.views.items()
        person = Entrant(HUMAN, {key: Person(view, partial(self._choose, view)) for key, view in views})
        if record:
            person, self._recorders = recorders_for(person, runner.spec, exhibition.mode, runner.lane_count)
        exhibition.entrants[place] = person

    def play(self, matches: int | None) -> None:
        """The recording is written after each match, and with the unfinished one however it all ends."""
        try:
            self._presenter.run(matches, self._wait_for_player, self._save)
        finally:
            for recorder in self._recorders.values() if self._record else ():
                recorder.lanes.abort(np.arange(self._runner.lane_count))
            self._save()

    def _wait_for_player(self) -> None:
        if self.legend:
            self.desk.wait_for_player()

    def _save(self) -> None:
        if self._record:
            recording = recording_of(self._exhibition.table, self._runner.spec, self._recorders)
            if recording.steps > self.recorded_steps:
                with output_file(self._record, force=self._force or self.recorded_steps > 0) as file:
                    replace(recording, fingerprint=self._fingerprint).write(file)
                self.recorded_steps = recording.steps

    def _choose(self, view: View, lane: int, masks: Arrays) -> Mapping[str, Any]:
        """What it gives after `stop` is nobody's choice. It stays the lane's open step, which `play` drops."""
        slot, seat = divmod(lane, self._runner.spec.seats)
        self._presenter.preview()
        if self.legend:
            return cast(TakesKeys, self._runner.game).action_for_keys(slot, seat, self.desk.read_keys())
        chosen: dict[str, int] = {}
        for name, head in view.actions.items():
            if head.when and chosen.get(head.when[0]) not in head.when[1]:
                continue
            legal = np.flatnonzero(masks[name]).tolist() if name in masks else list(range(head.size))
            if not legal:  # the runner says what is wrong with the game
                break
            moves = list(zip(legal, self._names(slot, seat, name, legal), strict=True))
            question = {"head": name if len(view.actions) > 1 else None, "moves": moves}
            choice = self.desk.read_click(legal, partial(self._ask, question))
            self._presenter.screen.announce("question", None)
            if choice is None:
                break
            chosen[name] = choice
        return chosen

    def _ask(self, question: dict[str, Any], turn: int) -> None:
        self._presenter.screen.announce("question", question | {"turn": turn})

    def _names(self, slot: int, seat: int, head: str, legal: Sequence[int]) -> list[str]:
        game = self._runner.game
        names = game.name_choices(slot, seat, head, legal) if isinstance(game, NamesActions) else legal
        return [str(name)[:LONGEST_NAME] for name in names]

    def _obstacle(self, stand_in: Entrant) -> str | None:
        """Only a scene tells whether a game has a clock, so `stand_in` begins a match."""
        game, spec, exhibition = self._runner.game, self._runner.spec, self._exhibition
        unseen = "it draws no scene"
        if spec.hidden_information:
            unseen = "it has hidden information, and draws no scene for one seat alone"
        if not isinstance(game, KeepsSecrets if spec.hidden_information else Draws):
            return unseen
        with closing(exhibition.start([stand_in] * len(exhibition.teams), 0)) as trial:
            frame = next(trial, None)
        if frame is None or "outcome" in frame:  # there is nothing to judge by
            return None
        if not frame.keys() & {"shapes", "pictures", "text", "caption"} and not trial.header["backdrop"]:
            return unseen
        if self.legend:
            return None
        if "seconds" in frame:
            return "it runs in real time, and maps no keys"
        heads = [head for view in spec.views.values() for head in view.actions.values()]
        return "it has a continuous action, and maps no keys" if any(isinstance(h, Continuous) for h in heads) else None
