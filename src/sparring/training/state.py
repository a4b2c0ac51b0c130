"""What a checkpoint remembers beside weights, and how far a run has got."""

import math
import time
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from sparring.algorithms.entropy_limit import EntropyLimiter
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.schedules import Points, PointsByMetric, PointsByStep, as_written, scheduled
from sparring.storage.identity import new_run_id
from sparring.transport.experience_queue import SenderStats

_CLOSE_CHANGES = 0.01  # of the run's steps


class Change(BaseModel):
    """Settings that were changed while the run trained."""

    steps: int
    seconds: float
    stage: int  # by the number of its first checkpoint
    settings: dict[str, Any]


class RunState(BaseModel):
    run_id: str = Field(default_factory=new_run_id)
    steps: int = 0
    updates: int = 0
    seconds: float = 0
    progress: float = 0  # from 0 to 1, of a schedule that is not in `schedules`
    schedules: dict[str, tuple[Any, float]] = Field(default_factory=dict)  # by key: as it is written, and its progress
    end_steps: int | None = None  # the limits of a stage that is not finished
    end_seconds: float | None = None
    sessions: int = 0  # times that a trainer has started
    steps_per_s: float = 0
    form: dict[str, list[float]] = Field(default_factory=dict)  # the stored name of `WinRates.records`
    exploiter_ages: dict[str, int] = Field(default_factory=dict)
    warmups: dict[str, int] = Field(default_factory=dict)  # updates so far, of each learner whose critic is fresh
    usual_sizes: dict[str, dict[str, float]] = Field(default_factory=dict)  # by learner, for `clip_outliers`
    entropy_limiters: dict[str, EntropyLimiter] = Field(default_factory=dict)  # by learner
    contributions: dict[str, SenderStats] = Field(default_factory=dict)
    changes: list[Change] = Field(default_factory=list)

    def note_change(self, stage: int, settings: dict[str, Any]) -> None:
        """Close changes of the same keys are kept as one, so that a callback may make one at every update."""
        last = self.changes[-1] if self.changes else None
        is_repeat = last and last.stage == stage and last.settings.keys() == settings.keys()
        if last and is_repeat and self.steps - last.steps <= _CLOSE_CHANGES * self.steps:
            last.settings = settings
        else:
            self.changes.append(Change(steps=self.steps, seconds=self.seconds, stage=stage, settings=settings))

    def changes_in(self, stage: int) -> dict[str, Any]:
        return {key: value for own in self.changes if own.stage == stage for key, value in own.settings.items()}

    @property
    def has_limit(self) -> bool:
        return self.end_steps is not None or self.end_seconds is not None


@dataclass(frozen=True)
class Limits:
    """How much more to train. The first that is reached ends the run."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        for name, limit in (("minutes", self.minutes), ("steps", self.steps)):
            if limit is not None and not 0 < limit < float("inf"):
                raise SparringError(f"{name} is {limit}; it must be above 0, or left out for no limit")


def begin_stage(state: RunState, config: Config, limits: Limits, given: Container[str] = ()) -> None:
    """Without `limits`, the stored ones hold. `given` has the keys that the user has just set."""
    is_new = limits != Limits()
    if is_new:
        state.end_steps = None if limits.steps is None else state.steps + math.ceil(limits.steps)
        state.end_seconds = None if limits.minutes is None else state.seconds + 60 * limits.minutes
    for key, points in config.schedules.items():
        written, progress = state.schedules.get(key, (None, state.progress))
        # A job that is restarted gives the same settings again, and must not begin its schedules again for that.
        is_given = key in given if written is None else written != as_written(points) or (key in given and is_new)
        if is_given:
            require_ahead(key, points, state.steps)
        state.schedules[key] = (as_written(points), 0 if is_given else progress)


def require_ahead(key: str, points: Points, steps: int) -> None:
    if isinstance(points, PointsByStep) and len(points) > 1 and points.steps[-1] <= steps:
        raise SparringError(
            f"{key} ends at step {points.steps[-1]:,}, and the run has made {steps:,}; "
            "count its steps from the run's start, or give a list"
        )


class Progress:
    """Keeps a `RunState`'s counts, time and schedules up to date while a trainer runs."""

    def __init__(self, state: RunState, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._state = state
        self._clock = clock
        self._began = clock()
        self._before = state.model_copy(deep=True)
        self._schedules, self._horizon = config.schedules, config.schedule_steps
        self.by_metric = _by_metric(self._schedules)
        self._first_update: tuple[float, int] | None = None

    @property
    def session_s(self) -> float:
        return self._clock() - self._began

    @property
    def fraction(self) -> float | None:
        """The share of the way from this start to the nearer limit; None without a limit."""
        state, before = self._state, self._before
        ways = (
            (state.steps - before.steps, before.steps, before.end_steps),
            (self.session_s, before.seconds, before.end_seconds),
        )
        shares = [min(1.0, done / (end - start)) if end > start else 1.0 for done, start, end in ways if end]
        return max(shares, default=None)

    @property
    def values(self) -> dict[str, float]:
        """The value of each schedule, as of the last `tick`."""
        state = self._state
        return {key: scheduled(own, state.schedules[key][1], state.steps) for key, own in self._schedules.items()}

    def tick(self) -> None:
        """What is left of each schedule is spread over what is left of the stage, so none ever moves back."""
        state, before, fraction = self._state, self._before, self.fraction
        state.seconds = before.seconds + self.session_s
        endless = (state.steps - before.steps) / self._horizon
        for key, (written, start) in before.schedules.items():
            moved = endless if fraction is None else (1 - start) * fraction
            state.schedules[key] = (written, start if key in self.by_metric else min(1, start + moved))

    def advance_by(self, metrics: Mapping[str, float]) -> None:
        """Moves on the schedules that follow one of these."""
        for key, points in self.by_metric.items():
            if math.isfinite(level := metrics.get(points.metric, math.nan)):
                written, progress = self._before.schedules[key]
                progress = max(progress, points.progress_at(level))
                self._before.schedules[key] = self._state.schedules[key] = (written, progress)

    def restart(self, schedules: dict[str, Points]) -> None:
        """These run from their first values over what is left of the stage."""
        fraction, endless = self.fraction, (self._state.steps - self._before.steps) / self._horizon
        start = -endless if fraction is None else -fraction / max(1 - fraction, 1e-9)  # so that `tick` gives 0 now
        self._schedules |= schedules
        self.by_metric = _by_metric(self._schedules)
        for key, points in schedules.items():
            self._before.schedules[key] = (as_written(points), 0 if isinstance(points, PointsByMetric) else start)
        self.tick()

    def count_update(self, steps: int) -> None:
        state, now = self._state, self.session_s
        state.steps += steps
        state.updates += 1
        if self._first_update is None:
            self._first_update = (now, state.steps)
            state.steps_per_s = steps / now  # the best there is until the second update
        else:
            state.steps_per_s = (state.steps - self._first_update[1]) / (now - self._first_update[0])


def _by_metric(schedules: Mapping[str, Points]) -> dict[str, PointsByMetric]:
    return {key: points for key, points in schedules.items() if isinstance(points, PointsByMetric)}
