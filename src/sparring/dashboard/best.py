"""Says which version of a run is the best, why, and how sure that is. The figures are those of `sparring league`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparring.league.ratings import Ratings, Returns, return_intervals
from sparring.league.store import LeagueEntry

_MOST_NAMED = 8  # of the unrated versions


@dataclass(frozen=True)
class Best:
    name: str
    sentences: list[str]


def describe_best(name: str, snapshots: Sequence[LeagueEntry], results: Ratings | list[Returns]) -> Best:
    """`snapshots` are those that still have a file, oldest first."""
    names = [entry.name for entry in snapshots]
    if isinstance(results, Ratings):
        rated = [own for own in names if own in results.places]
        figure, comparison = _by_rating(name, rated, results)
    else:
        returns = [own for own in results if own.name in names]
        rated = [own.name for own in returns]
        figure, comparison = _by_return(name, returns)
    sentences = [f"It is from step {snapshots[names.index(name)].steps:,}, and {figure}.", comparison]
    if unrated := [own for own in names if own not in rated]:
        earlier = f"{len(unrated) - _MOST_NAMED:,} earlier ones, and " if len(unrated) > _MOST_NAMED else ""
        listed = earlier + ", ".join(unrated[-_MOST_NAMED:])
        sentences.append(f"Not rated, so not compared: {listed}. `sparring tournament` compares any versions.")
    return Best(name, sentences)


def _by_rating(name: str, rated: list[str], ratings: Ratings) -> tuple[str, str]:
    place = ratings.places[name]
    elo, margin = ratings.elo[place], ratings.margins[place]
    figure = (
        f"rates {round(elo):,} Elo after {ratings.matches[place]:,.0f} matches, where random play is 0. "
        f"Its true rating is 95% likely to lie between {round(elo - margin):,} and {round(elo + margin):,}"
    )
    rival = max((own for own in rated if own != name), key=lambda own: ratings.elo[ratings.places[own]], default=None)
    if rival is None:
        return figure, "No other version is rated."
    weights = np.zeros(len(ratings.names))
    weights[[place, ratings.places[rival]]] = 1, -1
    gap, margin = ratings.difference(weights)
    comparison = _comparison(name, rival, gap, margin, f"{abs(gap):,.0f} ± {margin:,.0f} Elo")
    why = " A gap between two versions is known better than their distance from random play."
    return figure, comparison + why * bool(margin < ratings.margins[place])


def _by_return(name: str, returns: list[Returns]) -> tuple[str, str]:
    bounds, (own,) = return_intervals(returns), (own for own in returns if own.name == name)
    low, high = bounds[name]
    figure = f"earns {own.mean:.4g} a match over {own.matches:,} matches (95% interval {low:.4g} to {high:.4g})"
    rival = max((other for other in returns if other is not own), key=lambda other: other.mean, default=None)
    if rival is None:
        return figure, "No other version is rated."
    gap, margin = own.mean - rival.mean, float(np.hypot(high - own.mean, bounds[rival.name][1] - rival.mean))
    return figure, _comparison(name, rival.name, gap, margin, f"{abs(gap):.3g} ± {margin:.3g}")


def _comparison(name: str, rival: str, gap: float, margin: float, amount: str) -> str:
    if gap < 0:
        return f"Not sure: {rival} is {amount} higher, but its result is less certain, so {name} is the safer choice."
    if gap > margin:
        return f"Of the rated versions it is clearly the best: it leads the next, {rival}, by {amount}."
    return f"Not sure: it leads the next best, {rival}, by only {amount}, so {rival} may be as good."
