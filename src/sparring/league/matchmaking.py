"""Which past opponents to train against, which pairs to rate next, and which snapshot to retire."""

from collections.abc import Container

import numpy as np

from sparring.league.covariance import gap_variance
from sparring.league.plan import EvaluationPairing
from sparring.league.ratings import ELO_PER_NAT, Ratings
from sparring.league.store import LeagueEntry

RECENT_HALF_LIFE = 3  # snapshots
_REMEMBERED_MATCHES = 200
_FLOOR = 0.004  # the least weight of an opponent, where an even one has 1
_DECAY = 0.7  # the share of the old counts that is kept at each snapshot
_MATCHES_PER_PAIRING = 50
_MAX_RIVALS = 200  # bounds the search for the best pair


class WinRates:
    """A learning agent's recent score against each frozen opponent."""

    def __init__(self, records: dict[str, list[float]] | None = None) -> None:
        self.records = records or {}  # by opponent: matches and summed score

    def add(self, opponent: str, matches: int, score: float) -> None:
        old_matches, old_score = self.records.get(opponent, (0.0, 0.0))
        kept = (1 - 1 / _REMEMBERED_MATCHES) ** matches
        self.records[opponent] = [old_matches * kept + matches, old_score * kept + score]

    def decay(self) -> None:
        """Discounts old results as the agent changes. Otherwise a beaten opponent would hardly be retried."""
        self.records = {name: [_DECAY * matches, _DECAY * score] for name, (matches, score) in self.records.items()}

    def loss_rate(self, opponent: str) -> float:
        matches, score = self.records.get(opponent, (0.0, 0.0))
        return 1 - (score + 1) / (matches + 2)


def past_weights(names: list[str], choice: str, win_rates: WinRates, priority: float) -> dict[str, float]:
    """`names` are oldest first. Prioritised weights are those of AlphaStar's hard-opponent sampling, with a floor."""
    if choice == "recent":
        return {name: 0.5 ** (age / RECENT_HALF_LIFE) for age, name in enumerate(reversed(names))}
    if choice == "prioritised":
        return {name: (2 * win_rates.loss_rate(name)) ** priority + _FLOOR for name in names}
    return dict.fromkeys(names, 1.0)


def best_pairing(
    mode: str, ratings: Ratings, player: str, active: list[str], spent: set[frozenset[str]], *, own: bool
) -> EvaluationPairing | None:
    """The pairing that would narrow `player`'s interval most, among the `active` players and not in `spent`.

    It may be between two other players that link `player` to the anchor, unless `own` requires `player` to play.
    """
    index = ratings.places
    rated = [index[name] for name in active if name in index]
    rivals = np.union1d(rated[:: 1 + len(rated) // _MAX_RIVALS], [index[player]]).astype(int)
    sides = np.triu_indices(len(rivals), 1)
    first, second = (rivals[side] for side in sides)
    chance = 1 / (1 + np.exp(np.clip((ratings.elo[second] - ratings.elo[first]) / ELO_PER_NAT, -25, 25)))
    noise = ELO_PER_NAT**2 / (_MATCHES_PER_PAIRING * chance * (1 - chance))
    covariance = ratings.covariance.among(rivals)
    shared = covariance[rivals.searchsorted(index[player])]
    gains = (shared[sides[0]] - shared[sides[1]]) ** 2 / (noise + gap_variance(covariance, *sides))
    for place in np.argsort(-gains, kind="stable"):
        pair = ratings.names[first[place]], ratings.names[second[place]]
        if frozenset(pair) not in spent and (player in pair or not own):
            one, other = pair if pair[1] != player else pair[::-1]
            return EvaluationPairing(mode=mode, first=one, second=other)
    return None


def most_redundant(members: list[LeagueEntry], protected: Container[str | None]) -> str | None:
    """The entry whose two neighbours are closest in steps, so that the others stay spread over the run."""
    gaps = {
        entry.name: after.steps - before.steps
        for before, entry, after in zip(members, members[1:], members[2:], strict=False)
        if entry.name not in protected
    }
    return min(gaps, key=gaps.__getitem__, default=None)
