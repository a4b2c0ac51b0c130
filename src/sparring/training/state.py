"""What a checkpoint remembers beside weights, and how far a run has got."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from sparring.core.errors import SparringError
from sparring.transport.inbox import Contribution


class RunState(BaseModel):
    run_id: str = Field(default_factory=lambda: secrets.token_hex(8))
    steps: int = 0
    updates: int = 0
    seconds: float = 0
    progress: float = 0  # where the schedules stand, from 0 to 1
    sessions: int = 0  # times that a trainer has started
    steps_per_s: float = 0
    form: dict[str, list[float]] = Field(default_factory=dict)
    exploiter_ages: dict[str, int] = Field(default_factory=dict)
    contributions: dict[str, Contribution] = Field(default_factory=dict)


@dataclass(frozen=True)
class Limits:
    """How much more to train. The first that is reached ends the run."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name, limit in (("minutes", self.minutes), ("steps", self.steps)):
            if limit is not None and not 0 < limit < float("inf"):
                raise SparringError(f"{name} is {limit}; it must be above 0, or left out for no limit")


class Pace:
    """Keeps a `RunState`'s counts, time and progress up to date."""

    def __init__(self, state: RunState, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self._state = state
        self._clock = clock
        self._began = clock()
        self._steps_before, self._seconds_before = state.steps, state.seconds
        self._limits = limits
        self._first_update: tuple[float, int] | None = None

    @property
    def session_s(self) -> float:
        return self._clock() - self._began

    @property
    def fraction(self) -> float | None:
        """Of this session; None without a limit."""
        return self._nearest_end(0, 0)

    def tick(self) -> None:
        state = self._state
        state.seconds = self._seconds_before + self.session_s
        progress = self._nearest_end(self._steps_before, self._seconds_before)
        if progress is not None:
            state.progress = progress

    def count_update(self, steps: int) -> None:
        state, now = self._state, self.session_s
        state.steps += steps
        state.updates += 1
        if self._first_update is None:
            self._first_update = (now, state.steps)
            state.steps_per_s = steps / now  # the best there is until the second update
        else:
            state.steps_per_s = (state.steps - self._first_update[1]) / (now - self._first_update[0])

    def _nearest_end(self, steps_before: int, seconds_before: float) -> float | None:
        limits, fractions = self._limits, []
        if limits.steps is not None:
            fractions.append((steps_before + self._state.steps - self._steps_before) / (steps_before + limits.steps))
        if limits.minutes is not None:
            fractions.append((seconds_before + self.session_s) / (seconds_before + 60 * limits.minutes))
        return min(1.0, max(fractions)) if fractions else None
