"""Gumbel search (Danihelka et al., 2022, "Policy improvement by planning with Gumbel"), in many matches at once.

Each simulation adds one leaf to every match's tree, so the game and the network each get one batch. Unlike the paper's,
values are scaled by the spread of the policy's value targets, and not by each node's own range, which would magnify
noise where all moves are equal. Shapes: M matches, n states, S seats, A choices.
"""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
import torch

from sparring.algorithms.planner import Decisions, Positions
from sparring.algorithms.search.tree import NONE, Forest
from sparring.algorithms.settings import AlphaZeroSettings
from sparring.core.game import Arrays
from sparring.core.search import ENDED, CopiesStates
from sparring.core.spec import GameSpec
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.core.trajectories import bounded, take
from sparring.models.policy import Policy
from sparring.models.precision import moved

_MOST_STATES = 100_000  # that are kept at once. Beyond it, matches are searched in turns


@cache
def halving_schedule(considered: int, simulations: int) -> np.ndarray:
    """[moves + 1, simulations] sequential halving, by the number of moves that take part.

    An entry is the visits that the move to be visited next has so far. Each round gets an equal share of the
    simulations, and the better half of its moves go on.
    """
    table = np.zeros((considered + 1, simulations), np.int64)
    for moves in range(1, considered + 1):
        rounds, left, sweeps = max(1, math.ceil(math.log2(moves))), moves, list[int]()
        while sum(sweeps) < simulations:
            sweeps += [left] * max(1, simulations // (rounds * left))
            left = max(min(2, moves), left // 2)
        table[moves] = np.repeat(np.arange(len(sweeps)), sweeps)[:simulations]
    return table


class GumbelSearch:
    """A `Planner`."""

    def __init__(
        self,
        game: CopiesStates,
        spec: GameSpec,
        policies: Mapping[tuple[int, int], Policy],
        settings: AlphaZeroSettings,
        gamma: float,
        rng: np.random.Generator,
    ) -> None:
        """`policies` are by mode and seat. `gamma` discounts each of a seat's own decisions."""
        self._game, self._settings, self._rng, self._seats = game, settings, rng, spec.seats
        self._discount = gamma ** (1 / spec.seats)
        ((self._head, _),) = next(iter(spec.views.values())).actions.items()
        self._policies = list(dict.fromkeys(policies.values()))
        # Among moves of equal value, it then samples as the bare network does, and not from the softer prior.
        self._noise_scale = 1 / (settings.temperature * min(policy.settings.sharpening for policy in self._policies))
        self._policy_numbers = np.zeros((len(spec.modes), spec.seats), int)
        # A network gives the mover's value. Its team shares that, and the other teams share the loss equally.
        self._shares = np.zeros((len(spec.modes), spec.seats, spec.seats), np.float32)
        for (index, seat), policy in policies.items():
            mode = list(spec.modes.values())[index]
            self._policy_numbers[index, seat] = self._policies.index(policy)
            is_mate = np.equal(mode.teams, mode.teams[seat])
            self._shares[index, seat, : mode.seats] = np.where(is_mate, 1, -1 / max(1, mode.team_count - 1))

    def begin(self, matches: np.ndarray) -> None:
        pass

    def plan(self, positions: Positions, *, greedy: bool) -> Decisions:
        count = len(positions.matches)
        turns = min(count, math.ceil(count * self._settings.simulations / _MOST_STATES))
        results = [self._search(positions.select(rows), greedy) for rows in np.array_split(np.arange(count), turns)]
        actions, policy, visits, values = map(np.concatenate, zip(*results, strict=True))
        return Decisions(actions, policy, visits, values)

    def _search(self, roots: Positions, greedy: bool) -> tuple[np.ndarray, ...]:
        settings, states, count = self._settings, list(roots.states), len(roots.states)
        spread = max(float(policy.value_scale) for policy in self._policies)
        value_weight = settings.value_weight / spread
        forest = Forest(count, settings.simulations, self._seats, discount=self._discount, value_weight=value_weight)
        estimates = self._evaluate(roots.modes, roots.movers, roots.observations, roots.legal)
        no_rewards = np.zeros((count, self._seats))
        forest.add(np.full(count, NONE), roots.movers, np.zeros(count, bool), no_rewards, roots.legal, *estimates)
        if not greedy:
            forest.add_noise(self._rng, self._noise_scale)
        considered = np.minimum(roots.legal.sum(1), settings.considered)
        for visits in halving_schedule(int(considered.max()), settings.simulations)[considered].T.copy():
            rows, nodes, edges, actions = forest.select(visits)
            if len(rows):
                with STOPWATCH.timing(Part.GAME):
                    parents = [states[node] for node in nodes.tolist()]
                    new = self._game.successors(parents, forest.movers(nodes), actions, self._rng)
                states += new.states
                estimates = self._evaluate(roots.modes[rows], new.movers, new.observations, new.legal)
                forest.add(edges, new.movers, new.by_chance, new.rewards @ roots.reward_weights, new.legal, *estimates)
        return forest.result(roots.legal.shape[1])

    @torch.inference_mode()
    def _evaluate(
        self, modes: np.ndarray, movers: np.ndarray, observations: Arrays, legal: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities [n, A], and values [n, S], which are 0 where the match has ended."""
        logits, values = np.zeros(legal.shape, np.float32), np.zeros(len(legal), np.float32)
        numbers = np.where(movers == ENDED, NONE, self._policy_numbers[modes, movers])
        for number, policy in enumerate(self._policies):
            if len(rows := np.flatnonzero(numbers == number)):
                with STOPWATCH.timing(Part.POLICY):
                    inputs, masks = (
                        {name: moved(bounded(array), policy.device) for name, array in take(arrays, rows).items()}
                        for arrays in (observations, dict.fromkeys(policy.view.masks, legal))
                    )
                    distribution, estimates = policy.evaluate_steps(inputs, masks)
                    values[rows] = policy.state_values(distribution, estimates, masks).cpu().numpy()
                    temperature = policy.settings.sharpening * self._settings.temperature
                    prior = distribution.cpu().parts[self._head].softened(temperature)
                    logits[rows] = prior.log_probs.numpy()  # type: ignore[union-attr]
        return logits, values[:, None] * self._shares[modes, movers]
