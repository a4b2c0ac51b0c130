"""Works out the terms that a run needs, the user's own among them. Shapes: M matches, C cars, R terms."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from sparring.games.rocket.own_code import OwnFunction
from sparring.games.rocket.state import attack_signs, team_size
from sparring.games.rocket.terms import TERMS, Term
from sparring.games.rocket.transition import Transition

_DEFAULT_WEIGHTS = {"goal": 10.0, "touch": 0.1}


class Rewards:
    def __init__(self, own_terms: Mapping[str, str]) -> None:
        own: dict[str, Term] = {
            name: partial(_call_own, OwnFunction(f"terms.{name}", target)) for name, target in own_terms.items()
        }
        self._terms = list((TERMS | own).values())
        self.default_weights = {name: _DEFAULT_WEIGHTS.get(name, 0.0) for name in TERMS | own}
        self.needed = list(range(len(self._terms)))

    def earn(self, step: Transition) -> np.ndarray:  # [M, C, R] float32
        rewards = np.zeros((*step.touched.shape, len(self._terms)), np.float32)
        for column in self.needed:
            rewards[..., column] = self._terms[column](step)
        return rewards


@cache
def sharing_matrix(cars: int, team_spirit: float, zero_sum: float) -> np.ndarray:  # [C, C]
    """Times the cars' own rewards, it gives ((1 - t) own + t team's mean - z opponents' mean) / (1 + z).

    Dividing by 1 + z leaves a term that is zero-sum already, such as the goal, as it was.
    """
    mates = attack_signs(cars)[:, None] == attack_signs(cars)
    charge = zero_sum if cars > 1 else 0
    shares = (1 - team_spirit) * np.eye(cars) + np.where(mates, team_spirit, -charge) / team_size(cars)
    return (shares / (1 + charge)).astype(np.float32)


def _call_own(function: OwnFunction, step: Transition) -> np.ndarray:
    values = function.numbers(function(step))
    matches, cars = step.touched.shape
    if values.shape not in ((matches, cars), (matches, 1)):
        raise function.fault(
            f"gave the shape {list(values.shape)} for {matches} matches of {cars} cars; "
            "it must be [matches, cars], or [matches, 1] to give all cars the same"
        )
    return values
