"""Measures players' strength: by Bradley-Terry ratings on the Elo scale or, with one team, by mean return.

Ratings are fitted to all pairwise counts at once. Shapes: P players, E pairs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparring.core.scores import Z_95
from sparring.league.covariance import Covariance, Elimination

ELO_PER_NAT = 400 / math.log(10)
_LARGEST_STEP = 2.0  # nats that one iteration may move a pair's gap
_TOLERANCE = 1e-4
_MAX_ROUNDS = 50
_MAX_STEPS = 30


@dataclass(frozen=True)
class Record:
    """All matches between two players, from the point of view of `first`."""

    first: str
    second: str
    wins: int
    draws: int
    losses: int

    @property
    def matches(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.matches

    def reversed(self) -> "Record":
        return Record(self.second, self.first, self.losses, self.draws, self.wins)


@dataclass(frozen=True)
class Ratings:
    """Only players that some chain of matches links to the anchor have a rating. The anchor comes first."""

    names: list[str]
    elo: np.ndarray  # [P]
    covariance: Covariance  # in Elo squared
    matches: np.ndarray  # [P]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def margins(self) -> np.ndarray:
        """[P] half the width of each 95% interval."""
        return Z_95 * np.sqrt(self.covariance.variances[0])

    def difference(self, weights: np.ndarray) -> tuple[float, float]:
        """The sum of the ratings times `weights`, which add up to 0, and half the width of its 95% interval."""
        return float(weights @ self.elo), Z_95 * float(np.sqrt(max(0, weights @ (self.covariance @ weights))))


def fit_ratings(records: Iterable[Record], anchor: str, *, prior: bool = True) -> Ratings:
    """Fits ratings with `anchor` at 0. A draw is half a win for each side.

    The prior is Jeffreys's (Firth, 1993): about one virtual draw for each player, placed where the results say least.
    It keeps an unbeaten player's rating finite. Unlike a prior on the ratings, it does not pull a large league to 0.
    """
    played = [record for record in records if record.matches and record.first != record.second]
    names = _linked_to(anchor, played)
    index = {name: place for place, name in enumerate(names)}
    rows = [(index[r.first], index[r.second], r.wins, r.draws, r.losses) for r in played if r.first in index]
    first, second, wins, draws, losses = np.array(rows, int).reshape(-1, 5).T  # [E]
    games, points, size = wins + draws + losses, wins + draws / 2, len(names)

    pairs = _Pairs(first, second, Elimination(first, second, size))
    strength = np.zeros(size)
    for _ in range(_MAX_ROUNDS):
        information = pairs.information(games, strength)
        virtual = information * Covariance(pairs.elimination, information).variances[1] * prior
        earlier, strength = strength, pairs.maximise_likelihood(games + virtual, points + virtual / 2, strength)
        if np.abs(pairs.gaps(strength - earlier)).max(initial=0) < _TOLERANCE:
            break
    # The model treats a draw as a coin toss between a win and a loss, which overstates the variance.
    dispersion = max(0.05, 1 - draws.sum() / 4 / (information.sum() + 1))
    covariance = Covariance(pairs.elimination, information / (dispersion * ELO_PER_NAT**2))
    matches = np.bincount(first, games, size) + np.bincount(second, games, size)
    return Ratings(names, strength * ELO_PER_NAT, covariance, matches.astype(int))


@dataclass(frozen=True)
class _Pairs:
    """The pairs that have played, as player indices. Strengths are in nats, and player 0's is fixed at 0."""

    first: np.ndarray  # [E]
    second: np.ndarray  # [E]
    elimination: Elimination

    def gaps(self, strength: np.ndarray) -> np.ndarray:
        return strength[self.first] - strength[self.second]

    def chances(self, strength: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.clip(-self.gaps(strength), -25, 25)))

    def information(self, games: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """[E] Fisher's."""
        chance = self.chances(strength)
        return games * chance * (1 - chance)

    def maximise_likelihood(self, games: np.ndarray, points: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """Newton's method, starting at `strength`."""
        for _ in range(_MAX_STEPS):
            surplus, size = points - games * self.chances(strength), len(strength)
            gradient = np.bincount(self.first, surplus, size) - np.bincount(self.second, surplus, size)
            step = Covariance(self.elimination, self.information(games, strength)) @ gradient
            largest = np.abs(self.gaps(step)).max(initial=0)
            strength = strength + step * min(1, _LARGEST_STEP / max(largest, _TOLERANCE))
            if largest < 0.02:  # the remaining error is about the square of this
                break
        return strength


def _linked_to(anchor: str, records: list[Record]) -> list[str]:
    neighbours = defaultdict(list)
    for record in records:
        neighbours[record.first].append(record.second)
        neighbours[record.second].append(record.first)
    found, frontier = {anchor}, [anchor]
    while frontier:
        new = set(neighbours[frontier.pop()]) - found
        found |= new
        frontier += new
    return [anchor, *sorted(found - {anchor})]


@dataclass(frozen=True)
class Returns:
    """The mean and variance of one player's returns in rated matches of a mode with one team."""

    mode: str
    name: str
    matches: int
    mean: float
    variance: float

    @staticmethod
    def of_moments(mode: str, name: str, matches: int, mean: float, mean_square: float) -> "Returns":
        return Returns(mode, name, matches, mean, max(0, mean_square - mean**2) * matches / max(1, matches - 1))


def return_intervals(players: list[Returns]) -> dict[str, tuple[float, float]]:
    """Each mean's 95% interval. Variances are shrunk to the pooled one, so a few equal returns do not look certain."""
    pooled = sum(own.variance * own.matches for own in players) / max(1, sum(own.matches for own in players))
    found = {}
    for own in players:
        variance = (own.variance * own.matches + 4 * pooled) / (own.matches + 4)
        margin = Z_95 * math.sqrt(variance / own.matches)
        found[own.name] = (own.mean - margin, own.mean + margin)
    return found
