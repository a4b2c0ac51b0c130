"""The weights that a run starts from."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from sparring.config.loading import Table, apply_overrides, dotted, game_source, merge, user_table
from sparring.config.redaction import shareable
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.spec import GameSpec
from sparring.games.registry import is_real_game, options_of, plugins, translates_views, without_local_keys
from sparring.models.agent import Agent
from sparring.models.architecture import PolicySettings
from sparring.players.loading import Player, load_player
from sparring.players.player_files import as_toml
from sparring.players.trust import code_named_in

_OFFER = "train a new network that learns from it:\n  "


def starting_point(init: str, source: str, overrides: Mapping[str, Any]) -> tuple[Player, Table]:
    """The player `init`, and the table of the GAME `source` with that player's network and view.

    Those override a preset, but not the user's own file: what that asks for is honoured, or else refused later.
    """
    table = game_source(source)
    typed = apply_overrides(table, overrides)
    game, encoders = typed.get("game"), tuple(code_named_in(typed.get("policy")))
    player = load_player(init, game if isinstance(game, dict) else None, allow=encoders)
    agent = player.require_agent("--init")
    table = merge(table, {"policy": agent.settings.model_dump()})
    if agent.game["name"] == table.get("game", {}).get("name"):
        table = merge(table, {"game": agent.game if player.foreign else _kept_view(agent.game, player.trusted)})
    return player, merge(table, user_table(source))


def _kept_view(game: Table, trusted: bool) -> Table:
    if game["name"] not in plugins() or not (options := options_of(game)).init_keeps_view:
        return {}
    view = options.model_dump(mode="json", include=set(options.view_fields), exclude_none=True)
    return view if trusted else {key: value for key, value in view.items() if not any(code_named_in(value))}


def teacher_command(game: str, player: str, settings: Mapping[str, Any]) -> str:
    """The command that trains a new network from `player`. Values that may be secrets are hidden."""
    words = ["sparring", "train", game, "--teacher", player]
    for key, value in dotted(shareable(apply_overrides({}, settings))):
        if key != "teacher.player":
            words += ["--set", f"{key}={value if isinstance(value, str) and value else as_toml(value)}"]
    return shlex.join(words)


def agent_for(config: Config, spec: GameSpec, earlier: Agent | None, label: str, command: Callable[[], str]) -> Agent:
    """`command` is offered if the weights of `earlier` do not fit, and it could teach instead."""
    agent = Agent(without_local_keys(config.game), spec, config.policy)
    agent.real_game = is_real_game(config.game)
    if earlier is None:
        agent.initialise(config.seed)
        return agent
    try:
        earlier.require_fit(spec, label, any_masks=True)  # the weights are the same with and without
    except SparringError as error:
        if earlier.game["name"] == config.game["name"] and translates_views(config.game):
            raise SparringError(f"{error}; {_OFFER}{command()}") from None
        raise
    for key in PolicySettings.model_fields:
        wanted, has = getattr(config.policy, key), getattr(earlier.settings, key)
        if wanted != has:
            raise SparringError(
                f"policy.{key} is {wanted}, but the weights of {label} have {has}; leave it unset, or "
                f"{_OFFER}{command()}"
            )
    for key, policy in agent.policies.items():
        policy.load_state_dict(earlier.policies[key].state_dict())
    agent.teachers = earlier.teachers
    return agent
