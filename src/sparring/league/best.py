"""Chooses the snapshot that `@best` names. It goes by the lower end of each interval, so luck does not decide."""

from collections.abc import Sequence

import numpy as np

from sparring.core.scores import Z_95
from sparring.league.plan import RANDOM
from sparring.league.ratings import Ratings, Returns, fit_ratings, return_intervals
from sparring.league.store import Kind, LeagueStore


def best_snapshot(store: LeagueStore, ratings: dict[str, Ratings] | None = None) -> str | None:
    """Uses the mode with the most results. A caller that has already fitted ratings can pass them, by mode."""
    snapshots = [entry.name for entry in store.members() if entry.kind == Kind.SNAPSHOT and not entry.retired]
    for mode in store.modes()[:1]:
        return best_rated((ratings or {}).get(mode) or fit_ratings(store.records(mode), RANDOM), snapshots)
    return best_return(store.returns(), snapshots)


def best_rated(ratings: Ratings, candidates: Sequence[str]) -> str | None:
    """The candidate whose 95% interval, measured from the candidates' mean rating, has the highest lower end.

    Measured from the anchor, every interval would be dominated by the uncertainty that the candidates share.
    """
    index = {name: place for place, name in enumerate(ratings.names)}
    places = np.array([index[name] for name in candidates if name in index], int)
    if not len(places):
        return None
    covariance = ratings.covariance[np.ix_(places, places)]
    shares = ratings.matches[places] / ratings.matches[places].sum()
    variances = covariance.diagonal() - 2 * covariance @ shares + shares @ covariance @ shares
    return ratings.names[places[np.argmax(ratings.elo[places] - Z_95 * np.sqrt(variances.clip(min=0)))]]


def best_return(returns: list[Returns], candidates: Sequence[str]) -> str | None:
    """The candidate whose mean return's 95% interval has the highest lower end. The newest wins a tie."""
    bounds = return_intervals(returns)
    rated = [name for name in reversed(candidates) if name in bounds]
    return max(rated, key=lambda name: bounds[name][0], default=None)
