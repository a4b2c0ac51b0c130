"""The phase of each slot of a game, and base classes that use it for `abort` and `close`. Shapes: M matches."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np

from sparring.core.errors import GameError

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


class BackedGame(PhasedGame, ABC, Generic[BackendT]):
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
