"""Seats a player with its own view and pace, or refuses it. `host` is the table of the game being played."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import OWN_VIEW, SupportsExtraViews
from sparring.core.spec import DEFAULT, GameSpec, View
from sparring.games.common.extras import require_extra
from sparring.games.common.loading import warn_once
from sparring.games.registry import complete_game_table, onnx_view, options_of, without_local_keys
from sparring.league.plan import RANDOM
from sparring.models.agent import Agent, describe_view
from sparring.models.architecture import policy_views
from sparring.players.external import ExternalPolicy, PlayerModel
from sparring.players.importing import bot_class
from sparring.players.onnx_player import flat_sizes
from sparring.players.player_files import as_toml
from sparring.rollout.controllers import (
    Controller,
    HandicappedController,
    PolicyController,
    RandomController,
    SeatedPlayer,
)
from sparring.rollout.external_controllers import ClassController, OnnxController
from sparring.rollout.planning import with_search
from sparring.rollout.runner import MatchRunner

Table = Mapping[str, Any]
_ALL_SEATS = "all"  # the key of a controller that plays every seat


class _OwnViewWithPolicies(SeatedPlayer):
    """A player that has its own view, and a policy for each team or role."""

    def seat_keys(self, spec: GameSpec) -> dict[tuple[int, int], str]:
        return SeatedPlayer(self.name, self.controllers, self.sharing).seat_keys(spec)


def seat(
    name: str,
    player_model: PlayerModel,
    runner: MatchRunner,
    host: Table,
    rng: np.random.Generator,
    *,
    greedy: bool,
    in_league: bool = False,
    search: int | None = None,
) -> SeatedPlayer:
    """The caller must have checked that the code which the player names may be imported.

    A run must keep the players that are already `in_league`, so a change of their view only gives a warning.
    """
    change = view_change(player_model.game, runner, host)
    problem = change and "{} has game.{} = {}, and cannot keep that in a game that has {}".format(name, *change)
    try:
        if isinstance(player_model, Agent):
            seated = _seat_agent(name, player_model, runner, host, rng, greedy)
        elif player_model.code:
            seated = _seat_class(name, player_model.code, player_model.game, runner, host, rng)
        else:
            seated = _seat_model(name, player_model, runner, host, rng, greedy)
    except SparringError as error:
        if change:
            raise SparringError(f"{problem}: {error}") from None
        raise
    if change and not in_league:
        raise SparringError(
            f"{problem}; play it with its own (--game or --set), or, if that changes nothing that it sees or does, "
            f"give a player file that has game.{change[0]} = {change[2]} (see docs/outside-players.md)"
        )
    if change:
        warn_once(f"{problem}; its results are not those of its own settings")
    if search:
        seated = with_search(seated, runner, search, rng)
    return _handicapped(seated, player_model.handicap, runner, rng) if player_model.handicap else seated


def _handicapped(seated: SeatedPlayer, chance: float, runner: MatchRunner, rng: np.random.Generator) -> SeatedPlayer:
    controllers: dict[str, Controller] = {
        key: HandicappedController(seated.controllers[key], runner.policy_map.views[view], chance, rng)
        for key, view in seated.view_names(runner.spec).items()
    }
    return replace(seated, controllers=controllers)


def seat_random(runner: MatchRunner, host: Table, rng: np.random.Generator) -> SeatedPlayer:
    number, view = _add_view(runner, host, {**host, **options_of(host).bot_view})
    if view is None:
        return SeatedPlayer.random(RANDOM, runner.spec, rng)
    return SeatedPlayer(RANDOM, {_ALL_SEATS: RandomController(view, rng)}, view=number)


def view_change(table: Table, runner: MatchRunner, host: Table) -> tuple[str, str, str] | None:
    """The first view key that a player of `table` cannot keep in this game, with its value and the game's."""
    own: Table = {"name": table.get("name", host["name"])}
    other: Table = {"name": host["name"]}
    if own == other and _states_a_view(table) and table != host and not isinstance(runner.game, SupportsExtraViews):
        own, other = options_of(without_local_keys({**own, **table})).view_keys, options_of(host).view_keys
    changes = ((key, as_toml(value), as_toml(other[key])) for key, value in own.items() if value != other[key])
    return next(changes, None)


