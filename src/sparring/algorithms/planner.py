"""How an algorithm's actors choose, where they do more than sample from the policy. Shapes: n seats, A choices."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from sparring.core.game import Arrays
from sparring.core.trajectories import take


@dataclass(frozen=True)
class Positions:
    """Matches of a game that `CopiesStates`, each with a seat to move."""

    states: list[Any]
    matches: np.ndarray  # [n] slots
    modes: np.ndarray  # [n]
    movers: np.ndarray  # [n] seats
    observations: Arrays  # [n, ...]
    legal: np.ndarray  # [n, A] bool
    reward_weights: np.ndarray  # by term

    def select(self, rows: np.ndarray) -> "Positions":
        arrays = {name: getattr(self, name)[rows] for name in ("matches", "modes", "movers", "legal")}
        states = [self.states[row] for row in rows.tolist()]
        return replace(self, states=states, observations=take(self.observations, rows), **arrays)


@dataclass(frozen=True)
class Decisions:
    actions: np.ndarray  # [n]
    policy: np.ndarray  # [n, A] better than the network's; the learner gets it as the step's label
    visits: np.ndarray  # [n, A]
    values: np.ndarray  # [n, A] for the mover
    inputs: Arrays = field(default_factory=dict)  # [n, ...] the algorithm's `planner_inputs`


class Planner(Protocol):
    """An algorithm's is made from the game, its spec, the policies by mode and seat, the settings and a generator."""

    def begin(self, matches: np.ndarray) -> None:
        """New matches start in these slots."""

    def plan(self, positions: Positions, *, greedy: bool) -> Decisions: ...
