"""Tells a match's next step from a retry, a step out of order, or a step of a match that is gone."""

from collections import OrderedDict
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from sparring.core.game import Status
from sparring.games.http.bodies import Refusal
from sparring.games.http.protocol import StepRequest
from sparring.games.http.server import Call

REMEMBERED_MATCHES = 65_536  # finished ones


@dataclass(slots=True)
class _Running:
    first_digest: int
    call: Call[Any]  # of its last step


@dataclass(slots=True)
class _Finished:
    first_digest: int
    dropped: bool  # by the server
    last_digest: int | None  # of the step that ended it, or of the last that was refused since it was dropped


class StepTracker:
    """Tracks each match's last step, by key. Each `check` raises `Refusal` for a step that must not be played."""

    def __init__(self) -> None:
        self._running: dict[str, _Running] = {}
        self._finished: OrderedDict[str, _Finished] = OrderedDict()

    def is_repeat(self, call: Call[Any]) -> bool:
        """Unnumbered steps can be identical, so one is a retry only if its client cannot have had the last reply."""
        step: StepRequest = call.message
        if step.match not in self._running:
            return False
        last = self._running[step.match].call
        return step.digest == last.message.digest and (step.number is not None or call.arrived_s < last.delivered_s)

    def check_running(self, step: StepRequest) -> None:
        last: int | None = self._running[step.match].call.message.number
        wanted = None if last is None else last + 1
        if step.number != wanted and step.status != Status.ABORTED:
            given = "missing" if step.number is None else step.number
            hint = "number all of a match's steps or none" if last is None else f"send {wanted}, or {last} as it was"
            raise Refusal(f"step is {given}, which does not follow in match {step.match}; {hint}", HTTPStatus.CONFLICT)

    def check_not_running(self, step: StepRequest) -> None:
        over = self._finished.get(step.match)
        if step.status == Status.ABORTED:
            self._finished.pop(step.match, None)
            return
        if step.number is not None:
            is_gone = step.number > 0 and (over is None or over.dropped or step.digest != over.last_digest)
        elif over and over.dropped:
            # A client that has had a 410 may reuse the id, and its next match may start with the same body.
            is_retry = step.digest == over.last_digest != over.first_digest
            is_gone = over.last_digest is None or is_retry or step.status != Status.RUNNING
            over.last_digest = step.digest
        else:
            is_gone = False
        if is_gone:
            raise Refusal(
                f"match {step.match} is not running: it has ended, expired (game.expiry_s) or been dropped by the "
                "trainer; begin another" + ("" if step.number is None else ", from step 0"),
                HTTPStatus.GONE,
            )

    def record(self, call: Call[Any]) -> None:
        """Records a step that has been played, or a retry of it."""
        step: StepRequest = call.message
        self._finished.pop(step.match, None)
        self._running.setdefault(step.match, _Running(step.digest, call)).call = call
        if step.status != Status.RUNNING:
            self._close(step.match, dropped=False, last_digest=step.digest)

    def drop(self, key: str, *, notified: bool) -> None:
        """Records that the server dropped a match. `notified` is true if its last step is being refused."""
        self._close(key, dropped=True, last_digest=self._running[key].call.message.digest if notified else None)

    def _close(self, key: str, *, dropped: bool, last_digest: int | None) -> None:
        self._finished[key] = _Finished(self._running.pop(key).first_digest, dropped, last_digest)
        if len(self._finished) > REMEMBERED_MATCHES:
            self._finished.popitem(last=False)
