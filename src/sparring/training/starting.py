"""The weights that a run starts from."""

from collections.abc import Mapping
from typing import Any

from sparring.config.loading import Table, apply_overrides, game_source, merge, user_table
from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.spec import GameSpec
from sparring.games.registry import is_real_game, options_of, plugins, without_local_keys
from sparring.models.agent import Agent
from sparring.models.architecture import PolicySettings
from sparring.players.loading import Player, load_player
from sparring.players.trust import code_named_in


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


def agent_for(config: Config, spec: GameSpec, earlier: Agent | None, label: str) -> Agent:
    agent = Agent(without_local_keys(config.game), spec, config.policy)
    agent.real_game = is_real_game(config.game)
    if earlier is None:
        agent.initialise(config.seed)
        return agent
    for key in PolicySettings.model_fields:
        wanted, has = getattr(config.policy, key), getattr(earlier.settings, key)
        if wanted != has:
            raise SparringError(f"policy.{key} is {wanted}, but the weights of {label} have {has}; leave it unset")
    earlier.require_fit(spec, label, any_masks=True)  # the weights are the same with and without
    for key, policy in agent.policies.items():
        policy.load_state_dict(earlier.policies[key].state_dict())
    return agent
