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

    def information(weights: np.ndarray) -> np.ndarray:
        """[P - 1, P - 1], without the anchor."""
        links = np.bincount(first * size + second, weights, size * size).reshape(size, size)
        links = links + links.T
        return (np.diag(links.sum(1)) - links)[1:, 1:]

    strength, covariance = np.zeros(size), np.zeros((size, size))
    for _ in range(100):
        chance = 1 / (1 + np.exp(np.clip(strength[second] - strength[first], -25, 25)))
        spread = chance * (1 - chance)
        covariance[1:, 1:] = np.linalg.inv(information(games * spread))
        virtual = games * spread * gap_variance(covariance, first, second) * prior
        surprise = points + virtual / 2 - (games + virtual) * chance
        gradient = np.bincount(first, surprise, size) - np.bincount(second, surprise, size)
        step = np.concatenate([[0], np.linalg.solve(information((games + virtual) * spread), gradient[1:])])
        largest = np.abs(step[first] - step[second]).max()
        strength += step * min(1, _LARGEST_STEP / max(largest, _TOLERANCE))
        if largest < _TOLERANCE:
            break
    # A draw varies less than the toss between a win and a loss that the model takes it for.
    dispersion = max(0.05, 1 - draws.sum() / 4 / ((games * spread).sum() + 1))
    matches = np.bincount(first, games, size) + np.bincount(second, games, size)
    return Ratings(names, strength * ELO_PER_NAT, covariance * dispersion * ELO_PER_NAT**2, matches.astype(int))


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
