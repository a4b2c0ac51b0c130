"""The league table: ratings, head-to-head scores, and cycles among the results."""

import math
from dataclasses import dataclass

import numpy as np

from sparring.league.ratings import Record, fit_ratings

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
    rated = set(ratings.names)
    return Standings(
        players=sorted(players, key=lambda player: -player.rating),
        unrated=[name for name in names if name not in rated],
        scores=scores,
        cycles=_cycles(among, names),
    )


def _cycles(records: list[Record], names: list[str]) -> list[tuple[str, str, str]]:
    index = {name: place for place, name in enumerate(names)}
    beats = np.zeros((len(names), len(names)), np.float32)
    for record in records:
        if abs(record.wins - record.losses) > _CLEAR_WIN * math.sqrt(record.wins + record.losses):
            winner = record if record.wins > record.losses else record.reversed()
            beats[index[winner.first], index[winner.second]] = 1
    found: dict[frozenset[int], tuple[str, str, str]] = {}
    for first, last in zip(*np.nonzero((beats @ beats) * beats.T), strict=True):
        middle = int((beats[first] * beats[:, last]).argmax())
        found.setdefault(frozenset((first, middle, last)), (names[first], names[middle], names[last]))
        if len(found) == _MAX_CYCLES:
            break
    return list(found.values())
