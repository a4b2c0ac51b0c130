"""The queue in which actors' reports wait for the trainer. It holds about one batch, and senders wait for room."""

import math
import threading
import time
from dataclasses import dataclass, field, replace

import numpy as np

from sparring.core.errors import BadMessageError
from sparring.core.game import Arrays
from sparring.core.report import Counters, Result, TrainingResults
from sparring.core.trajectories import TrajectoryBatch
from sparring.transport.wire import MOST_PICTURES, MOST_STATS, ReportRules, decode_report

LOCAL = "local"  # the sender name of the trainer's own actors
_MAX_OUTCOMES = 100_000
_MAX_RECORDINGS = 64  # that wait for the trainer; further ones are dropped
_SPEED_WINDOW_S = 5


@dataclass
class SenderStats:
    """What one sender has contributed to the run."""

    steps: int = 0
    rejected: int = 0
    lag: float = 0  # how many updates its latest steps were behind when they arrived
    last_seen: float = 0  # seconds since 1970
    last_error: str = ""
    recent_steps: float = 0  # a sum that decays over _SPEED_WINDOW_S, as of `last_seen`

    def steps_per_s(self) -> float:
        return self._decayed(time.time()) / _SPEED_WINDOW_S

    def touch(self) -> None:
        now = time.time()
        self.recent_steps, self.last_seen = self._decayed(now), now

    def _decayed(self, now: float) -> float:
        return self.recent_steps * math.exp(-max(0, now - self.last_seen) / _SPEED_WINDOW_S)


@dataclass
class ReportSummary:
    """Everything but trajectories from the reports that arrived since the trainer last asked."""

    results: list[Result] = field(default_factory=list)
    training_results: list[TrainingResults] = field(default_factory=list)
    counters: Counters = field(default_factory=Counters)
    stale_steps: int = 0
    pictures: Arrays = field(default_factory=dict)
    replay: tuple[str, bytes] | None = None  # the latest, and its sender
    recordings: list[tuple[str, Arrays]] = field(default_factory=list)  # each with its sender


