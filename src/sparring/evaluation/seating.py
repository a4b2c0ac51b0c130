"""Sets up a match outside a run: loads the players, reconciles their game settings, and seats them in the game."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from sparring.config.loading import apply_overrides, game_name, game_source, merge
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.core.search import mcts_simulations
from sparring.core.secret_args import HIDDEN, secrets_in, shared_game, with_hidden_filled, without_addresses
from sparring.core.spec import GameSpec
from sparring.games.fingerprints.check import CodeCheck
from sparring.games.registry import (
    make_game,
    options_of,
    require_chosen_simulator,
    slots_for,
    trained_table,
    without_run_keys,
)
from sparring.league.plan import RANDOM, SCRIPTED
from sparring.own_code.store import with_names
from sparring.players.loading import Player, load_player, no_such_player, require_same_code
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.external_seats import seat, seat_random
from sparring.rollout.planning import seat_mcts
from sparring.rollout.runner import MatchRunner
from sparring.settings import parse_settings, suggest
from sparring.storage.folder import RunFolder

Table = dict[str, Any]
GameSource = Where | Callable[..., Any]  # a GAME, or a class or function that makes one
MAX_MATCHES = 10_000_000
_SLOTS = 64


def load_players(names: Sequence[Where], game: GameSource | None, settings: Mapping[str, Any] | None) -> list[Player]:
    given = _user_table(game, settings)
    return [load_player(os.fspath(name), given, bots=True) for name in names]


def choose_game(
    players: Sequence[Player],
    game: GameSource | None,
    settings: Mapping[str, Any] | None,
    allow_changed_code: bool = False,
    view_of: Player | None = None,
) -> dict[str, Any]:
    """The `[game]` table for the match. It does not depend on the order of the players.

    Keys that the user has not set come from the players that sparring trained for the game, or else from imported
    players that name it. The game takes its view from one of those: from `view_of`, if it is among them.
    """
    given = _user_table(game, settings)
    with_game = [player for player in players if player.model and "name" in player.model.game]
    own = [player for player in with_game if not player.foreign]
    if "name" in given:
        own = [player for player in own if player.model and player.model.game["name"] == given["name"]]
    tables: dict[str, dict[str, Any]] = {}
    # Trusted players go first, because an untrusted file may name only code that they or the user have named.
    for player in sorted(own if own or game else with_game, key=lambda player: (not player.trusted, player.name)):
        approved = merge(next(iter(tables.values()), {}), given)
        table = without_run_keys(player.game(approved) or {})
        if not player.trusted and any(secrets_in({"name": table.get("name"), **approved})):
            table = without_addresses(table)
        table = with_hidden_filled(table, approved)
        tables[player.name] = table if player.foreign else trained_table(merge(table, given))
    if not tables and "name" not in given:
        for player in players:
            if player.model is None and player.name not in (RANDOM, SCRIPTED) and not mcts_simulations(player.name):
                raise SparringError(f"{no_such_player(player.name)}; for one of a game's bots, add --game")
        raise SparringError("no player says which game this is; name it with --game")
    if view_of and view_of.name in tables:
        tables = {view_of.name: tables[view_of.name]} | tables
    table = _common_table(tables, given) if tables else given
    require_same_code(players, table, CodeCheck(allow_changed_code))
    return table


@contextmanager
def open_runner(
    players: Sequence[Player],
    table: Mapping[str, Any],
    matches: int,
    seed: int,
    mode: str | None,
    greedy: bool,
    *,
    contested: bool = True,
    captured: bool = False,
    source: GameSource | None = None,
) -> Iterator[tuple[MatchRunner, list[SeatedPlayer], int]]:
    """Makes the game, and yields its runner, the seated players and the mode's index.

    With `contested`, the mode must have two teams or more. Rewards are computed only if `captured`, or for a search.
    `source` is the GAME that the user named.
    """
    if not 1 <= matches <= MAX_MATCHES:
        raise SparringError(f"matches is {matches}; it must be from 1 to {MAX_MATCHES:,}")
    if seed < 0:
        raise SparringError(f"seed is {seed}; it must not be negative")
    for player in players:
        if player.real_game:
            require_chosen_simulator(table, f"{player.name} was trained")
    rng, slots = np.random.default_rng(seed), slots_for(table, min(matches, _SLOTS))
    with closing(make_game(table, slots)) as game, _one_thread():
        index = mode_index(game.spec, table, mode)
        mode, seating = list(game.spec.modes.items())[index]
        if contested and seating.team_count < 2:
            raise SparringError(
                f"mode {mode!r} of {table['name']} has one team, so there is nobody to play against; "
                "`sparring evaluate PLAYER` gives its return"
            )
        runner = MatchRunner(game, slots, rng)
        is_rewarded = captured or any(player.search for player in players)
        runner.rewards.weigh(
            reward_weights(players, table, game.spec, source) if is_rewarded else dict.fromkeys(game.spec.rewards, 0)
        )
        yield runner, [seated_player(player, runner, table, rng, greedy) for player in players], index


def mode_index(spec: GameSpec, table: Mapping[str, Any], mode: str | None) -> int:
    """By default the first."""
    modes = list(spec.modes)
    if mode is not None and mode not in modes:
        raise SparringError(f"{table['name']} has no mode {mode!r} with these settings; {suggest(mode, modes)}")
    return 0 if mode is None else modes.index(mode)


def reward_weights(
    players: Sequence[Player], table: Mapping[str, Any], spec: GameSpec, source: GameSource | None = None
) -> dict[str, float]:
    """The final weights of the first local run among the players, whose value estimates are in their units.

    Without one, they are those of the preset or file `source`.
    """
    for player in sorted(players, key=lambda player: not player.search):
        for path in (player.source, player.source.rsplit("@", 1)[0]) if player.agent and player.trusted else ():
            with suppress(SparringError, OSError):
                config = parse_settings(Config, RunFolder.existing(path).read_config())
                if config.game.get("name") == table["name"]:
                    return _final_weights(config, spec)
    rewards = {} if source is None else game_source(game_name(source)).get("rewards", {})
    return _final_weights(parse_settings(Config, {"game": dict(table), "rewards": rewards}), spec)


def _final_weights(config: Config, spec: GameSpec) -> dict[str, float]:
    return {term: config.rewards[term][-1] if term in config.rewards else own for term, own in spec.rewards.items()}


def _user_table(game: GameSource | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The part of the `[game]` table that the user gave, as a game's name or file and as settings."""
    for key in settings or {}:
        if not key.startswith("game."):
            raise SparringError(f"{key} is a setting for training; here only game.KEY can be set")
    table = {} if game is None else game_source(game_name(game)).get("game", {})
    return apply_overrides({"game": table}, with_names(settings))["game"]


