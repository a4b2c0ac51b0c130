"""Steps copies of OpenSpiel's states, for a search. Shapes: n states."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyspiel

from sparring.core.search import Successors
from sparring.games.adapters.openspiel.loading import CHANCE, OBSERVATION, TERMINAL, LoadedGame

_UTILITY = pyspiel.GameType.Utility


def search_obstacle(loaded: LoadedGame) -> str | None:
    if loaded.samples_chance:
        return "it draws its chance inside the engine, so a copy would know what is coming"
    if loaded.spec.teams > 1 and loaded.game.get_type().utility != _UTILITY.ZERO_SUM:
        return "it is not zero-sum"
    return None


def successors(
    loaded: LoadedGame,
    read: Callable[[Any, int], Any],
    states: Sequence[Any],
    actions: np.ndarray,
    rng: np.random.Generator,
) -> Successors:
    """`read` is a `tensor_reader`. For speed, all but the tensors are stored after the loop."""
    found = Successors.ended(loaded.spec, len(states))
    observations, has_step_rewards = found.observations[OBSERVATION], loaded.has_step_rewards
    tensors, children = observations[:, : loaded.tensor_size], found.states
    rows, movers, counts = [], [], []
    legal: list[int] = []
    for row, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
        child = children[row] = state.child(action)
        while (player := child.current_player()) == CHANCE:
            child.apply_action(chance_outcome(child, rng.random()))
            found.by_chance[row] = True
        if has_step_rewards:
            found.rewards[row, :, 0] = np.subtract(child.returns(), state.returns())
        elif player == TERMINAL:
            found.rewards[row, :, 0] = child.returns()
        if player != TERMINAL:
            tensors[row] = read(child, player)
            choices = child.legal_actions()
            rows.append(row)
            movers.append(player)
            counts.append(len(choices))
            legal += choices
    if rows:
        found.movers[rows] = movers
        observations[rows, loaded.tensor_size + found.movers[rows]] = 1
        found.legal[np.repeat(rows, counts), legal] = True
    return found


def chance_outcome(state: Any, uniform: float) -> int:
    for outcome, probability in state.chance_outcomes():  # noqa: B007 (used after the loop)
        uniform -= probability
        if uniform < 0:
            break
    return outcome
