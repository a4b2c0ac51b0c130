"""What a run's league says, mode by mode: every version's rating, and which way they are going."""

import math
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.scores import Z_95
from sparring.league.best import best_snapshot
from sparring.league.plan import RANDOM
from sparring.league.ratings import Ratings, Record, fit_ratings
from sparring.league.store import Kind, LeagueStore, Member

RECENT_RESULTS = 2000
_OUTCOMES = f"""
SELECT mode, max(side), total(score = 1 - side), total(score = side), total(score = 0.5)
FROM (SELECT mode, side, score FROM results ORDER BY number DESC LIMIT {RECENT_RESULTS}) GROUP BY mode
"""


@dataclass(frozen=True)
class Gain:
    """A difference in Elo, and half the width of its 95% interval."""

    elo: float
    margin: float


@dataclass(frozen=True)
class Trend:
    """The versions of the run's last fifth, against the first version and against those of the middle fifth."""

    versions: int = 0
    since_start: Gain | None = None
    since_halfway: Gain | None = None


@dataclass(frozen=True)
class Outcomes:
    """Of recent rated matches between two teams."""

    side_wins: tuple[int, int] = (0, 0)
    draws: int = 0


@dataclass(frozen=True)
class Ladder:
    mode: str
    members: list[Member]
    records: list[Record]
    versions: dict[str, list[Any]]  # columns: name, steps, elo, low, high, matches
    fixed: dict[str, float]  # the ratings of bots and imported players
    trend: Trend
    outcomes: Outcomes


def read_ladders(path: Path) -> tuple[list[Ladder], str | None]:
    """The most played mode first, and `@best`. The file is only read, and no lock is held while ratings are fitted."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=5)) as database:
            store = LeagueStore(database, path.name)
            records = {mode: store.records(mode) for mode in store.modes()}
            members = store.members()
            outcomes = {
                mode: Outcomes((int(first), int(second)), int(draws))
                for mode, last_side, first, second, draws in (database.execute(_OUTCOMES) if records else [])
                if last_side == 1
            }
            ratings = {mode: fit_ratings(played, RANDOM) for mode, played in records.items()}
            best = best_snapshot(store, ratings)
    except (sqlite3.Error, ValueError) as error:
        raise SparringError(f"cannot read {path.name}: {error}") from None
    return [
        _ladder(mode, members, records[mode], own, outcomes.get(mode, Outcomes())) for mode, own in ratings.items()
    ], best


def _ladder(mode: str, members: list[Member], records: list[Record], ratings: Ratings, outcomes: Outcomes) -> Ladder:
    index = {name: place for place, name in enumerate(ratings.names)}
    rated = [member for member in members if member.name in index]
    # After a crash a run goes back to its checkpoint, so the order of joining is not quite that of steps.
    snapshots = sorted((member for member in rated if member.kind == Kind.SNAPSHOT), key=lambda member: member.steps)
    places = np.array([index[member.name] for member in snapshots], int)
    steps = np.array([member.steps for member in snapshots], int)
    elo, margins = ratings.elo[places], ratings.margins[places]
    columns = {"steps": steps, "elo": elo, "low": elo - margins, "high": elo + margins}
    versions = {name: column.tolist() for name, column in (columns | {"matches": ratings.matches[places]}).items()}
    versions["name"] = [member.name for member in snapshots]
    fixed = {m.name: float(ratings.elo[index[m.name]]) for m in rated if m.kind in (Kind.BUILT_IN, Kind.IMPORTED)}
    return Ladder(mode, members, records, versions, fixed, trend_of(ratings, places, steps), outcomes)


def trend_of(ratings: Ratings, places: np.ndarray, steps: np.ndarray) -> Trend:
    """`places` [V] are the versions' in `ratings`, oldest first, and `steps` [V] says when each was taken.

    Versions share most of their doubt, which lies in the chain of results that links them to the anchor. So a
    difference between them is known far better than their own intervals suggest.
    """
    if len(places) < 2 or steps[0] >= 0.8 * steps[-1]:
        return Trend(len(places))
    age = steps / steps[-1]
    newest, middle = places[age >= 0.8], places[(age >= 0.4) & (age <= 0.6)]

    def gain_over(earlier: np.ndarray) -> Gain:
        weights = np.zeros(len(ratings.names))
        weights[newest] += ratings.matches[newest] / ratings.matches[newest].sum()
        weights[earlier] -= ratings.matches[earlier] / ratings.matches[earlier].sum()
        return Gain(float(weights @ ratings.elo), Z_95 * math.sqrt(max(0, weights @ ratings.covariance @ weights)))

    return Trend(len(places), gain_over(places[:1]), gain_over(middle) if len(middle) else None)
