"""The league table: ratings, head-to-head scores, cycles among the results, and the snapshot that `@best` names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparring.core.scores import Z_95
from sparring.league.plan import RANDOM
from sparring.league.ratings import Ratings, Record, Returns, fit_ratings, return_intervals
from sparring.league.store import Kind, LeagueStore

_CLEAR_WIN = 3.0  # standard errors; a large league has so many pairs that the usual 2 would find cycles in noise
_MAX_CYCLES = 5


@dataclass(frozen=True)
class Standing:
    name: str
    rating: float
    low: float
    high: float
    matches: int


@dataclass(frozen=True)
class Standings:
    players: list[Standing]  # strongest first
    unrated: list[str]
    scores: dict[str, dict[str, float]]  # row against column, for pairs that have met
    cycles: list[tuple[str, str, str]]  # each clearly beats the next, and the last beats the first


def standings(records: list[Record], names: list[str], anchor: str, distinct: list[Record] | None = None) -> Standings:
    """The table of the players in `names`. Other players' results still inform the ratings.

    Each pair has at most one record. If `records` include repeated games, the ratings use `distinct` instead.
    """
    ratings = fit_ratings(distinct or records, anchor)
    shown = set(names)
    players = [
        Standing(name, float(elo), float(elo - margin), float(elo + margin), int(matches))
        for name, elo, margin, matches in zip(ratings.names, ratings.elo, ratings.margins, ratings.matches, strict=True)
        if name in shown
    ]
    among = [record for record in records if record.matches and record.first in shown and record.second in shown]
    scores: dict[str, dict[str, float]] = {name: {} for name in names}
    for record in among:
        scores[record.first][record.second] = record.score
        scores[record.second][record.first] = 1 - record.score
    return Standings(
        players=sorted(players, key=lambda player: -player.rating),
        unrated=[name for name in names if name not in ratings.places],
        scores=scores,
        cycles=_cycles(among, names),
    )


def _cycles(records: list[Record], names: list[str]) -> list[tuple[str, str, str]]:
    beaten: dict[str, set[str]] = {name: set() for name in names}
    beaten_by: dict[str, set[str]] = {name: set() for name in names}
    for record in records:
        if abs(record.wins - record.losses) > _CLEAR_WIN * math.sqrt(record.wins + record.losses):
            winner = record if record.wins > record.losses else record.reversed()
            beaten[winner.first].add(winner.second)
            beaten_by[winner.second].add(winner.first)
    place = {name: place for place, name in enumerate(names)}.__getitem__
    found: dict[frozenset[str], tuple[str, str, str]] = {}
    for first in names:
        for last in sorted(beaten_by[first], key=place):
            if len(found) < _MAX_CYCLES and (middles := beaten[first] & beaten_by[last]):
                cycle = first, min(middles, key=place), last
                found.setdefault(frozenset(cycle), cycle)
    return list(found.values())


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
    places = np.array([ratings.places[name] for name in candidates if name in ratings.places], int)
    if not len(places):
        return None
    shares = np.bincount(places, ratings.matches[places], len(ratings.names)) / ratings.matches[places].sum()
    with_mean = ratings.covariance @ shares
    variances = (ratings.covariance.variances[0] - 2 * with_mean + shares @ with_mean)[places]
    return ratings.names[places[np.argmax(ratings.elo[places] - Z_95 * np.sqrt(variances.clip(min=0)))]]


def best_return(returns: list[Returns], candidates: Sequence[str]) -> str | None:
    """The candidate whose mean return's 95% interval has the highest lower end. The newest wins a tie."""
    bounds = return_intervals(returns)
    rated = [name for name in reversed(candidates) if name in bounds]
    return max(rated, key=lambda name: bounds[name][0], default=None)
