"""Makes a game ready for players that come from anywhere, each with its own settings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from sparring.acting.controllers import Entrant
from sparring.acting.guests import seat
from sparring.acting.runner import MatchRunner
from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import make_game, slots_for, without_run_keys
from sparring.league.own_code import require_same_code
from sparring.league.plan import RANDOM, SCRIPTED
from sparring.league.players import Player, load_player, no_such_player
from sparring.policy.agent import Agent
from sparring.run.config import Config
from sparring.run.folder import RunFolder
from sparring.run.loading import apply_overrides, game_source, merge
from sparring.settings import parse_settings, suggest

MOST_MATCHES = 10_000_000
_SLOTS = 64


def load_players(names: Sequence[Where], game: Where | None, settings: Mapping[str, Any] | None) -> list[Player]:
    named = _named_table(game, settings)
    return [load_player(os.fspath(name), named, bots=True) for name in names]


def choose_game(
    players: Sequence[Player], game: Where | None, settings: Mapping[str, Any] | None, allow_changed_code: bool = False
) -> dict[str, Any]:
    """The `[game]` table to play by. What `game` leaves unsaid comes from the first player trained for it."""
    named = _named_table(game, settings)
    if game is not None:
        own = [player for player in players if player.contender and not player.foreign]
        candidates = [p for p in own if p.contender and p.contender.game.get("name") == named.get("name")]
    else:
        candidates = sorted(players, key=lambda player: player.foreign)
    trained = next((table for player in candidates if (table := player.game(named))), None)
    if trained is None and game is None:
        for player in players:
            if player.contender is None and player.name not in (RANDOM, SCRIPTED):
                raise SparringError(f"{no_such_player(player.name)}; for one of a game's bots, add --game")
        raise SparringError("no player says which game this is; name it with --game")
    table = merge(without_run_keys(trained or {}), named)
    require_same_code(players, table, CodeCheck(allow_changed_code))
    return table


@contextmanager
def seated(
    players: Sequence[Player],
    table: Mapping[str, Any],
    matches: int,
    seed: int,
    mode: str | None,
    greedy: bool,
    *,
    contested: bool = True,
    filmed: bool = False,
) -> Iterator[tuple[MatchRunner, list[Entrant], int]]:
    """The game made ready, the players' entrants, and the mode's index. Rewards are worked out only if `filmed`."""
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
        if contested and game.spec.modes[mode].team_count < 2:
            raise SparringError(f"mode {mode!r} of {table['name']} has one team, so there is nobody to play against")
        runner = MatchRunner(game, slots, rng)
        weights = (
            game.spec.rewards | _trained_weights(players, table) if filmed else dict.fromkeys(game.spec.rewards, 0.0)
        )
        runner.weigh_rewards(weights)
        yield runner, [_entrant(player, runner, table, rng, greedy) for player in players], modes.index(mode)


def _trained_weights(players: Sequence[Player], table: Mapping[str, Any]) -> dict[str, float]:
    """The final reward weights of the first local run among the players: its value estimates are in their units."""
    for player in players:
        for path in (player.name, player.name.rsplit("@", 1)[0]) if player.agent and player.trusted else ():
            with suppress(SparringError, OSError):
                config = parse_settings(Config, RunFolder.existing(path).read_config())
                if config.game.get("name") == table["name"]:
                    return {term: schedule[-1] for term, schedule in config.rewards.items()}
    return {}


def _named_table(game: Where | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """As much of the `[game]` table as the user has written."""
    for key in settings or {}:
        if not key.startswith("game."):
            raise SparringError(f"{key} is a setting for training; here only game.KEY can be set")
    table = {} if game is None else game_source(os.fspath(game)).get("game", {})
    return apply_overrides({"game": table}, settings or {})["game"]


def _entrant(
    player: Player, runner: MatchRunner, table: Mapping[str, Any], rng: np.random.Generator, greedy: bool
) -> Entrant:
    name, bots = player.name, runner.spec.bots
    if player.contender:
        contender = player.vetted(table)
        if player.told and isinstance(contender, Agent) and contender.game["name"] == table["name"]:
            with suppress(SparringError):  # one that does not fit the game as it was told keeps its own settings
                contender.require_fit(runner.spec, name)
                contender.game = merge(contender.game, player.told)
        return seat(name, contender, runner, table, rng, greedy=greedy)
    if name == RANDOM:
        return Entrant.random(name, runner.spec, rng)
    if name != SCRIPTED and name not in bots:
        raise SparringError(f"{no_such_player(name)}. The bots of {table['name']} are: {', '.join(bots) or 'none'}")
    if not bots:
        raise SparringError(f"{table['name']} has no scripted bot; play against random or another run")
    return Entrant(name, bot=0 if name == SCRIPTED else bots.index(name))


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
