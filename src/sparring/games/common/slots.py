"""Base classes that keep the state of a game's slots, and team ranks from scores. Shapes: M matches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from operator import length_hint
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from sparring.core.errors import GameError, raise_match_errors
from sparring.core.game import Arrays, Status, Step
from sparring.core.spec import GameSpec, dtype_of

_IDLE, _WAITING, _STARTED, _SENT = range(4)  # the last two are "due": the next poll returns them


class Phases:
    """A match is due after `start` or `send`, waits for actions once it has been polled, and is idle after `stop`."""

    def __init__(self, slots: int) -> None:
        self._phase = np.zeros(slots, np.int8)

    def __len__(self) -> int:
        return len(self._phase)

    def start(self, matches: np.ndarray) -> None:
        self._phase[matches] = _STARTED

    def send(self, matches: np.ndarray | list[int]) -> None:
        self._phase[matches] = _SENT

    def wait(self, matches: np.ndarray) -> None:
        self._phase[matches] = _WAITING

    def stop(self, matches: np.ndarray | slice) -> None:
        self._phase[matches] = _IDLE

    def due(self) -> np.ndarray:
        return (self._phase >= _STARTED).nonzero()[0]

    def take_due(self) -> np.ndarray:
        """Returns the matches that are due, and marks them as waiting for actions."""
        matches = self.due()
        self._phase[matches] = _WAITING
        return matches

    def were_sent(self, matches: np.ndarray) -> np.ndarray:
        """[M] false for a match that is due with its first step."""
        return self._phase[matches] == _SENT

    def are_waiting(self, matches: np.ndarray) -> np.ndarray:  # [M]
        return self._phase[matches] == _WAITING

    def are_all_idle(self) -> bool:
        return not self._phase.any()

    def require_waiting(self, matches: np.ndarray) -> None:
        if not self.are_waiting(matches).all():
            raise GameError("actions came for a match that is not waiting for them; send once after each poll")


class PhasedGame:
    """The base of a game whose matches are only rows of arrays, so that aborting one frees nothing."""

    def __init__(self, slots: int) -> None:
        self.phases = Phases(slots)

    def abort(self, matches: np.ndarray) -> None:
        self.phases.stop(matches)

    def close(self) -> None:
        self.phases.stop(slice(None))


class Backend(Protocol):
    """What runs the matches: a simulator, servers or engine processes."""

    def abort(self, matches: np.ndarray) -> None:
        """Drops matches that are over, or are no longer wanted."""

    def close(self) -> None: ...


BackendT = TypeVar("BackendT", bound=Backend)


class BackendGame(PhasedGame, ABC, Generic[BackendT]):
    """The base of a game with a backend. That is opened on first use, since a game may be made only for its spec."""

    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self.opened: BackendT | None = None

    @property
    def backend(self) -> BackendT:
        if self.opened is None:
            self.opened = self._open()
        return self.opened

    def abort(self, matches: np.ndarray) -> None:
        super().abort(matches)
        if self.opened:
            self.opened.abort(matches)

    def close(self) -> None:
        super().close()
        if self.opened:
            self.opened.close()
        self.opened = None

    @abstractmethod
    def _open(self) -> BackendT: ...


@np.errstate(invalid="ignore")  # a reward that is not finite is reported by whoever reads the step
def rank_teams(scores: np.ndarray, teams: Sequence[int]) -> np.ndarray:
    """Ranks `[..., teams]` from seats' scores `[..., seats]`. Teams may differ in size, so each gets its mean."""
    members = np.equal.outer(teams, np.arange(max(teams) + 1))  # [seats, teams]
    means = scores[..., : len(teams)] @ members / members.sum(0)
    ahead = means[..., None, :] - means[..., :, None]  # [..., team, rival]
    return (ahead > 1e-9).sum(-1).astype(np.int32)  # rounding errors must not break a draw


class SlotGame(PhasedGame):
    """A subclass's `start` and `send` write each slot's row and mark it as due. `poll` copies those rows out."""

    def __init__(self, spec: GameSpec, slots: int) -> None:
        super().__init__(slots)
        self.spec = spec
        lead = (slots, spec.seats)
        self.observations = {
            key: {name: np.zeros(lead + space.shape, dtype_of(space)) for name, space in view.observations.items()}
            for key, view in spec.views.items()
        }
        self.masks = {
            key: {name: np.ones((*lead, size), bool) for name, size in view.masks.items()}
            for key, view in spec.views.items()
        }
        self.acting = np.zeros(lead, bool)
        self.left = np.zeros(lead, bool)
        self.rewards = np.zeros((*lead, len(spec.rewards)), np.float32)
        self.status = np.zeros(slots, np.int8)
        self.ranks = np.zeros((slots, spec.teams), np.int32)
        self.stats: Arrays = {}
        self._loops = 0
        self._remaining: Iterator[Any] = iter(())

    def each(self, matches: np.ndarray) -> Iterator[Any]:
        """Iterates over `matches` in a way that `progress` can observe, without slowing the loop."""
        self._loops, self._remaining = self._loops + 1, iter(matches.tolist())
        return self._remaining

    def progress(self) -> tuple[int, int]:
        """A value that changes with each match that is started or stepped. The heartbeat thread reads it."""
        return self._loops, length_hint(self._remaining)

    def fail(self, errors: Mapping[int, BaseException]) -> None:
        """If any slots raised, this aborts their matches and raises an error for them."""
        if errors:
            self.abort(np.array(list(errors)))
            raise_match_errors(errors)

    def clear(self, matches: np.ndarray) -> None:
        """Resets these rows for a new step and marks them as due, so that a subclass writes only what changes."""
        self.acting[matches] = False
        self.rewards[matches] = 0
        self.status[matches] = Status.RUNNING
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        matches = self.phases.take_due()

        def rows(arrays: Arrays) -> Arrays:
            return {name: array.take(matches, 0) for name, array in arrays.items()}

        return Step(
            matches=matches,
            observations={view: rows(arrays) for view, arrays in self.observations.items()},
            masks={view: rows(arrays) for view, arrays in self.masks.items()},
            acting=self.acting.take(matches, 0),
            rewards=self.rewards.take(matches, 0),
            status=self.status[matches],
            ranks=self.ranks.take(matches, 0),
            stats=rows(self.stats),
            left=self.left.take(matches, 0),
        )
