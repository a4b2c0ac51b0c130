"""`openspiel:[MODULE:]NAME`: any OpenSpiel game that has tensors."""

from typing import Any

import pyspiel

from sparring.core.errors import GAME_EXCEPTIONS, describe
from sparring.core.game import Game
from sparring.games.adapters.openspiel.engine import EngineGame
from sparring.games.adapters.openspiel.exploitability import exact_exploitability
from sparring.games.adapters.openspiel.loading import GameSettings, LoadedGame, module_to_import, own_module
from sparring.games.adapters.openspiel.tree import TreeGame, build_tree
from sparring.games.adapters.teams import infer_teams
from sparring.games.common.loading import split_game_string, warn_once

__all__ = ["GameSettings", "discover_settings", "exact_exploitability", "make"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    loaded = _load_with_teams(target, settings)
    try:
        tree = build_tree(loaded)
    except GAME_EXCEPTIONS as error:  # with the engine, the error aborts only the matches that reach it
        warn_once(f"{describe(error)}; it is played without a table of its tree")
        tree = None
    return EngineGame(loaded, slots) if tree is None else TreeGame(loaded, tree, slots)


def discover_settings(target: str, settings: GameSettings) -> dict[str, Any]:
    """Finds the teams. For a game that the calling script registered, it adds the module for actors to import."""
    loaded = _load_with_teams(target, settings)
    module = None if split_game_string(target)[0] else module_to_import(loaded.name, loaded.parameters)
    name = target if module in (None, "__main__") else f"{module}:{target}"
    return {"name": f"openspiel:{name}", "teams": loaded.team_setting}


def _load_with_teams(target: str, settings: GameSettings) -> LoadedGame:
    """Infers the teams of a user's own game, because an OpenSpiel game type does not record partners."""
    loaded = LoadedGame(target, settings)
    may_hide_partners = loaded.players > 2 or loaded.game.get_type().utility == pyspiel.GameType.Utility.GENERAL_SUM
    if settings.teams is None and loaded.team_setting == "alone" and own_module(loaded.game) and may_hide_partners:
        (teams,) = infer_teams(EngineGame(loaded, 1), range(loaded.players)).values()
        return LoadedGame(target, settings.model_copy(update={"teams": teams}))
    return loaded
