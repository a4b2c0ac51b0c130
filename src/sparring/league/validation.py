"""Plays one snapshot at a time against fixed opponents, on every side."""

from collections import defaultdict

from sparring.core.report import REPEAT, Result
from sparring.core.scores import score_interval
from sparring.league.plan import Contest


def with_interval(group: str, name: str, value: float, low: float, high: float) -> dict[str, float]:
    """A metric and its 95% interval, under their logged names."""
    return {f"{group}/{name}": value, f"{group}/low": low, f"{group}/high": high}


class Validation:
    """Plays one snapshot at a time, the subject, against fixed opponents on every side."""

    def __init__(self, mode: str, sides: int, opponents: list[str], matches_per_side: int, *, greedy: bool) -> None:
        self.subject: str | None = None
        self._mode = mode
        self._greedy = greedy
        self._sides = sides
        self._opponents = opponents
        self._matches = matches_per_side
        self._scores: dict[tuple[str, int], list[float]] = defaultdict(list)
        self._games: dict[str, set[str]] = defaultdict(set)  # the ids of the matches against each opponent
        self._waiting: list[str] = []
        self._metrics: dict[str, float] = {}

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def begin(self, subject: str) -> None:
        self.subject, self._waiting = subject, list(self._opponents)
        self._scores.clear()
        self._games.clear()

    def contests(self) -> list[Contest]:
        first = str(self.subject)
        return [Contest(mode=self._mode, first=first, second=other, greedy=self._greedy) for other in self._waiting]

    def note(self, results: list[Result]) -> None:
        for result in results:
            is_own = (result.first, result.mode, result.greedy) == (self.subject, self._mode, self._greedy)
            if is_own and result.second in self._waiting:
                self._scores[result.second, result.side].append(result.score)
                self._games[result.second].add(result.match_id)
        for opponent in list(self._waiting):
            sides = [self._scores[opponent, side] for side in range(self._sides)]
            if min(len(scores) for scores in sides) >= self._matches:
                self._waiting.remove(opponent)
                means = [sum(scores) / len(scores) for scores in sides]
                score, group = sum(means) / len(means), f"validation/{opponent}"
                interval = score_interval(score, len(self._games[opponent] - {REPEAT}))
                self._metrics |= with_interval(group, "score", score, *interval)
                self._metrics |= {f"{group}/side{side}": mean for side, mean in enumerate(means)}

    def take_figures(self) -> dict[str, float]:
        """The metrics for the opponents whose matches were completed since the last call."""
        figures, self._metrics = self._metrics, {}
        return figures
