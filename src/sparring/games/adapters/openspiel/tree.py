"""Plays a small OpenSpiel game from its whole tree, laid out in arrays, with no call to the engine for a move.

Shapes: N nodes in breadth-first order, so that a node's children are adjacent; S seats; A actions.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays, Setups, Status, Step
from sparring.core.spec import DEFAULT
from sparring.games.adapters.openspiel.base import OpenSpielGame, next_uniform, seed_rng
from sparring.games.adapters.openspiel.loading import ACTION, OBSERVATION, LoadedGame
from sparring.games.common.slots import PhasedGame, rank_teams

_MAX_NODES = 20_000  # Leduc poker has 9,457
_MAX_NUMBERS = 4_000_000
_ILLEGAL = -(2**20)  # keeps any sum of offsets below 0


@dataclass(frozen=True)
class Tree:
    first_child: np.ndarray  # [N]
    offsets: np.ndarray  # [N, S, A]; a joint action leads to the first child plus the sum of its seats' offsets
    is_chance: np.ndarray  # [N]
    bounds: np.ndarray  # [N] sorted: the parent's index, plus the cumulative probability of its children up to this one
    observations: np.ndarray  # [N, S, size]
    masks: np.ndarray  # [N, S, A]
    acting: np.ndarray  # [N, S]
    returns: np.ndarray  # [N, S]
    status: np.ndarray  # [N]
    ranks: np.ndarray  # [N, teams]


def build_tree(loaded: LoadedGame) -> Tree | None:
    """Returns None if the game is too large, or has no explicit chance nodes."""
    if loaded.samples_chance:
        return None
    limit = min(_MAX_NODES, _MAX_NUMBERS // (loaded.players * (loaded.size + loaded.choices)))
    states, bounds, first_child, decisions = [loaded.new_state(0)], [0.0], [], {}
    for node, state in enumerate(states):  # the list grows as it is read
        first_child.append(len(states))
        if state.is_chance_node():
            outcomes, probabilities = zip(*state.chance_outcomes(), strict=True)
            if len(states) + len(outcomes) > limit:
                return None
            states += [state.child(outcome) for outcome in outcomes]
            bounds += [node + min(total, 1) for total in itertools.accumulate(probabilities[:-1])] + [node + 1]
        elif not state.is_terminal():
            legal = decisions[node] = loaded.legal_actions(state)
            if len(states) + math.prod(map(len, legal.values())) > limit:
                return None
            for joint in itertools.product(*legal.values()):
                states.append(state.clone())
                loaded.apply(states[-1], dict(zip(legal, joint, strict=True)))
                bounds.append(node + 1)

    shape = (len(states), loaded.players)
    observations = np.zeros((*shape, loaded.size), np.float32)
    offsets = np.full((*shape, loaded.choices), _ILLEGAL, np.int32)
    for node, legal in decisions.items():
        stride = 1
        for seat, actions in reversed(legal.items()):
            observations[node, seat] = loaded.observe(states[node], seat)
            offsets[node, seat, actions] = range(0, stride * len(actions), stride)
            stride *= len(actions)
    ended = np.array([state.is_terminal() for state in states])
    returns = np.zeros(shape)
    for node in [*np.flatnonzero(ended), *(decisions if loaded.has_step_rewards else ())]:
        returns[node] = states[node].returns()
    return Tree(
        first_child=np.array(first_child),
        offsets=offsets,
        is_chance=np.array([state.is_chance_node() for state in states]),
        bounds=np.array(bounds),
        observations=observations,
        masks=offsets >= 0,
        acting=np.any(offsets >= 0, axis=-1),
        returns=returns.astype(np.float32),
        status=np.where(ended, Status.TERMINATED, Status.RUNNING).astype(np.int8),
        ranks=rank_teams(returns, loaded.teams),
    )


class TreeGame(PhasedGame, OpenSpielGame):
    def __init__(self, loaded: LoadedGame, tree: Tree, slots: int) -> None:
        super().__init__(slots)
        self.spec = loaded.spec
        self._loaded, self._tree = loaded, tree
        self._nodes = np.zeros(slots, np.intp)
        self._previous = np.zeros(slots, np.intp)
        self._rng_states = np.zeros(slots, np.uint64)
        self._seats = np.arange(loaded.players)

    def start(self, matches: np.ndarray, setups: Setups) -> None:
        self._nodes[matches] = self._previous[matches] = 0
        self._rng_states[matches] = seed_rng(setups.seed)
        self.phases.start(matches)

    def send(self, matches: np.ndarray, actions: dict[str, Arrays]) -> None:
        tree, nodes = self._tree, self._nodes[matches]
        acting = tree.acting.take(nodes, 0)
        chosen = actions[DEFAULT][ACTION] * acting  # [M, S]
        offsets = (tree.offsets[nodes[:, None], self._seats, chosen] * acting).sum(1)
        if (offsets < 0).any():
            raise GameError(f"a masked action was sent to match {matches[offsets.argmin()]}")
        self._previous[matches] = nodes
        self._nodes[matches] = tree.first_child[nodes] + offsets
        self.phases.send(matches)

    def poll(self, timeout: float) -> Step:
        tree, matches = self._tree, self.phases.take_due()
        at_chance = matches
        while len(at_chance := at_chance[tree.is_chance[self._nodes[at_chance]]]):
            self._rng_states[at_chance], uniform = next_uniform(self._rng_states[at_chance])
            self._nodes[at_chance] = tree.bounds.searchsorted(self._nodes[at_chance] + uniform, side="right")
        nodes = self._nodes[matches]
        return Step(
            matches=matches,
            observations={DEFAULT: {OBSERVATION: tree.observations.take(nodes, 0)}},
            masks={DEFAULT: {ACTION: tree.masks.take(nodes, 0)}},
            acting=tree.acting.take(nodes, 0),
            rewards=(tree.returns.take(nodes, 0) - tree.returns.take(self._previous[matches], 0))[..., None],
            status=tree.status[nodes],
            ranks=tree.ranks.take(nodes, 0),
        )

    def state_of(self, match: int) -> Any:
        """The tree keeps no states, so this plays the moves from the root again."""
        first_child, node, branches = self._tree.first_child, int(self._nodes[match]), []
        while node:
            parent = int(first_child.searchsorted(node, side="right")) - 1
            branches.append(node - int(first_child[parent]))
            node = parent
        state = self._loaded.new_state(0)
        for branch in reversed(branches):
            if state.is_chance_node():
                state.apply_action(state.chance_outcomes()[branch][0])
            else:
                legal = self._loaded.legal_actions(state)
                joint = next(itertools.islice(itertools.product(*legal.values()), branch, None))
                self._loaded.apply(state, dict(zip(legal, joint, strict=True)))
        return state