def _seat_agent(
    name: str, agent: Agent, runner: MatchRunner, host: Table, rng: np.random.Generator, greedy: bool
) -> SeatedPlayer:
    number, view = _view_for(name, runner, host, agent.game)
    if view is None:
        agent.require_fit(runner.spec, name)
        return SeatedPlayer.frozen(name, agent, runner.lane_count, rng, greedy=greedy)
    controllers: dict[str, Controller] = {}
    for key in _keys_needed(name, runner.spec, agent.settings.sharing, list(agent.policies)):
        if (has := agent.policies[key].view) != view:
            raise SparringError(
                f"{name} does not fit this game: it has {describe_view(has)}, "
                f"and its settings give {describe_view(view)}"
            )
        controllers[key] = PolicyController(agent.policies[key], runner.lane_count, rng, greedy=greedy)
    return _seated_player(name, controllers, agent.settings.sharing, number)


def _seat_class(
    name: str, target: str, table: Table, runner: MatchRunner, host: Table, rng: np.random.Generator
) -> SeatedPlayer:
    if table.get("name", host["name"]) != host["name"]:
        raise SparringError(f"{name} is a bot for {table['name']}, and this game is {host['name']}")
    number, view = _view_for(name, runner, host, table)
    bot, views = bot_class(target), runner.spec.views if view is None else {_ALL_SEATS: view}
    controllers: dict[str, Controller] = {
        key: ClassController(bot, own, runner.lane_count, rng, target) for key, own in views.items()
    }
    return SeatedPlayer(name, controllers, view=number)


def _seat_model(
    name: str, external: ExternalPolicy, runner: MatchRunner, host: Table, rng: np.random.Generator, greedy: bool
) -> SeatedPlayer:
    require_extra("onnx", name)
    model, table = external.onnx, external.game
    graphs, sharing = model.graphs, model.sharing
    if model.description is None and (sizes := flat_sizes(graphs[DEFAULT])):
        table = onnx_view(host["name"], table, *sizes, guess=True).table  # a league may hold it without a full view
    number, view = _view_for(name, runner, host, table)
    if view is not None:
        views = dict.fromkeys(_keys_needed(name, runner.spec, sharing, list(graphs)), view)
    else:
        sharing = sharing if len(graphs) > 1 else "shared"
        views = policy_views(runner.spec, sharing)
        graphs = graphs if len(graphs) > 1 else dict.fromkeys(views, *graphs.values())
        _keys_needed(name, runner.spec, sharing, list(graphs))
    controllers: dict[str, Controller] = {
        key: OnnxController(graphs[key], own, runner.lane_count, rng, greedy=greedy) for key, own in views.items()
    }
    return _seated_player(name, controllers, sharing, number)


def _view_for(name: str, runner: MatchRunner, host: Table, table: Table) -> tuple[int, View | None]:
    try:
        return _add_view(runner, host, {"name": host["name"], **table}) if _states_a_view(table) else (OWN_VIEW, None)
    except SparringError as error:
        raise SparringError(f"{name} cannot be seated with its own view: {error}") from None


def _add_view(runner: MatchRunner, host: Table, table: Table) -> tuple[int, View | None]:
    """Asks the game for the view of `table`. Returns its number and the view, which is None if it is the game's."""
    if table.get("name") != host["name"] or table == host:
        return OWN_VIEW, None
    table = without_local_keys(table)
    complete_game_table(table)  # refuses an invalid table, whose code could not be checked for trust
    answer = runner.policy_map.add_view(table)
    return (OWN_VIEW, None) if answer is None or answer[0] == OWN_VIEW else answer


def _states_a_view(table: Table) -> bool:
    return bool(set(table) - {"name"})


def _keys_needed(name: str, spec: GameSpec, sharing: str, has: list[str]) -> list[str]:
    needed = has if len(has) == 1 else list(policy_views(spec, sharing))
    if missing := [key for key in needed if key not in has]:
        raise SparringError(f"{name} does not fit this game: it has no policy named {missing[0]}")
    return needed


def _seated_player(name: str, controllers: dict[str, Controller], sharing: str, number: int) -> SeatedPlayer:
    kind = _OwnViewWithPolicies if number != OWN_VIEW and len(controllers) > 1 else SeatedPlayer
    return kind(name, controllers, sharing, view=number)
