"""Runs one actor inside the trainer's process. Its play does not depend on timing, so a seed repeats exactly."""

from collections.abc import Callable

from sparring.core.errors import BrokenGameError
from sparring.transport.experience_queue import LOCAL, ExperienceQueue
from sparring.transport.parameter_store import ParameterStore, SeenSerials
from sparring.transport.wire import encode_report
from sparring.workers.actor_protocol import MIN_ERRORS
from sparring.workers.assignment import Assignment, apply_messages, build_actor

# Polls between reports. The second limit applies when only rated matches are played, as no batch fills then.
_MAX_POLLS, _MAX_RATED_POLLS = 200, 4


class InlineActor:
    replaced = 0

    def __init__(self, assignment: Assignment, queue: ExperienceQueue, parameters: ParameterStore) -> None:
        self._game, self._actor = build_actor(assignment)
        self._queue = queue
        self._parameters = parameters
        self._seen: SeenSerials = {}

    def __enter__(self) -> "InlineActor":
        return self

    def __exit__(self, *_: object) -> None:
        self._actor.close()
        self._game.close()

    def supervise(self) -> None:
        """Plays until one report is due, and queues it."""
        if self._queue.is_full:
            return
        apply_messages(self._actor, self._parameters.poll(self._seen))
        for _ in range(_MAX_POLLS if self._actor.trains else _MAX_RATED_POLLS):
            if not self._actor.step() or self._actor.report_is_due:
                break
        self._queue.deliver(LOCAL, encode_report(self._actor.report()))

    def require_play(self, is_stopped: Callable[[], bool]) -> None:
        """See `ActorPool.require_play`."""
        if not self._seen:
            apply_messages(self._actor, self._parameters.poll(self._seen))
            self._actor.step(most_matches=1)
        while self._actor.only_fails and not is_stopped():
            if self._actor.errors.errors >= MIN_ERRORS:
                raise BrokenGameError(self._actor.errors.complaint)
            self._actor.step()
