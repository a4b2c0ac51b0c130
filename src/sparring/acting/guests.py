"""Seats a stored player: with its own view if the game takes guests, and otherwise with the game's."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from sparring.acting.controllers import Controller, Entrant, PolicyController
from sparring.acting.outside_controllers import ClassController, OnnxController
from sparring.acting.runner import MatchRunner
from sparring.core.errors import SparringError
from sparring.core.game import OWN_VIEW
from sparring.core.spec import DEFAULT, GameSpec, View
from sparring.games.extras import require_extra
from sparring.games.registry import complete_game_table, outside_table, without_local_keys
from sparring.league.importing import bot_class
from sparring.policy.agent import Agent, describe_view
from sparring.policy.architecture import policy_views
from sparring.policy.outside.onnx_player import flat_sizes
from sparring.policy.outside.outsider import Contender, Outsider

log = logging.getLogger(__name__)
Table = Mapping[str, Any]


class _SplitGuest(Entrant):
    """A guest with a policy for each team or role."""

    def seat_keys(self, spec: GameSpec) -> dict[tuple[int, int], str]:
        return Entrant(self.name, self.controllers, self.sharing).seat_keys(spec)


def seat(
    name: str, contender: Contender, runner: MatchRunner, host: Table, rng: np.random.Generator, *, greedy: bool
) -> Entrant:
    """`host` is the game's table. The caller has made sure that the code which the contender names may be imported."""
    if isinstance(contender, Agent):
        return _seat_agent(name, contender, runner, host, rng, greedy)
    if contender.code:
        return _seat_class(name, contender.code, contender.game, runner, host, rng)
    return _seat_model(name, contender, runner, host, rng, greedy)


def _seat_agent(
    name: str, agent: Agent, runner: MatchRunner, host: Table, rng: np.random.Generator, greedy: bool
) -> Entrant:
    try:
        number, view = _ask(runner, host, agent.game)
        if view is not None:
            controllers: dict[str, Controller] = {}
            for key in _keys_needed(name, runner.spec, agent.settings.sharing, list(agent.policies)):
                if (has := agent.policies[key].view) != view:
                    raise SparringError(f"it has {describe_view(has)}, and its settings give {describe_view(view)}")
                controllers[key] = PolicyController(agent.policies[key], runner.lane_count, rng, greedy=greedy)
            return _entrant(name, controllers, agent.settings.sharing, number)
    except SparringError as refusal:
        try:
            agent.require_fit(runner.spec, name)
        except SparringError as misfit:
            raise SparringError(f"{misfit}. Nor can it keep its own view: {refusal}") from None
        _warn_once(f"{name} plays by this game's settings, and not by its own: {refusal}")
    agent.require_fit(runner.spec, name)
    return Entrant.frozen(name, agent, runner.lane_count, rng, greedy=greedy)


def _seat_class(
    name: str, target: str, table: Table, runner: MatchRunner, host: Table, rng: np.random.Generator
) -> Entrant:
    if table.get("name", host["name"]) != host["name"]:
        raise SparringError(f"{name} is a bot for {table['name']}, and this game is {host['name']}")
    number, view = _ask_for_outsider(name, runner, host, table)
    bot, views = bot_class(target), runner.spec.views if view is None else {"guest": view}
    controllers: dict[str, Controller] = {
        key: ClassController(bot, own, runner.lane_count, rng, target) for key, own in views.items()
    }
    return Entrant(name, controllers, view=number)


def _seat_model(
    name: str, outsider: Outsider, runner: MatchRunner, host: Table, rng: np.random.Generator, greedy: bool
) -> Entrant:
    require_extra("onnx", name)
    model, table = outsider.onnx, outsider.game
    graphs, sharing = model.graphs, model.sharing
    if model.description is None and (sizes := flat_sizes(graphs[DEFAULT])):
        with suppress(SparringError):  # sizes that the game does not know leave it what is stated, or the game's view
            table = outside_table(host["name"], "rlgym", sizes[0], None if _states_a_view(table) else sizes[1]) | table
    number, view = _ask_for_outsider(name, runner, host, table)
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
    return _entrant(name, controllers, sharing, number)


def _ask_for_outsider(name: str, runner: MatchRunner, host: Table, table: Table) -> tuple[int, View | None]:
    try:
        return _ask(runner, host, {"name": host["name"], **table}) if _states_a_view(table) else (OWN_VIEW, None)
    except SparringError as error:
        raise SparringError(f"{name} cannot be seated with its own view: {error}") from None


def _ask(runner: MatchRunner, host: Table, table: Table) -> tuple[int, View | None]:
    """The guest's number and view. There is no view if the player is to take the game's own."""
    if table.get("name") != host["name"] or table == host:
        return OWN_VIEW, None
    table = without_local_keys(table)
    complete_game_table(table)  # the code that a table names is known, and so was vetted, only if it can be read
    answer = runner.cast.add_view(table)
    return (OWN_VIEW, None) if answer is None or answer[0] == OWN_VIEW else answer


def _states_a_view(table: Table) -> bool:
    return bool(set(table) - {"name"})


@lru_cache(maxsize=4096)
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _keys_needed(name: str, spec: GameSpec, sharing: str, has: list[str]) -> list[str]:
    needed = has if len(has) == 1 else list(policy_views(spec, sharing))
    if missing := [key for key in needed if key not in has]:
        raise SparringError(f"{name} does not fit this game: it has no policy named {missing[0]}")
    return needed


def _entrant(name: str, controllers: dict[str, Controller], sharing: str, number: int) -> Entrant:
    kind = _SplitGuest if number != OWN_VIEW and len(controllers) > 1 else Entrant
    return kind(name, controllers, sharing, view=number)
