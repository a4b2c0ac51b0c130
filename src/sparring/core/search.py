"""What a search needs of a game: to copy a match's state and step the copy.

Shapes: n states, S seats, R reward terms, A choices.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays, Game
from sparring.core.spec import Categorical, GameSpec, dtype_of

MOST_SIMULATIONS = 100_000
ENDED = -1  # in place of the seat that moves


@dataclass(frozen=True)
class Successors:
    """The states that follow n moves, each played on through any chance until a seat must move."""

    states: list[Any]
    movers: np.ndarray  # [n] a seat, or ENDED
    by_chance: np.ndarray  # [n] bool: the same move might have led elsewhere
    rewards: np.ndarray  # [n, S, R] float32, unweighted
    observations: Arrays  # [n, ...] the mover's
    legal: np.ndarray  # [n, A] bool; all false where the match has ended

    @staticmethod
    def ended(spec: GameSpec, count: int) -> "Successors":
        """Rows to fill in."""
        (view,) = spec.views.values()
        (head,) = view.actions.values()
        return Successors(
            states=[None] * count,
            movers=np.full(count, ENDED),
            by_chance=np.zeros(count, bool),
            rewards=np.zeros((count, spec.seats, len(spec.rewards)), np.float32),
            observations={name: np.zeros((count, *s.shape), dtype_of(s)) for name, s in view.observations.items()},
            legal=np.zeros((count, head.size), bool),
        )


@runtime_checkable
class CopiesStates(Protocol):
    """A game of perfect information in which one seat moves at a time, and what one team gains the others lose."""

    def search_obstacle(self) -> str | None:
        """Why this game cannot be searched after all, as a clause about "it"."""

    def state_of(self, match: int) -> Any:
        """The state of a match that waits for an action. It is valid until the next `send`."""

    def successors(
        self, states: Sequence[Any], movers: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> Successors:
        """Leaves `states` as they are. Chance is drawn from `rng`, so a search cannot foresee the match's own."""


@runtime_checkable
class HasMctsBot(CopiesStates, Protocol):
    def mcts_bot(self, simulations: int, seed: int) -> Callable[[Any], int]:
        """Plain tree search with random rollouts, as a function from a state to its move."""


def require_searchable(game: Game, purpose: str) -> CopiesStates:
    heads = [head for view in game.spec.views.values() for head in view.actions.values()]
    if not isinstance(game, CopiesStates):
        obstacle: str | None = "it cannot copy its state (see docs/search.md)"
    elif game.spec.hidden_information:
        obstacle = "it has hidden information or simultaneous moves, which a copy of its state would give away"
    elif len(heads) > 1 or not isinstance(heads[0], Categorical):
        obstacle = "its seats do not all have one view with one categorical head"
    elif not (obstacle := game.search_obstacle()):
        return game
    raise SparringError(f"{purpose} cannot search this game: {obstacle}")


def require_mcts_bot(game: Game, player: str) -> HasMctsBot:
    if not isinstance(game, HasMctsBot):
        raise SparringError(f"{player} is OpenSpiel's bot, and plays only OpenSpiel's games")
    require_searchable(game, player)
    return game


def mcts_simulations(player: str) -> int | None:
    """N, if the player is `mcts:N`."""
    found = re.fullmatch(r"mcts:([0-9]{1,20})", player)
    return checked_simulations(int(found[1]), f"the N of {player}") if found else None


def checked_simulations(simulations: int, name: str) -> int:
    if not 1 <= simulations <= MOST_SIMULATIONS:
        raise SparringError(f"{name} is {simulations}; it must be from 1 to {MOST_SIMULATIONS:,}")
    return simulations
