"""Tells a match's next step from one that is sent again, comes out of order, or belongs to a match that is gone."""

from collections import OrderedDict
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from sparring.core.game import Status
from sparring.games.http.bodies import Refusal
from sparring.games.http.protocol import Turn
from sparring.games.http.server import Call

REMEMBERED_MATCHES = 65_536  # of those that are no longer running


@dataclass(slots=True)
class _Running:
    first_digest: int
    call: Call[Any]  # of its last step


@dataclass(slots=True)
class _Over:
    first_digest: int
    dropped: bool  # by the server
    last_digest: int | None  # of the step that ended it, or of the last that was refused since it was dropped


class Sequences:
    """Matches are known by their keys. Each `check` raises `Refusal` for a step that must not be played."""

    def __init__(self) -> None:
        self._running: dict[str, _Running] = {}
        self._over: OrderedDict[str, _Over] = OrderedDict()

    def is_repeat(self, call: Call[Any]) -> bool:
        """Steps with no number may well be alike, so one is a repeat only if its client cannot have had the reply."""
        turn: Turn = call.message
        if turn.match not in self._running:
            return False
        last = self._running[turn.match].call
        return turn.digest == last.message.digest and (turn.number is not None or call.arrived_s < last.delivered_s)

    def check_running(self, turn: Turn) -> None:
        last: int | None = self._running[turn.match].call.message.number
        wanted = None if last is None else last + 1
        if turn.number != wanted and turn.status != Status.ABORTED:
            given = "missing" if turn.number is None else turn.number
            cure = "number all of a match's steps or none" if last is None else f"send {wanted}, or {last} as it was"
            raise Refusal(f"step is {given}, which does not follow in match {turn.match}; {cure}", HTTPStatus.CONFLICT)

    def check_not_running(self, turn: Turn) -> None:
        over = self._over.get(turn.match)
        if turn.status == Status.ABORTED:
            self._over.pop(turn.match, None)
            return
        if turn.number is not None:
            is_gone = turn.number > 0 and (over is None or over.dropped or turn.digest != over.last_digest)
        elif over and over.dropped:
            # A client that has been told may use the id for its next match, which may open as this one did.
            is_retry = turn.digest == over.last_digest != over.first_digest
            is_gone = over.last_digest is None or is_retry or turn.status != Status.RUNNING
            over.last_digest = turn.digest
        else:
            is_gone = False
        if is_gone:
            raise Refusal(
                f"match {turn.match} is not running: it has ended, expired (game.expiry_s) or been dropped by the "
                "trainer; begin another" + ("" if turn.number is None else ", from step 0"),
                HTTPStatus.GONE,
            )

    def record(self, call: Call[Any]) -> None:
        """A step that has been played, or a repeat of it."""
        turn: Turn = call.message
        self._over.pop(turn.match, None)
        self._running.setdefault(turn.match, _Running(turn.digest, call)).call = call
        if turn.status != Status.RUNNING:
            self._close(turn.match, dropped=False, last_digest=turn.digest)

    def drop(self, key: str, *, told: bool) -> None:
        """`told` if its last step is being refused."""
        self._close(key, dropped=True, last_digest=self._running[key].call.message.digest if told else None)

    def _close(self, key: str, *, dropped: bool, last_digest: int | None) -> None:
        self._over[key] = _Over(self._running.pop(key).first_digest, dropped, last_digest)
        if len(self._over) > REMEMBERED_MATCHES:
            self._over.popitem(last=False)
