"""Lets a user's code watch and steer a run while it trains."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.storage.folder import RunFolder
from sparring.training.state import RunState

log = logging.getLogger(__name__)


class RefusedChangeError(SparringError):
    """The run keeps its settings, and goes on even if the callback does not catch this."""


class LiveRun:
    """What a callback is given."""

    def __init__(self, folder: RunFolder, state: RunState, change: Callable[[Mapping[str, Any]], object]) -> None:
        self.metrics: dict[str, float] = {}  # the latest value of each, under its logged name
        self.is_stopping = False
        self._folder, self._state, self._change = folder, state, change

    @property
    def steps(self) -> int:
        return self._state.steps

    @property
    def updates(self) -> int:
        return self._state.updates

    @property
    def seconds(self) -> float:
        return self._state.seconds

    @property
    def folder(self) -> Path:
        return self._folder.path

    def set(self, settings: Mapping[str, Any]) -> None:
        """Changes these dotted keys from the next update on, or none of them if one is refused."""
        try:
            self._change(settings)
        except SparringError as error:
            raise RefusedChangeError(*error.args) from None

    def stop(self) -> None:
        """Ends the run after this update, as its limit would."""
        self.is_stopping = True


class Callback:
    """Subclass it, and give instances to `train` or `resume`. The learner waits while they run."""

    def on_start(self, run: LiveRun) -> None:
        """Before the first update."""

    def on_update(self, run: LiveRun) -> None:
        """After each update."""

    def on_end(self, run: LiveRun) -> None:
        """After the last checkpoint, unless the run has failed."""


def checked_callbacks(callbacks: Iterable[Callback] | Callback) -> tuple[Callback, ...]:
    listed = tuple(callbacks) if isinstance(callbacks, Iterable) else (callbacks,)
    for callback in listed:
        if not isinstance(callback, Callback):
            raise SparringError(f"{callback!r} is not a callback; give an instance of a subclass of sparring.Callback")
    return listed


def call_each(hooks: Iterable[Callable[[LiveRun], None]], run: LiveRun) -> None:
    for hook in hooks:
        try:
            hook(run)
        except RefusedChangeError as error:
            log.warning("a callback's change is refused: %s", error)
