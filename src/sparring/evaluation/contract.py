"""Checks a game's steps and scenes against the game interface. Shapes: M matches, S seats."""

from collections.abc import Mapping

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Game, Status, Step
from sparring.core.scene import Draws, KeepsSecrets, NamesActions, PreparesToDraw, Stage, TakesKeys
from sparring.core.spec import Categorical, GameSpec, Mode, View, dtype_of
from sparring.replays.encoding import check_scene

_EVERY_STEP_UNTIL, _THEN_EVERY = 20, 50  # which steps' scenes are checked
_MAX_NAMED = 100  # choices of a head


def check_layout(spec: GameSpec, step: Step) -> None:
    """Checks that every array is there, with the right shape and type."""
    if not isinstance(step, Step):
        raise GameError(f"poll returned a {type(step).__name__}; it must return a sparring.Step")
    count = len(step.matches)
    if not count:
        return
    lead = (count, spec.seats)
    _check_array("matches", step.matches, (count,), np.integer)
    _check_array("acting", step.acting, lead, np.bool_)
    _check_array("rewards", step.rewards, (*lead, len(spec.rewards)), np.float32)
    _check_array("status", step.status, (count,), np.integer)
    _check_array("ranks", step.ranks, (count, spec.teams), np.number)
    if step.left is not None:
        _check_array("left", step.left, lead, np.bool_)
    if spec.state:
        _check_array("state", step.state, (count, spec.teams, spec.state.size), np.float32)
    for name, column in step.stats.items():
        _check_array(f"stat {name!r}", column, (count,), np.generic)
    for name, columns in step.team_stats.items():
        _check_array(f"team stat {name!r}", columns, (count, spec.teams), np.number)
    for name, values in step.samples.items():
        _check_array(f"sample {name!r}", values, (np.size(values),), np.generic)
    for key, view in spec.views.items():
        for name, space in view.observations.items():
            array = _entry(step.observations, key, name)
            _check_array(f"observation {name!r} of view {key!r}", array, lead + space.shape, dtype_of(space).type)
        for name, size in view.masks.items():
            _check_array(f"mask {name!r} of view {key!r}", _entry(step.masks, key, name), (*lead, size), np.bool_)
    if step.status.min() < min(Status) or step.status.max() > max(Status):
        raise GameError(f"status holds {np.unique(step.status).tolist()}; use the values of sparring.Status")


def check_values(spec: GameSpec, step: Step, seats_of_view: Mapping[str, np.ndarray], bots: np.ndarray) -> None:
    """Checks that only the right seats act, and that all values that training reads are finite.

    `seats_of_view` marks, for each view, the seats `[S]` that have it in this mode. `bots` is `[M, S]` bool.
    """
    not_aborted = (step.status != Status.ABORTED)[:, None]
    used = np.any(list(seats_of_view.values()), axis=0)
    acting = step.acting & not_aborted
    _fail_if_any(acting & ~used, "is acting, but the mode does not use it")
    _fail_if_any(acting & bots, "is acting, but a bot plays it")
    _fail_if_any(acting & (step.status != Status.RUNNING)[:, None], "is acting in a match that has ended")
    _fail_if_any(not_aborted & used & ~np.isfinite(step.rewards).all(-1), "has a reward that is NaN or infinite")
    if spec.state and step.state is not None and not np.isfinite(step.state[not_aborted[:, 0]]).all():
        raise GameError("the state has NaN or infinity")
    last = (step.status == Status.TRUNCATED)[:, None] & ~bots
    if step.left is not None:
        _fail_if_any(acting & step.left, "is acting, but it has left for good")
        last &= ~step.left
    for key, view in spec.views.items():
        for name in view.observations:
            array = step.observations[key][name]
            if array.dtype.kind == "f":
                finite = np.isfinite(array).reshape(*acting.shape, -1).all(-1)
                _fail_if_any(
                    (acting | last) & seats_of_view[key] & ~finite, f"has NaN or infinity in its observation {name!r}"
                )


def _fail_if_any(wrong: np.ndarray, fault: str) -> None:  # [M, S]
    if wrong.any():
        raise GameError(f"seat {np.argwhere(wrong)[0, 1]} {fault}")


def _entry(by_view: Mapping[str, Mapping[str, np.ndarray]], view: str, name: str) -> np.ndarray | None:
    return by_view.get(view, {}).get(name)


