"""Matches between players, outside any run."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.acting.camera import SeriesCamera
from sparring.acting.series import play_series
from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.core.scores import score_interval
from sparring.league.plan import RANDOM
from sparring.league.players import Player
from sparring.league.ratings import Record
from sparring.league.standings import Standings, standings
from sparring.settings import whole_number
from sparring.training.seating import choose_game, load_players, seated


@dataclass(frozen=True)
class MatchResult:
    """For the first player. A draw scores 0.5, and `low` to `high` is the score's 95% interval."""

    wins: int
    draws: int
    losses: int
    score: float
    low: float
    high: float


def match(
    first: Where,
    second: Where,
    *,
    game: Where | None = None,
    matches: int = 100,
    seed: int = 0,
    mode: str | None = None,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
    replays: Where | None = None,
) -> MatchResult:
    """Play two players against each other, alternating sides. `game` defaults to the one they were trained for.

    The first 100 matches are stored in the folder `replays`, if one is given.
    """
    matches, seed = whole_number("matches", matches), whole_number("seed", seed)
    players = load_players([first, second], game, settings)
    (record,) = play_pairs(players, choose_game(players, game, settings), matches, seed, mode, greedy, replays)
    return MatchResult(record.wins, record.draws, record.losses, record.score, *score_interval(record.score, matches))


def tournament(
    names: Sequence[str],
    *,
    game: str | None,
    matches: int,
    seed: int,
    mode: str | None,
    greedy: bool,
    settings: Mapping[str, Any],
) -> Standings:
    """A round-robin. Ratings are pinned to `random` if it takes part, and otherwise to the first player."""
    players = list({player.name: player for player in load_players(names, game, settings)}.values())
    if len(players) < 2:
        raise SparringError("a tournament needs at least two different players")
    records = play_pairs(players, choose_game(players, game, settings), matches, seed, mode, greedy)
    labels = [player.name for player in players]
    return standings(records, labels, RANDOM if RANDOM in labels else labels[0])


def play_pairs(
    players: Sequence[Player],
    table: Mapping[str, Any],
    matches: int,
    seed: int,
    mode: str | None,
    greedy: bool,
    replays: Where | None = None,
) -> list[Record]:
    records = []
    with seated(players, table, matches, seed, mode, greedy, filmed=replays is not None) as (runner, entrants, index):
        if replays is not None:
            runner.camera = SeriesCamera(runner, Path(replays), game=table["name"])
        for first, second in itertools.combinations(entrants, 2):
            scores = play_series(runner, first, second, index, matches)
            records.append(Record(first.name, second.name, *(int((scores == score).sum()) for score in (1, 0.5, 0))))
    return records
