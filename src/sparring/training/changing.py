"""`sparring set`: changes a run while it trains. Both ends are here, and neither needs torch."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sparring.config.changes import refuse_game_keys
from sparring.config.loading import Table, apply_overrides, dotted
from sparring.config.redaction import holds_secret
from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.storage import requests
from sparring.storage.folder import RunFolder
from sparring.training.state import RunState

log = logging.getLogger(__name__)
_POLL_S = 0.2
_TRIAL_S = 10  # a change is stored after one update, or after this long with none


@dataclass(frozen=True)
class Changed:
    run: str
    steps: int  # from which it holds
    changes: dict[str, Any]  # by dotted key; those that had the value already are left out


def set_settings(run: Where, settings: Mapping[str, Any]) -> Changed:
    """Changes a run that is training in another process or thread, and returns once the change is stored."""
    folder = RunFolder.existing(os.fspath(run))
    refuse_game_keys(settings)
    request = dict(dotted(apply_overrides({}, settings)))
    for key, value in request.items():
        text = os.fspath(value) if isinstance(value, str | os.PathLike) else ""
        if holds_secret(text):
            raise SparringError(f"{key} holds a password or a query, and the config is stored; use the environment")
        if key.startswith("league.imports.") and any(map(os.path.exists, (text, text.rpartition("@")[0]))):
            request[key] = os.path.abspath(text)  # the trainer has another working directory
    reply = requests.ask(folder, request)
    if "error" in reply:
        raise SparringError(f"{reply['error']}. The run goes on unchanged")
    return Changed(str(folder.path), **reply)


class ChangeRequests:
    """The trainer's end."""

    def __init__(self, folder: RunFolder, state: RunState, change: Callable[[Mapping[str, Any]], Table]) -> None:
        self._folder, self._state, self._change = folder, state, change
        self._polled_at = self._changed_at = 0.0
        self._changed_updates = 0
        self._unanswered: dict[str, Table] = {}

    @property
    def need_storing(self) -> bool:
        has_run = self._state.updates > self._changed_updates or time.monotonic() > self._changed_at + _TRIAL_S
        return bool(self._unanswered) and has_run

    def poll(self) -> None:
        if time.monotonic() < self._polled_at + _POLL_S:
            return
        self._polled_at = time.monotonic()
        for name, settings in requests.take_requests(self._folder):
            try:
                self._unanswered[name] = {"steps": self._state.steps, "changes": self._change(settings)}
                self._changed_at, self._changed_updates = time.monotonic(), self._state.updates
            except Exception as error:  # a new opponent's own code may raise anything
                reason = str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}"
                log.warning("a change is refused: %s", reason)
                requests.answer(self._folder, name, {"error": reason})

    def answer(self) -> None:
        """Call it when the changes have been stored."""
        while self._unanswered:
            requests.answer(self._folder, *self._unanswered.popitem())
