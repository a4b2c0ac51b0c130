"""Gathers what happens between two rows of metrics."""

import time
from collections import defaultdict
from collections.abc import Mapping

from sparring.core.report import Tally
from sparring.workers.profile import Profile


class Meter:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.decisions = self.matches = self.aborted = 0  # since the trainer started
        self._earlier = Tally()  # of the last row in which a match ended
        self._reset()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._began

    def add_play(self, tally: Tally, stale_steps: int) -> None:
        self._tally.add(tally)
        self._stale_steps += stale_steps
        self.decisions += tally.decisions
        self.matches += tally.matches
        self.aborted += tally.aborted

    def add_update(self, prefix: str, figures: Mapping[str, float], steps: int, seconds: float) -> None:
        self._steps += steps
        self._learning_s += seconds
        for name, value in figures.items():
            self._means[f"{prefix}/{name}"].append(value)

    def take(self, *, last: bool) -> dict[str, float]:
        """The next row. A run's `last` row covers too little time for speeds, and reuses the last returns."""
        tally, seconds = self._tally, max(self.age_s, 1e-9)
        played = sum(tally.mode_steps.values())
        speeds = {
            "speed/steps_per_s": self._steps / seconds,
            "speed/decisions_per_s": tally.decisions / seconds,
            "speed/learner_busy": self._learning_s / seconds,
        } | self._profile.take_figures(seconds)
        figures = ({} if last else speeds) | {
            "play/decisions": tally.decisions,
            "play/matches": tally.matches,
            "play/aborted": tally.aborted,
            "play/stale_steps": self._stale_steps,
        }
        figures |= {f"mode_steps/{mode}": steps for mode, steps in tally.mode_steps.items()}
        figures |= {f"reward/{term}": total / played for term, total in tally.reward_sums.items() if played}
        figures |= {f"game/{name}": tally.stat_sums[name] / count for name, count in tally.stat_counts.items() if count}
        if last:
            tally.add(self._earlier)
        self._earlier = tally if tally.role_seats else self._earlier
        figures |= _match_figures(tally) | {name: sum(values) / len(values) for name, values in self._means.items()}
        self._reset()
        return figures

    def _reset(self) -> None:
        self._began = time.monotonic()
        self._tally = Tally()
        self._steps = self._stale_steps = 0
        self._learning_s = 0.0
        self._means: dict[str, list[float]] = defaultdict(list)


def _match_figures(tally: Tally) -> dict[str, float]:
    """The mean return and length for a learning seat, in all and by team or role."""
    figures, seats = {}, tally.role_seats
    for name, sums in (("return", tally.role_returns), ("length", tally.role_steps)):
        if any(seats.values()):
            figures[f"match/{name}"] = sum(sums.values()) / sum(seats.values())
        figures |= {f"match/{name}/{role}": sums[role] / count for role, count in seats.items() if count}
    return figures