class ExperienceQueue:
    def __init__(self, rules: ReportRules, versions: dict[str, int], batch_steps: int, max_lag: int) -> None:
        self.wants_critics = False  # whether a local actor is capturing a replay, or is about to
        self._rules = rules
        self._versions = dict(versions)
        self._batch_steps = batch_steps
        self._max_lag = max_lag
        self._waiting: dict[str, list[TrajectoryBatch]] = {learner: [] for learner in versions}
        self._steps = dict.fromkeys(versions, 0)
        self._summary = ReportSummary()
        self._contributions: dict[str, SenderStats] = {}
        self._stat_names: set[str] = set()
        self._picture_names: set[str] = set()
        self._wants_steps = True
        self._changed = threading.Condition()

    def deliver(self, sender: str, data: bytes) -> None:
        """Adds a report. An invalid one is counted against `sender`, and raises `BadMessageError`."""
        try:
            report = decode_report(data, self._rules)
            for learner, trajectories in report.batches.items():
                if max(trajectories.versions.max(), report.versions[learner]) > self._versions[learner]:
                    raise BadMessageError("a step claims a policy version that does not exist yet")
            may_demonstrate = sender == LOCAL or self._rules.accepts_demonstrations
            if not may_demonstrate and any(trajectories.demonstrated.any() for trajectories in report.batches.values()):
                raise BadMessageError("a person or a script played some steps, and the run's remote.imitate is off")
        except BadMessageError as error:
            self.reject(sender, str(error))
            raise
        with self._changed:
            stats = self._seen(sender)
            for learner, trajectories in report.batches.items() if self._wants_steps else ():
                stats.steps += trajectories.steps
                stats.recent_steps += trajectories.steps
                stats.lag = self._versions[learner] - float(trajectories.versions.mean())
                # Staleness goes by the sender's weights. Going by each step's age would drop steps before a long wait.
                if report.versions[learner] < self._versions[learner] - self._max_lag:
                    self._summary.stale_steps += trajectories.steps
                else:
                    self._waiting[learner].append(trajectories)
                    self._steps[learner] += trajectories.steps
            self._summary.results += [replace(result, sender=sender) for result in report.results]
            self._summary.training_results += report.training_results
            report.counters.checkpoint_requests *= sender == LOCAL  # a remote worker must not keep the disk busy
            self._summary.counters.add(self._with_bounded_stats(report.counters))
            if sender == LOCAL and report.wants_critics is not None:
                self.wants_critics = report.wants_critics
            for name, picture in report.pictures.items():
                if name in self._picture_names or len(self._picture_names) < MOST_PICTURES:
                    self._picture_names.add(name)
                    self._summary.pictures[name] = picture
            if report.replay:
                self._summary.replay = sender, report.replay
            room = _MAX_RECORDINGS - len(self._summary.recordings)
            self._summary.recordings += [(sender, recording) for recording in report.recordings[:room]]
            if self.is_full:
                self._changed.notify_all()

    def reject(self, sender: str, reason: str) -> None:
        with self._changed:
            stats = self._seen(sender)
            stats.rejected += 1
            stats.last_error = reason

    @property
    def is_full(self) -> bool:
        outcomes = len(self._summary.results) + len(self._summary.training_results)
        return max(self._steps.values()) >= self._batch_steps or outcomes > _MAX_OUTCOMES

    def wait_for_room(self, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.is_full, timeout_s)

    def take_batch(self, timeout_s: float) -> tuple[str, TrajectoryBatch] | None:
        """Waits for a full batch, and returns its learner's name and the batch. Returns None if there is none yet."""
        with self._changed:
            self._changed.wait_for(lambda: self.is_full, timeout_s)
            learner = max(self._steps, key=self._steps.__getitem__)
            if self._steps[learner] < self._batch_steps:
                return None
            waiting, taken, missing = self._waiting[learner], [], self._batch_steps
            while missing > 0:
                trajectories = waiting.pop(0)
                cut = int(np.searchsorted(np.cumsum(trajectories.lengths), missing)) + 1
                if cut < trajectories.segments:
                    waiting.insert(0, trajectories.select(np.arange(cut, trajectories.segments)))
                    trajectories = trajectories.select(np.arange(cut))
                taken.append(trajectories)
                missing -= trajectories.steps
                self._steps[learner] -= trajectories.steps
            self._changed.notify_all()
        return learner, TrajectoryBatch.join(taken)

    def take_summary(self) -> ReportSummary:
        with self._changed:
            summary, self._summary = self._summary, ReportSummary()
            self._changed.notify_all()
        return summary

    def set_version(self, learner: str, version: int) -> None:
        """Call this before the weights of `version` are published."""
        with self._changed:
            self._versions[learner] = version

    def stop_taking_steps(self) -> None:
        with self._changed:
            self._wants_steps = False
            self._steps = dict.fromkeys(self._steps, 0)
            self._waiting = {learner: [] for learner in self._waiting}
            self._changed.notify_all()

    def contributions(self) -> dict[str, SenderStats]:
        with self._changed:
            return {name: replace(stats) for name, stats in self._contributions.items()}

    def active_senders(self) -> int:
        with self._changed:
            return sum(stats.steps_per_s() >= 1 for stats in self._contributions.values())

    def restore_contributions(self, contributions: dict[str, SenderStats]) -> None:
        self._contributions = contributions

    def _seen(self, sender: str) -> SenderStats:
        stats = self._contributions.setdefault(sender, SenderStats())
        stats.touch()
        return stats

    def _with_bounded_stats(self, counters: Counters) -> Counters:
        """Drops stats with new names once there are `MOST_STATS`, because each name becomes a series of metrics."""
        for name in list(counters.stat_sums):
            if len(self._stat_names) < MOST_STATS:
                self._stat_names.add(name)
            elif name not in self._stat_names:
                del counters.stat_sums[name], counters.stat_counts[name]
        return counters
