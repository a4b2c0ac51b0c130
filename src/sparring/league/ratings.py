"""Measures players' strength: by Bradley-Terry ratings on the Elo scale or, with one team, by mean return.

Ratings are fitted to all pairwise counts at once. Shapes: P players, E pairs.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparring.core.scores import Z_95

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
    covariance: np.ndarray  # [P, P] in Elo squared
    matches: np.ndarray  # [P]

    @property
    def margins(self) -> np.ndarray:
        """[P] half the width of each 95% interval."""
        return Z_95 * np.sqrt(self.covariance.diagonal())


def fit_ratings(records: Iterable[Record], anchor: str, *, prior: bool = True) -> Ratings:
    """Fits ratings with `anchor` at 0. A draw is half a win for each side.

    The prior is Jeffreys's (Firth, 1993): about one virtual draw for each player, placed where the results say least.
    It keeps an unbeaten player's rating finite. Unlike a prior on the ratings, it does not pull a large league to 0.
    """
    played = [record for record in records if record.matches and record.first != record.second]
    names = _linked_to(anchor, played)
    index = {name: place for place, name in enumerate(names)}
    rows = [(index[r.first], index[r.second], r.wins, r.draws, r.losses) for r in played if r.first in index]
    if not rows:
        return Ratings(names, np.zeros(1), np.zeros((1, 1)), np.zeros(1, int))
    first, second, wins, draws, losses = np.array(rows).T  # [E]
    games, points, size = wins + draws + losses, wins + draws / 2, len(names)

    pairs = _Pairs(first, second, size)
    strength = np.zeros(size)
    # An inversion costs as much as dozens of Newton steps, so the virtual draws are held fixed during those steps.
    for _ in range(_MAX_ROUNDS):
        chance = pairs.chances(strength)
        spread = chance * (1 - chance)
        covariance = pairs.covariance(games * spread)
        virtual = games * spread * gap_variance(covariance, first, second) * prior
        earlier, strength = (
            strength,
            pairs.maximise_likelihood(games + virtual, points + virtual / 2, strength, covariance),
        )
        if np.abs(pairs.gaps(strength - earlier)).max() < _TOLERANCE:
            break
    # The model treats a draw as a coin toss between a win and a loss, which overstates the variance.
    dispersion = max(0.05, 1 - draws.sum() / 4 / ((games * spread).sum() + 1))
    matches = np.bincount(first, games, size) + np.bincount(second, games, size)
    return Ratings(names, strength * ELO_PER_NAT, covariance * dispersion * ELO_PER_NAT**2, matches.astype(int))


@dataclass(frozen=True)
class _Pairs:
    """The pairs that have played, as player indices. Strengths are in nats, and player 0's is fixed at 0.

    The linear algebra is written out because it is faster for large leagues. With `numpy.linalg.solve` and `inv`, a fit
    takes 1.2 s of CPU instead of 0.75 s for 1,000 players, and 6.1 s instead of 4.2 s for 2,000.
    """

    first: np.ndarray  # [E]
    second: np.ndarray  # [E]
    size: int

    def gaps(self, strength: np.ndarray) -> np.ndarray:
        return strength[self.first] - strength[self.second]

    def chances(self, strength: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.clip(-self.gaps(strength), -25, 25)))

    def by_player(self, values: np.ndarray) -> np.ndarray:
        """Sums [E] to [P]. Each value is added for its pair's first player, and subtracted for the second."""
        return np.bincount(self.first, values, self.size) - np.bincount(self.second, values, self.size)

    def covariance(self, weights: np.ndarray) -> np.ndarray:
        """The covariance [P, P] of the strengths, from each pair's Fisher information [E]."""
        links = np.bincount(self.first * self.size + self.second, weights, self.size**2).reshape(self.size, -1)
        information = -links - links.T
        np.fill_diagonal(information, -information.sum(1))
        return np.pad(_inverse(information[1:, 1:]), (1, 0))

    def maximise_likelihood(
        self, games: np.ndarray, points: np.ndarray, strength: np.ndarray, guide: np.ndarray
    ) -> np.ndarray:
        """Newton's method, starting at `strength`. `guide` is the covariance at a nearby point."""
        for _ in range(_MAX_STEPS):
            chance = self.chances(strength)
            step = self._solve(games * chance * (1 - chance), self.by_player(points - games * chance), guide)
            largest = np.abs(self.gaps(step)).max()
            strength = strength + step * min(1, _LARGEST_STEP / max(largest, _TOLERANCE))
            if largest < 0.02:  # the remaining error is about the square of this
                break
        return strength

    def _solve(self, weights: np.ndarray, residual: np.ndarray, guide: np.ndarray) -> np.ndarray:
        """Solves for a Newton step approximately, by conjugate gradients with `guide` as the preconditioner."""
        step, direction = np.zeros(self.size), guide @ residual
        error = first_error = residual @ direction
        for _ in range(self.size):
            if error <= max(1e-4 * first_error, 1e-30):
                break
            pull = self.by_player(weights * self.gaps(direction))
            length = error / (direction @ pull)
            step, residual = step + length * direction, residual - length * pull
            guided = guide @ residual
            earlier, error = error, residual @ guided
            direction = guided + error / earlier * direction
        return step


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Inverts a positive definite matrix blockwise, which takes almost only matrix products."""
    if len(matrix) <= 64:
        return np.linalg.inv(matrix)
    half = len(matrix) // 2
    top, side = _inverse(matrix[:half, :half]), matrix[:half, half:]
    through = top @ side
    bottom = _inverse(matrix[half:, half:] - side.T @ through)
    across = -through @ bottom
    return np.block([[top - across @ through.T, across], [across.T, bottom]])


def gap_variance(covariance: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]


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