def seated_player(
    player: Player, runner: MatchRunner, table: Mapping[str, Any], rng: np.random.Generator, greedy: bool
) -> SeatedPlayer:
    name, bots = player.name, runner.spec.bots
    if player.model:
        return seat(name, player.vetted(table), runner, table, rng, greedy=greedy, search=player.search)
    if simulations := mcts_simulations(name):
        return seat_mcts(name, simulations, runner, rng)
    if name == RANDOM:
        return seat_random(runner, table, rng)
    if name != SCRIPTED and name not in bots:
        raise SparringError(f"{no_such_player(name)}. The bots of {table['name']} are: {', '.join(bots) or 'none'}")
    if not bots:
        raise SparringError(f"{table['name']} has no scripted bot; play against random or another run")
    return SeatedPlayer(name, bot=0 if name == SCRIPTED else bots.index(name))


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _common_table(tables: dict[str, Table], given: Table) -> Table:
    """Merges the players' tables under the user's, `given`. Keys that cannot affect a result come from the first."""
    tables = {player: _overridden(table, given) for player, table in tables.items()}
    _require_same(tables, "name", "name the game with --game")
    options = {player: options_of(table) for player, table in tables.items()}
    first, *others = options.values()
    settled = first.settle(others)
    # Whether a player can keep its view is decided when it is seated.
    free = {*settled, *first.view_fields, *first.training_keys, *first.local_keys}
    name = {"name": next(iter(tables.values()))["name"]}
    rules = {player: name | own.model_dump(mode="json", exclude=free) for player, own in options.items()}
    for key in next(iter(rules.values())):
        _require_same(rules, key, f"choose with --set game.{key}=VALUE")
    return _overridden(next(iter(tables.values())), settled | given)


def _overridden(table: Table, top: Table) -> Table:
    """`table` with `top` over it. View keys that clash are dropped, such as a padding too small for the modes."""
    merged = merge(table, top)
    try:
        options_of(merged)
    except SparringError:
        view = options_of({"name": merged["name"]}).view_fields
        return merge({key: value for key, value in table.items() if key not in view}, top)
    return merged


def _require_same(tables: dict[str, Table], key: str, fix: str) -> None:
    values = [table[key] for table in tables.values()]
    if values.count(values[0]) < len(values):
        shown = {player: json.dumps(shared_game(table)[key]) for player, table in tables.items()}
        each = " and ".join(f"{text} for {player}" for player, text in shown.items())
        if len(set(shown.values())) == 1:
            each, fix = f"{each}, and what is {HIDDEN} differs", f"choose with --set game.{key}.KEY=VALUE"
        raise SparringError(f"game.{key} is {each}; {fix}")
