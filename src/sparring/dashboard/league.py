"""Reads a run's league for each mode: every version's rating, the trend of the ratings, and the win-rate matrix."""

import math
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.dashboard.best import Best, describe_best
from sparring.league.plan import RANDOM
from sparring.league.ratings import Ratings, Record, fit_ratings
from sparring.league.standings import best_snapshot
from sparring.league.store import DamagedLeagueError, Kind, LeagueEntry, LeagueStore

RECENT_RESULTS = 2000
_OUTCOMES = f"""
SELECT mode, max(side), total(score = 1 - side), total(score = side), total(score = 0.5)
FROM (SELECT mode, side, score FROM results ORDER BY number DESC LIMIT {RECENT_RESULTS}) GROUP BY mode
"""

Span = tuple[int, int]  # the first and the last index, among the versions and then the exploiters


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
    first_elo: float | None = None
    last_rated: str | None = None  # only if the last fifth has no rated version; `since_start` is then this one's


@dataclass(frozen=True)
class Outcomes:
    """The results of recent rated matches between two teams, by side."""

    side_wins: tuple[int, int] = (0, 0)
    draws: int = 0


@dataclass(frozen=True)
class ModeLeague:
    mode: str
    members: list[LeagueEntry]
    records: list[Record]
    versions: dict[str, list[Any]]  # columns: name, steps, elo, low, high, matches
    fixed: dict[str, float]  # the ratings of bots and imported players
    trend: Trend
    outcomes: Outcomes


def read_leagues(path: Path, *, has_begun: bool = True) -> tuple[list[ModeLeague], Best | None]:
    """Returns each mode, most played first, and `@best`. No lock is held while ratings are fitted."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=5)) as database:
            store = LeagueStore(database, path.name)
            if has_begun and not store.has_whole_pages(path):
                raise DamagedLeagueError(path.name)
            records = {mode: store.records(mode) for mode in store.modes()}
            members = store.members()
            outcomes = {
                mode: Outcomes((int(first), int(second)), int(draws))
                for mode, last_side, first, second, draws in (database.execute(_OUTCOMES) if records else [])
                if last_side == 1
            }
            ratings = {mode: fit_ratings(played, RANDOM) for mode, played in records.items()}
            best, results = best_snapshot(store, ratings), next(iter(ratings.values()), None) or store.returns()
    except (sqlite3.Error, ValueError) as error:
        raise SparringError(f"cannot read {path.name}: {error}") from None
    leagues = [_mode_league(mode, members, records[mode], ratings[mode], outcomes) for mode in ratings]
    snapshots = [member for member in members if member.kind == Kind.SNAPSHOT and not member.retired]
    return leagues, describe_best(best, snapshots, results) if best else None


def _mode_league(
    mode: str, members: list[LeagueEntry], records: list[Record], ratings: Ratings, outcomes: dict[str, Outcomes]
) -> ModeLeague:
    rated = [member for member in members if member.name in ratings.places]
    # After a crash a run goes back to its checkpoint, so the order of joining is not quite that of steps.
    snapshots = sorted((member for member in rated if member.kind == Kind.SNAPSHOT), key=lambda member: member.steps)
    indices = np.array([ratings.places[member.name] for member in snapshots], int)
    steps = np.array([member.steps for member in snapshots], int)
    elo, margins = ratings.elo[indices], ratings.margins[indices]
    columns = {"steps": steps, "elo": elo, "low": elo - margins, "high": elo + margins}
    versions = {name: column.tolist() for name, column in (columns | {"matches": ratings.matches[indices]}).items()}
    versions["name"] = [member.name for member in snapshots]
    fixed = {
        m.name: float(ratings.elo[ratings.places[m.name]]) for m in rated if m.kind in (Kind.BUILT_IN, Kind.IMPORTED)
    }
    trend = trend_of(ratings, indices, steps, max((m.steps for m in members if m.kind == Kind.SNAPSHOT), default=0))
    return ModeLeague(mode, members, records, versions, fixed, trend, outcomes.get(mode, Outcomes()))


def trend_of(ratings: Ratings, indices: np.ndarray, steps: np.ndarray, last_steps: int) -> Trend:
    """`indices` [V] locate the versions in `ratings`, oldest first, and `steps` [V] says when each was saved.

    `last_steps` is that of the newest version, rated or not.
    Versions share most of their uncertainty, which lies in the chain of results that links them to the anchor. So a
    difference between them is known far better than their own intervals suggest.
    """
    if len(indices) < 2 or steps[0] >= 0.8 * steps[-1]:
        return Trend(len(indices))
    age = steps / last_steps
    newest, middle = indices[age >= min(0.8, age[-1])], indices[(age >= 0.4) & (age <= 0.6)]

    def gain_over(earlier: np.ndarray) -> Gain:
        weights = np.zeros(len(ratings.names))
        weights[newest] += ratings.matches[newest] / ratings.matches[newest].sum()
        weights[earlier] -= ratings.matches[earlier] / ratings.matches[earlier].sum()
        return Gain(*ratings.difference(weights))

    last_rated = ratings.names[indices[-1]] if age[-1] < 0.8 else None
    since_halfway = gain_over(middle) if len(middle) and not last_rated else None
    return Trend(len(indices), gain_over(indices[:1]), since_halfway, float(ratings.elo[indices[0]]), last_rated)


def win_matrix(
    members: list[LeagueEntry], records: list[Record], size: int, spans: Sequence[Span] = ()
) -> dict[str, Any]:
    """Each fixed opponent has a row. Then come about `size` groups of neighbouring versions, from `spans` if given.

    `results[row][column]` is the row's wins, draws and losses against the column.
    """
    played = {name for record in records for name in (record.first, record.second)}
    fixed = [m.name for m in members if m.kind in (Kind.BUILT_IN, Kind.IMPORTED) and m.name in played]
    trained = [m for kind in (Kind.SNAPSHOT, Kind.EXPLOITER) for m in members if m.kind == kind and m.name in played]
    wanted = [p for p in range(len(trained)) if not spans or any(first <= p <= last for first, last in spans)]
    pools = _pooled(wanted, trained, math.ceil(len(wanted) / size))

    names = [[name] for name in fixed] + [[trained[index].name for index in pool] for pool in pools]
    group_of = {name: group for group, pool in enumerate(names) for name in pool}
    rows = [
        (group_of[record.first], group_of[record.second], record.wins, record.draws, record.losses)
        for record in records
        if record.first in group_of and record.second in group_of
    ]
    counts = np.array(rows, int).reshape(-1, 5)
    results = np.zeros((len(names), len(names), 3), int)
    np.add.at(results, (counts[:, 0], counts[:, 1]), counts[:, 2:])
    results = results + results.transpose(1, 0, 2)[..., ::-1]
    results[np.diag_indices(len(names))] = 0  # a group's wins over itself are also its losses

    group_spans = [None] * len(fixed) + [(pool[0], pool[-1]) for pool in pools]
    groups = [{"first": pool[0], "last": pool[-1], "span": span} for pool, span in zip(names, group_spans, strict=True)]
    return {"groups": groups, "results": results.tolist()}


def _pooled(indices: list[int], members: list[LeagueEntry], max_size: int) -> list[list[int]]:
    """Groups up to `max_size` neighbours of one kind."""
    pools: list[list[int]] = []
    for index in indices:
        follows = pools and pools[-1][-1] == index - 1 and members[index - 1].kind == members[index].kind
        if follows and len(pools[-1]) < max_size:
            pools[-1].append(index)
        else:
            pools.append([index])
    return pools
