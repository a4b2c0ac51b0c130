"""`openspiel:[MODULE:]NAME`: any OpenSpiel game that has tensors."""

from typing import Any

import pyspiel

from sparring.core.errors import CAUGHT, describe
from sparring.core.game import Game
from sparring.games.adapters.openspiel.engine import EngineGame
from sparring.games.adapters.openspiel.exploitability import exact_exploitability
from sparring.games.adapters.openspiel.loading import module_to_import, own_module
from sparring.games.adapters.openspiel.rules import GameSettings, Rules
from sparring.games.adapters.openspiel.tree import TreeGame, build_tree
from sparring.games.adapters.team_inference import infer_teams
from sparring.games.common.loading import split_game_string
from sparring.games.common.notices import warn_once

__all__ = ["GameSettings", "exact_exploitability", "found_settings", "make"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    rules = _rules(target, settings)
    try:
        tree = build_tree(rules)
    except CAUGHT as error:  # played move by move, that costs only the matches that meet it
        warn_once(f"{describe(error)}; it is played without a table of its tree")
        tree = None
    return EngineGame(rules, slots) if tree is None else TreeGame(rules, tree, slots)


def found_settings(target: str, settings: GameSettings) -> dict[str, Any]:
    """The teams; and for a game that the caller has registered, a name by which other processes can import it."""
    rules = _rules(target, settings)
    module = None if split_game_string(target)[0] else module_to_import(rules.name, rules.parameters)
    name = target if module in (None, "__main__") else f"{module}:{target}"
    return {"name": f"openspiel:{name}", "teams": rules.team_setting}


def _rules(target: str, settings: GameSettings) -> Rules:
    """A user's game may have partners that its type cannot tell of."""
    rules = Rules(target, settings)
    may_hide_partners = rules.players > 2 or rules.game.get_type().utility == pyspiel.GameType.Utility.GENERAL_SUM
    if settings.teams is None and rules.team_setting == "alone" and own_module(rules.game) and may_hide_partners:
        (teams,) = infer_teams(EngineGame(rules, 1), range(rules.players)).values()
        return Rules(target, settings.model_copy(update={"teams": teams}))
    return rules
