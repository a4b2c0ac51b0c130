"""Matches between players, outside any run."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.core.intervals import mean_interval
from sparring.core.scores import score_interval
from sparring.evaluation.capture import SeriesCapture
from sparring.evaluation.seating import GameSource, choose_game, load_players, open_runner
from sparring.games.registry import played_on
from sparring.league.plan import RANDOM
from sparring.league.ratings import Record
from sparring.league.standings import Standings, standings
from sparring.players.loading import Player
from sparring.rollout.series import Series, play_series
from sparring.settings import whole_number


@dataclass(frozen=True)
class SideScore:
    team: int
    matches: int
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class TeamStat:
    """Each player's mean for a match, such as its goals. `low` to `high` is the 95% interval of the difference."""

    first: float
    second: float
    difference: float
    low: float
    high: float

    @staticmethod
    def of(values: np.ndarray, distinct: int) -> "TeamStat":  # [N, 2]
        mean, _, high = mean_interval(values[:, 0] - values[:, 1])
        margin = (high - mean) * math.sqrt(len(values) / distinct)  # a repeated game is no new evidence
        first, second = values.mean(axis=0).tolist()
        return TeamStat(first, second, mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class MatchResult:
    """The first player's results. A draw scores 0.5, and `low` to `high` is the score's 95% interval."""

    wins: int
    draws: int
    losses: int
    score: float
    low: float
    high: float
    distinct: int  # matches that did not repeat an earlier one move for move; the interval counts only these
    opening: int  # if above 0, matches had random openings, because the players would have repeated a few games
    played_on: str  # simulator, real game, or environment
    sides: list[SideScore]  # by the team that the first player took
    stats: dict[str, TeamStat] = field(default_factory=dict)  # those that the game gives for each team

    @staticmethod
    def of(series: Series, played_on: str, *, swapped: bool = False) -> "MatchResult":
        """With `swapped`, the results of the series' second player."""
        scores, teams = (1 - series.scores, series.rivals) if swapped else (series.scores, series.sides)

        def scored(matches: np.ndarray) -> tuple[float, float, float]:  # [N] bool
            score = float(scores[matches].mean())
            return score, *score_interval(score, len(series.new_games(among=matches)))

        wins, draws, losses = (int((scores == score).sum()) for score in (1, 0.5, 0))
        sides = [
            SideScore(team, int((teams == team).sum()), *scored(teams == team)) for team in sorted({*teams.tolist()})
        ]
        distinct, order = len(series.new_games()), [1, 0] if swapped else [0, 1]
        stats = {name: TeamStat.of(values[:, order], distinct) for name, values in series.team_stats.items()}
        return MatchResult(wins, draws, losses, *scored(teams >= 0), distinct, series.opening, played_on, sides, stats)

    def as_record(self, first: str, second: str, *, distinct: bool) -> Record:
        """The result as a record for ratings. If `distinct`, it is scaled down to the number of distinct matches."""
        played = self.wins + self.draws + self.losses
        matches = self.distinct if distinct else played
        wins, not_lost = (round(count * matches / played) for count in (self.wins, self.wins + self.draws))
        return Record(first, second, wins, not_lost - wins, matches - not_lost)


def match(
    first: Where,
    second: Where,
    *,
    game: GameSource | None = None,
    matches: int = 100,
    seed: int = 0,
    mode: str | None = None,
    greedy: bool = False,
    search: int | None = None,
    settings: Mapping[str, Any] | None = None,
    replays: Where | None = None,
    allow_changed_code: bool = False,
) -> MatchResult:
    """Play two players against each other, alternating sides. `game` defaults to the one they were trained for.

    The first player runs `search` simulations before each move. The first 100 matches are stored in `replays`.
    """
    matches, seed = whole_number("matches", matches), whole_number("seed", seed)
    players = load_players([first, second], game, settings)
    players[0] = players[0].searching(search)
    ordered = sorted(players, key=lambda player: player.name)  # so that both orders play the very same matches
    table = choose_game(players, game, settings, allow_changed_code)
    swapped = ordered[0] is not players[0]
    return play_pairs(ordered, table, matches, seed, mode, greedy, replays, swapped=swapped, source=game)[0]


@dataclass(frozen=True)
class Tournament(Standings):
    played_on: str


def tournament(
    players: Sequence[Where],
    *,
    game: GameSource | None = None,
    matches: int = 100,
    seed: int = 0,
    mode: str | None = None,
    greedy: bool = False,
    search: int | None = None,
    settings: Mapping[str, Any] | None = None,
    allow_changed_code: bool = False,
) -> Tournament:
    """A round-robin. Ratings are pinned to `random` if it takes part, and otherwise to the first player.

    With `search`, every run and policy file searches.
    """
    matches, seed = whole_number("matches", matches), whole_number("seed", seed)
    names = [players] if isinstance(players, str | os.PathLike) else players
    loaded = list({player.name: player for player in load_players(names, game, settings)}.values())
    if len(loaded) < 2:
        raise SparringError("a tournament needs at least two different players")
    if search is not None:  # if none has weights, the first one says so
        loaded = [own.searching(search) if own.agent or not any(p.agent for p in loaded) else own for own in loaded]
    results = play_pairs(loaded, choose_game(loaded, game, settings, allow_changed_code), matches, seed, mode, greedy)
    labels = [player.name for player in loaded]
    pairs = list(zip(results, itertools.combinations(labels, 2), strict=True))
    records, distinct = ([result.as_record(*pair, distinct=only) for result, pair in pairs] for only in (False, True))
    table = standings(records, labels, RANDOM if RANDOM in labels else labels[0], distinct)
    return Tournament(**vars(table), played_on=results[0].played_on)


def play_pairs(
    players: Sequence[Player],
    table: Mapping[str, Any],
    matches: int,
    seed: int,
    mode: str | None,
    greedy: bool,
    replays: Where | None = None,
    *,
    mirrored: bool = True,
    swapped: bool = False,
    source: GameSource | None = None,
) -> list[MatchResult]:
    """Plays a series for each pair, in the order of `itertools.combinations`. For `mirrored`, see `Series`."""
    with open_runner(
        players, table, matches, seed, mode, greedy, captured=replays is not None, source=source
    ) as opened:
        runner, seated_players, index = opened
        capture = runner.observer = (
            None if replays is None else SeriesCapture(runner, Path(replays), game=table["name"])
        )
        on_restart = capture.start_over if capture else lambda: None
        pairs = itertools.combinations(seated_players, 2)
        played = (
            play_series(runner, *pair, index, matches, mirrored=mirrored, on_restart=on_restart) for pair in pairs
        )
        return [MatchResult.of(series, played_on(table), swapped=swapped) for series in played]
