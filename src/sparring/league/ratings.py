"""Bradley-Terry ratings on the Elo scale, fitted to all pairwise counts at once. Shapes: P players, E pairs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sparring.core.scores import Z_95

ELO_PER_NAT = 400 / math.log(10)
_LARGEST_STEP = 2.0  # nats that one iteration may move a pair's gap
_TOLERANCE = 1e-4
_MOST_ROUNDS = 50
_MOST_STEPS = 30


@dataclass(frozen=True)
class Record:
    """All matches between two players, as `first` saw them."""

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
    """A draw is half a win for each side.

    The prior is Jeffreys's (Firth, 1993): about one virtual draw a player, placed where results say least. It keeps an
    unbeaten player finite, and unlike a prior on the ratings themselves it does not drag a large league towards 0.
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
    # An inversion costs as much as dozens of Newton's steps, so the virtual draws hold still while the fit settles.
    for _ in range(_MOST_ROUNDS):
        chance = pairs.chances(strength)
        spread = chance * (1 - chance)
        covariance = pairs.covariance(games * spread)
        virtual = games * spread * gap_variance(covariance, first, second) * prior
        earlier, strength = strength, pairs.likeliest(games + virtual, points + virtual / 2, strength, covariance)
        if np.abs(pairs.gaps(strength - earlier)).max() < _TOLERANCE:
            break
    # A draw varies less than the toss between a win and a loss that the model takes it for.
    dispersion = max(0.05, 1 - draws.sum() / 4 / ((games * spread).sum() + 1))
    matches = np.bincount(first, games, size) + np.bincount(second, games, size)
    return Ratings(names, strength * ELO_PER_NAT, covariance * dispersion * ELO_PER_NAT**2, matches.astype(int))


@dataclass(frozen=True)
class _Pairs:
    """Who has met whom, by their places. Strengths are in nats, and the first player's is held at 0."""

    first: np.ndarray  # [E]
    second: np.ndarray  # [E]
    size: int

    def gaps(self, strength: np.ndarray) -> np.ndarray:
        return strength[self.first] - strength[self.second]

    def chances(self, strength: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.clip(-self.gaps(strength), -25, 25)))

    def by_player(self, values: np.ndarray) -> np.ndarray:
        """[E] to [P]: each counts for its pair's first player, and against the second."""
        return np.bincount(self.first, values, self.size) - np.bincount(self.second, values, self.size)

    def covariance(self, weights: np.ndarray) -> np.ndarray:
        """[P, P], from each pair's information [E]."""
        links = np.bincount(self.first * self.size + self.second, weights, self.size**2).reshape(self.size, -1)
        information = -links - links.T
        np.fill_diagonal(information, -information.sum(1))
        return np.pad(_inverse(information[1:, 1:]), (1, 0))

    def likeliest(self, games: np.ndarray, points: np.ndarray, strength: np.ndarray, guide: np.ndarray) -> np.ndarray:
        """Newton's method from `strength`. `guide` is the covariance somewhere near."""
        for _ in range(_MOST_STEPS):
            chance = self.chances(strength)
            step = self._solve(games * chance * (1 - chance), self.by_player(points - games * chance), guide)
            largest = np.abs(self.gaps(step)).max()
            strength = strength + step * min(1, _LARGEST_STEP / max(largest, _TOLERANCE))
            if largest < 0.02:  # what is left is about its square
                break
        return strength

    def _solve(self, weights: np.ndarray, residual: np.ndarray, guide: np.ndarray) -> np.ndarray:
        """Roughly, by conjugate gradients that `guide` preconditions."""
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
    """Of a positive definite one, by halves. That is nearly all matrix products, and much faster than `inv`."""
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
