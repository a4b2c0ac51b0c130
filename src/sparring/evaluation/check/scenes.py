"""Films one match of a check, and holds what the game shows to the rules of a replay."""

from collections.abc import Mapping

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Game, Status, Step
from sparring.core.scene import Draws, KeepsSecrets, NamesActions, PreparesToDraw, Stage, TakesKeys
from sparring.core.spec import Categorical, Mode, View
from sparring.replays.encoding import check_scene

_EVERY_STEP_UNTIL, _THEN_EVERY = 20, 50
_MOST_NAMED = 100  # choices of a head


class ScreenTest:
    """Call `begin` just before the match in `slot` starts, and give `watch` every step."""

    def __init__(self, game: Game, mode: Mode, slot: int) -> None:
        self.shows: set[str] = set()  # of shapes, pictures and text
        self._game, self._mode, self._slot = game, mode, slot
        self._stage: Stage | None = None
        self._steps, self._seconds, self._is_on = 0, 0.0, False

    def begin(self) -> None:
        self._is_on = True
        if isinstance(self._game, PreparesToDraw):
            self._game.film(self._slot, True)

    def watch(self, step: Step) -> None:
        rows = np.flatnonzero(step.matches == self._slot).tolist() if self._is_on else ()
        for row in rows:
            status, self._steps = step.status[row], self._steps + 1
            is_due = status != Status.RUNNING or self._steps <= _EVERY_STEP_UNTIL or self._steps % _THEN_EVERY == 0
            if is_due and status != Status.ABORTED:
                self._look(step, row)
            if status != Status.RUNNING:
                self.stop()

    def stop(self) -> None:
        if self._is_on and isinstance(self._game, PreparesToDraw):
            self._game.film(self._slot, False)
        self._is_on = False

    def _look(self, step: Step, row: int) -> None:
        game, seats = self._game, np.flatnonzero(step.acting[row]).tolist()
        if isinstance(game, Draws):
            self._try_scene(game)
        for seat in seats[:1]:
            name = game.spec.view_of(self._mode, seat)
            view = game.spec.views[name]
            masks = {head: step.masks[name][head][row, seat] for head in view.masks}
            if isinstance(game, NamesActions):
                self._try_names(game, seat, view, masks)
            if isinstance(game, TakesKeys) and (legend := game.key_legend()):
                keys = [key for own in legend.values() for key in own]
                for held in (set(), set(keys[self._steps % len(keys) :][:1]), set(keys)):
                    _check_action(game.action_for_keys(self._slot, seat, held), view, masks)

    def _try_scene(self, game: Draws) -> None:
        stage = self._stage = self._stage or game.stage(self._slot)
        check_scene(stage, sketch := game.scene(self._slot), self._mode)
        self.shows |= {part for part in ("shapes", "pictures", "text") if len(getattr(sketch, part))}
        if sketch.seconds is not None:
            if sketch.seconds < self._seconds:
                raise GameError(f"a scene's seconds went back from {self._seconds:g} to {sketch.seconds:g}")
            self._seconds = sketch.seconds
        if isinstance(game, KeepsSecrets):
            check_scene(stage, game.scene_for(self._slot, self._steps % self._mode.seats), self._mode)

    def _try_names(self, game: NamesActions, seat: int, view: View, masks: Mapping[str, np.ndarray]) -> None:
        for name, head in view.actions.items():
            if not isinstance(head, Categorical):
                continue
            choices = np.flatnonzero(masks.get(name, np.ones(head.size)))[:_MOST_NAMED].tolist()
            names = list(game.name_choices(self._slot, seat, name, choices)) if choices else []
            if len(names) != len(choices) or not all(isinstance(word, str) for word in names):
                raise GameError(f"name_choices gave {names!r:.200} for {name} {choices}; give a string for each choice")


def _check_action(action: Mapping[str, object], view: View, masks: Mapping[str, np.ndarray]) -> None:
    for name, head in view.actions.items():
        value = np.asarray(action.get(name) if isinstance(action, Mapping) else None)
        is_sound = value.shape == head.shape and value.dtype.kind in ("iu" if isinstance(head, Categorical) else "iuf")
        if is_sound and isinstance(head, Categorical):
            is_used = not head.when or action[head.when[0]] in head.when[1]
            is_sound = 0 <= int(value) < head.size and (name not in masks or not is_used or masks[name][int(value)])
        if not is_sound:
            raise GameError(f"action_for_keys gave {action!r:.200}; give a dict with a legal value for {name!r}")
