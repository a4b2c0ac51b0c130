"""Weighs a game's reward terms, and sums them for each lane. Shapes: L lanes, n of them, R terms."""

from collections.abc import Mapping

import numpy as np

from sparring.algorithms.teamwork import Teamwork
from sparring.core.game import Game, ReadsWeights, Status, Step
from sparring.core.trajectories import bounded
from sparring.rollout.lanes import LaneControllers


class Rewards:
    def __init__(self, game: Game, lanes: LaneControllers, teamwork: Teamwork | None) -> None:
        self.weights = np.array(list(game.spec.rewards.values()), np.float32)  # [R]
        self._rated_weights = self.weights.copy()  # a rated return must not change with the schedules
        self.earned = np.zeros(len(lanes.learns), np.float32)  # [L] since the lane's last decision
        self.returns, self.rated_returns = np.zeros((2, len(lanes.learns)))  # [L] since its match began
        self.term_returns = np.zeros((len(lanes.learns), len(self.weights)))  # [L, R] likewise, in rated matches
        self._is_rated = np.zeros(len(lanes.learns), bool)
        self._game, self._lanes, self._teamwork = game, lanes, teamwork

    def weigh(self, weights: Mapping[str, float], for_rating: Mapping[str, float] | None = None) -> None:
        self.weights[:] = [weights[name] for name in self._game.spec.rewards]
        self._rated_weights[:] = [(for_rating or weights)[name] for name in self._game.spec.rewards]
        if isinstance(self._game, ReadsWeights):  # it must also compute the terms that only rated returns use
            needed = (self.weights == 0) & (self._rated_weights != 0)
            self._game.read_weights(self.weights + needed * np.finfo(np.float32).tiny)

    def begin(self, lanes: np.ndarray, rated: np.ndarray) -> None:  # [n] twice
        self.earned[lanes] = self.returns[lanes] = self.rated_returns[lanes] = self.term_returns[lanes] = 0
        self._is_rated[lanes] = rated

    def add(self, step: Step, lanes: np.ndarray, modes: np.ndarray) -> np.ndarray:
        """`lanes` and `modes` are those of the step's matches. Returns [R] what learning seats got from each term."""
        aborted = step.status == Status.ABORTED
        terms = np.where(aborted[:, None, None], 0, step.rewards) if aborted.any() else step.rewards
        terms = bounded(terms).reshape(len(lanes), -1)  # [n, R]
        earned = terms @ self.weights
        self.returns[lanes] += earned
        self.rated_returns[lanes] += terms @ self._rated_weights
        if len(rated := np.flatnonzero(self._is_rated[lanes])):
            self.term_returns[lanes[rated]] += terms[rated] * self._rated_weights
        if self._teamwork:  # a team reward belongs to no one seat's earlier action, so `reward_ages` is ignored
            earned = self._teamwork.team_rewards(step, modes, earned)
        elif step.reward_ages is not None:
            self._credit_earlier_steps(lanes, terms, step.reward_ages.reshape(terms.shape), earned)
        self.earned[lanes] += earned
        return (self._lanes.learns[lanes] @ terms) * self.weights

    def _credit_earlier_steps(self, lanes: np.ndarray, terms: np.ndarray, ages: np.ndarray, earned: np.ndarray) -> None:
        """What a buffer accepts is taken out of `earned` [n]."""
        ages = np.where(self._lanes.learns[lanes, None] & (terms != 0), ages, 0)
        for steps_back in np.unique(ages[ages > 0]).tolist():
            amounts = np.where(ages == steps_back, terms, 0) @ self.weights
            late = np.flatnonzero(amounts)
            for buffer, _, indices in self._lanes.by_buffer(lanes[late]):
                rows = late[indices]
                credited = rows[buffer.credit(lanes[rows], steps_back, amounts[rows])]
                earned[credited] -= amounts[credited]