def _check_array(label: str, array: object, shape: tuple[int, ...], kind: type) -> None:
    if not isinstance(array, np.ndarray):
        raise GameError(f"{label} is {'missing' if array is None else 'not a NumPy array'}")
    if array.shape != shape:
        raise GameError(f"{label} has shape {array.shape}; it must be {shape}")
    if not np.issubdtype(array.dtype, kind):
        raise GameError(f"{label} holds {array.dtype}; it must hold {kind.__name__.rstrip('_')}")


class RenderCheck:
    """Checks the scenes, action names and keys of one match. Call `begin` before it starts, and `watch` each step."""

    def __init__(self, game: Game, mode: Mode, slot: int) -> None:
        self.shows: set[str] = set()  # of shapes, pictures and text
        self._game, self._mode, self._slot = game, mode, slot
        self._stage: Stage | None = None
        self._steps, self._seconds, self._is_active = 0, 0.0, False

    def begin(self) -> None:
        self._is_active = True
        if isinstance(self._game, PreparesToDraw):
            self._game.film(self._slot, True)

    def watch(self, step: Step) -> None:
        rows = np.flatnonzero(step.matches == self._slot).tolist() if self._is_active else ()
        for row in rows:
            status, self._steps = step.status[row], self._steps + 1
            is_due = status != Status.RUNNING or self._steps <= _EVERY_STEP_UNTIL or self._steps % _THEN_EVERY == 0
            if is_due and status != Status.ABORTED:
                self._check_step(step, row)
            if status != Status.RUNNING:
                self.stop()

    def stop(self) -> None:
        if self._is_active and isinstance(self._game, PreparesToDraw):
            self._game.film(self._slot, False)
        self._is_active = False

    def _check_step(self, step: Step, row: int) -> None:
        game, seats = self._game, np.flatnonzero(step.acting[row]).tolist()
        if isinstance(game, Draws):
            self._check_scene(game)
        for seat in seats[:1]:
            name = game.spec.view_of(self._mode, seat)
            view = game.spec.views[name]
            masks = {head: step.masks[name][head][row, seat] for head in view.masks}
            if isinstance(game, NamesActions):
                self._check_names(game, seat, view, masks)
            if isinstance(game, TakesKeys) and (legend := game.key_legend()):
                keys = [key for own in legend.values() for key in own]
                for held in (set(), set(keys[self._steps % len(keys) :][:1]), set(keys)):
                    _check_action(game.action_for_keys(self._slot, seat, held), view, masks)

    def _check_scene(self, game: Draws) -> None:
        stage = self._stage = self._stage or game.stage(self._slot)
        check_scene(stage, sketch := game.scene(self._slot), self._mode)
        self.shows |= {part for part in ("shapes", "pictures", "text") if len(getattr(sketch, part))}
        if sketch.seconds is not None:
            if sketch.seconds < self._seconds:
                raise GameError(f"a scene's seconds went back from {self._seconds:g} to {sketch.seconds:g}")
            self._seconds = sketch.seconds
        if isinstance(game, KeepsSecrets):
            check_scene(stage, game.scene_for(self._slot, self._steps % self._mode.seats), self._mode)

    def _check_names(self, game: NamesActions, seat: int, view: View, masks: Mapping[str, np.ndarray]) -> None:
        for name, head in view.actions.items():
            if not isinstance(head, Categorical):
                continue
            choices = np.flatnonzero(masks.get(name, np.ones(head.size)))[:_MAX_NAMED].tolist()
            names = list(game.name_choices(self._slot, seat, name, choices)) if choices else []
            if len(names) != len(choices) or not all(isinstance(word, str) for word in names):
                raise GameError(f"name_choices gave {names!r:.200} for {name} {choices}; give a string for each choice")


def _check_action(action: Mapping[str, object], view: View, masks: Mapping[str, np.ndarray]) -> None:
    for name, head in view.actions.items():
        value = np.asarray(action.get(name) if isinstance(action, Mapping) else None)
        is_valid = value.shape == head.shape and value.dtype.kind in ("iu" if isinstance(head, Categorical) else "iuf")
        if is_valid and isinstance(head, Categorical):
            is_used = not head.when or action[head.when[0]] in head.when[1]
            is_valid = 0 <= int(value) < head.size and (name not in masks or not is_used or masks[name][int(value)])
        if not is_valid:
            raise GameError(f"action_for_keys gave {action!r:.200}; give a dict with a legal value for {name!r}")
