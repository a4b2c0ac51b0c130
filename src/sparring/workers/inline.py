"""One actor inside the trainer's own process. Its play does not depend on the time, so a seed repeats exactly."""

from collections.abc import Callable

from sparring.core.errors import BrokenGameError
from sparring.transport.experience_queue import LOCAL, Inbox
from sparring.transport.parameter_store import Board, Seen
from sparring.transport.wire import encode_report
from sparring.workers.assignment import Assignment, apply_news, build_actor
from sparring.workers.health import FEWEST_ERRORS

_MOST_POLLS, _MOST_RATED_POLLS = 200, 4  # between reports. With rated matches alone, no batch fills to end a turn


class InlineActor:
    replaced = 0

    def __init__(self, assignment: Assignment, inbox: Inbox, board: Board) -> None:
        self._game, self._actor = build_actor(assignment)
        self._inbox = inbox
        self._board = board
        self._seen: Seen = {}

    def __enter__(self) -> "InlineActor":
        return self

    def __exit__(self, *_: object) -> None:
        self._actor.close()
        self._game.close()

    def supervise(self) -> None:
        """Plays for one report."""
        if self._inbox.is_full:
            return
        apply_news(self._actor, self._board.news(self._seen))
        for _ in range(_MOST_POLLS if self._actor.trains else _MOST_RATED_POLLS):
            if not self._actor.step() or self._actor.report_is_due:
                break
        self._inbox.deliver(LOCAL, encode_report(self._actor.report()))

    def require_play(self, is_stopped: Callable[[], bool]) -> None:
        """As for `ActorPool`."""
        if not self._seen:
            apply_news(self._actor, self._board.news(self._seen))
            self._actor.step(most_matches=1)
        while self._actor.only_fails and not is_stopped():
            if self._actor.errors.errors >= FEWEST_ERRORS:
                raise BrokenGameError(self._actor.errors.complaint)
            self._actor.step()
