"""Gathers what happens between two rows of metrics."""

import time
from collections import defaultdict
from collections.abc import Mapping

from sparring.core.report import Counters
from sparring.workers.profile import Profile


class MetricsAccumulator:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.decisions = self.matches = self.aborted = 0  # since the trainer started
        self._earlier = Counters()  # of the last row in which a match ended
        self._reset()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._began

    def add_play(self, counters: Counters, stale_steps: int) -> None:
        self._counters.add(counters)
        self._stale_steps += stale_steps
        self.decisions += counters.decisions
        self.matches += counters.matches
        self.aborted += counters.aborted

    def add_update(self, prefix: str, metrics: Mapping[str, float], steps: int, seconds: float) -> None:
        self._steps += steps
        self._learning_s += seconds
        for name, value in metrics.items():
            self._means[f"{prefix}/{name}"].append(value)

    def take(self, *, last: bool) -> dict[str, float]:
        """The next row. A run's `last` row covers too little time for speeds, and reuses the last returns."""
        counters, seconds = self._counters, max(self.age_s, 1e-9)
        played = sum(counters.mode_steps.values())
        speeds = {
            "speed/steps_per_s": self._steps / seconds,
            "speed/decisions_per_s": counters.decisions / seconds,
            "speed/learner_busy": self._learning_s / seconds,
        } | self._profile.take_metrics(seconds)
        metrics = ({} if last else speeds) | {
            "play/decisions": counters.decisions,
            "play/matches": counters.matches,
            "play/aborted": counters.aborted,
            "play/stale_steps": self._stale_steps,
        }
        metrics |= {f"mode_steps/{mode}": steps for mode, steps in counters.mode_steps.items()}
        metrics |= {f"reward/{term}": total / played for term, total in counters.reward_sums.items() if played}
        metrics |= game_metrics(counters)
        if last:
            counters.add(self._earlier)
        self._earlier = counters if counters.role_seats else self._earlier
        metrics |= match_metrics(counters) | {name: sum(values) / len(values) for name, values in self._means.items()}
        self._reset()
        return metrics

    def _reset(self) -> None:
        self._began = time.monotonic()
        self._counters = Counters()
        self._steps = self._stale_steps = 0
        self._learning_s = 0.0
        self._means: dict[str, list[float]] = defaultdict(list)


def game_metrics(counters: Counters) -> dict[str, float]:
    return {f"game/{name}": counters.stat_sums[name] / count for name, count in counters.stat_counts.items() if count}


def match_metrics(counters: Counters) -> dict[str, float]:
    """The mean return and length for a learning seat, in all and by team or role."""
    metrics, seats = {}, counters.role_seats
    for name, sums in (("return", counters.role_returns), ("length", counters.role_steps)):
        if any(seats.values()):
            metrics[f"match/{name}"] = sum(sums.values()) / sum(seats.values())
        metrics |= {f"match/{name}/{role}": sums[role] / count for role, count in seats.items() if count}
    return metrics
