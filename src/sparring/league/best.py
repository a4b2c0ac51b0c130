"""Which snapshot `@best` names: the one that is best for certain, and not one that has had a little luck."""

from collections.abc import Sequence

import numpy as np

from sparring.core.scores import Z_95
from sparring.league.plan import RANDOM
from sparring.league.ratings import Ratings, fit_ratings
from sparring.league.returns import Returns, intervals
from sparring.league.store import Kind, LeagueStore


def best_snapshot(store: LeagueStore, ratings: dict[str, Ratings] | None = None) -> str | None:
    """It goes by the mode with the most results. `ratings` spares a caller who has fitted them the work."""
    snapshots = [member.name for member in store.members() if member.kind == Kind.SNAPSHOT and not member.retired]
    for mode in store.modes()[:1]:
        return best_rated((ratings or {}).get(mode) or fit_ratings(store.records(mode), RANDOM), snapshots)
    return best_return(store.returns(), snapshots)


def best_rated(ratings: Ratings, candidates: Sequence[str]) -> str | None:
    """The highest lower end of a 95% interval, measured from the candidates' mean.

    Measured from the anchor, the doubt in the chain of results that leads to all of them would drown their own.
    """
    index = {name: place for place, name in enumerate(ratings.names)}
    places = np.array([index[name] for name in candidates if name in index], int)
    if not len(places):
        return None
    covariance, shares = (
        ratings.covariance[np.ix_(places, places)],
        ratings.matches[places] / ratings.matches[places].sum(),
    )
    variances = covariance.diagonal() - 2 * covariance @ shares + shares @ covariance @ shares
    return ratings.names[places[np.argmax(ratings.elo[places] - Z_95 * np.sqrt(variances.clip(min=0)))]]


def best_return(returns: list[Returns], candidates: Sequence[str]) -> str | None:
    """The highest lower end of a mean return's 95% interval; of equals, the newest."""
    bounds = intervals(returns)
    return max(
        (name for name in reversed(candidates) if name in bounds), key=lambda name: bounds[name][0], default=None
    )
