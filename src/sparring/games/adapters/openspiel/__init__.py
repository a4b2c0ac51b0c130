"""`openspiel:NAME`: any OpenSpiel game that has tensors."""

from sparring.core.game import Game
from sparring.games.adapters.openspiel.engine import EngineGame
from sparring.games.adapters.openspiel.exploitability import exact_exploitability
from sparring.games.adapters.openspiel.rules import GameSettings, Rules
from sparring.games.adapters.openspiel.tree import TreeGame, build_tree

__all__ = ["GameSettings", "exact_exploitability", "make"]


def make(target: str, settings: GameSettings, slots: int) -> Game:
    rules = Rules(target, settings)
    tree = build_tree(rules)
    return EngineGame(rules, slots) if tree is None else TreeGame(rules, tree, slots)
