"""Matches between players, outside any run."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sparring.acting.controllers import Entrant
from sparring.acting.runner import MatchRunner
from sparring.acting.series import play_series
from sparring.core.errors import SparringError
from sparring.core.scores import score_interval
from sparring.games.registry import make_game, slots_for
from sparring.league.plan import RANDOM
from sparring.league.players import Player, load_player
from sparring.league.ratings import Record
from sparring.league.standings import Standings, standings
from sparring.run.loading import apply_overrides, game_source, merge
from sparring.settings import suggest

MOST_MATCHES = 10_000_000
_SLOTS = 64
Where = str | os.PathLike[str]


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
) -> MatchResult:
    """Play two players against each other, alternating sides. `game` defaults to the one they were trained for."""
    players = [load_player(os.fspath(player)) for player in (first, second)]
    (record,) = play_pairs(players, choose_game(players, game, settings), matches, seed, mode, greedy)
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
    players = list({player.name: player for player in map(load_player, names)}.values())
    if len(players) < 2:
        raise SparringError("a tournament needs at least two different players")
    records = play_pairs(players, choose_game(players, game, settings), matches, seed, mode, greedy)
    labels = [player.name for player in players]
    return standings(records, labels, RANDOM if RANDOM in labels else labels[0])


def choose_game(players: Sequence[Player], game: Where | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `[game]` table to play by. What `game` leaves unsaid comes from the first player trained for it."""
    if game is None:
        table = next((table for player in players if (table := player.game())), None)
        if table is None:
            raise SparringError("no player says which game this is; name it with --game")
    else:
        table = game_source(os.fspath(game)).get("game", {})
        trained = [player.agent.game for player in players if player.agent]
        table = merge(next((other for other in trained if other["name"] == table.get("name")), {}), table)
    for key in settings or {}:
        if not key.startswith("game."):
            raise SparringError(f"{key} is a setting for training; here only game.KEY can be set")
    return apply_overrides({"game": table}, settings or {})["game"]


def play_pairs(
    players: Sequence[Player], table: Mapping[str, Any], matches: int, seed: int, mode: str | None, greedy: bool
) -> list[Record]:
    if not 1 <= matches <= MOST_MATCHES:
        raise SparringError(f"matches is {matches}; it must be from 1 to {MOST_MATCHES:,}")
    if seed < 0:
        raise SparringError(f"seed is {seed}; it must not be negative")
    rng, slots = np.random.default_rng(seed), slots_for(table, min(matches, _SLOTS))
    with closing(make_game(table, slots)) as game, _one_thread():
        modes = list(game.spec.modes)
        mode = modes[0] if mode is None else mode
        if mode not in modes:
            raise SparringError(f"{table['name']} has no mode {mode!r} with these settings; {suggest(mode, modes)}")
        if game.spec.modes[mode].team_count < 2:
            raise SparringError(f"mode {mode!r} of {table['name']} has one team, so there is nobody to play against")
        runner = MatchRunner(game, slots, rng)
        runner.weigh_rewards(dict.fromkeys(game.spec.rewards, 0.0))
        entrants = [_entrant(player, runner, table["name"], rng, greedy) for player in players]
        records = []
        for first, second in itertools.combinations(entrants, 2):
            scores = play_series(runner, first, second, modes.index(mode), matches)
            records.append(Record(first.name, second.name, *(int((scores == score).sum()) for score in (1, 0.5, 0))))
    return records


def _entrant(player: Player, runner: MatchRunner, game: str, rng: np.random.Generator, greedy: bool) -> Entrant:
    if player.agent:
        player.agent.require_fit(runner.spec, player.name)
        return Entrant.frozen(player.name, player.agent, runner.lane_count, rng, greedy=greedy)
    if player.name == RANDOM:
        return Entrant.random(player.name, runner.spec, rng)
    if not runner.spec.bots:
        raise SparringError(f"{game} has no scripted bot; play against random or another run")
    return Entrant(player.name, bot=0)


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
