"""How versions compare in a mode with one team, where there is nobody to beat."""

import math
from dataclasses import dataclass

from sparring.core.scores import Z_95


@dataclass(frozen=True)
class Returns:
    """Of one player's rated matches."""

    mode: str
    name: str
    matches: int
    mean: float
    variance: float

    @staticmethod
    def of_moments(mode: str, name: str, matches: int, mean: float, mean_square: float) -> "Returns":
        return Returns(mode, name, matches, mean, max(0, mean_square - mean**2) * matches / max(1, matches - 1))


def intervals(players: list[Returns]) -> dict[str, tuple[float, float]]:
    """95%. Each variance leans on that of all, so that a few matches that happen to be alike do not look certain."""
    pooled = sum(own.variance * own.matches for own in players) / max(1, sum(own.matches for own in players))
    found = {}
    for own in players:
        variance = (own.variance * own.matches + 4 * pooled) / (own.matches + 4)
        margin = Z_95 * math.sqrt(variance / own.matches)
        found[own.name] = (own.mean - margin, own.mean + margin)
    return found
