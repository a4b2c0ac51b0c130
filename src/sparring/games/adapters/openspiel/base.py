"""What `EngineGame` and `TreeGame` share: random numbers for chance nodes, search, and scenes for the viewer.

Each match has its own random state in one integer, because seeding a NumPy generator takes longer than a poker hand.
The generator is a 64-bit linear congruential one with Knuth's constants, and SplitMix64 mixes its seeds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyspiel

from sparring.core.scene import Sketch, Stage
from sparring.core.search import Successors
from sparring.games.adapters.openspiel.coder import StateCoder
from sparring.games.adapters.openspiel.loading import LoadedGame
from sparring.games.adapters.openspiel.scenes import SceneBuilder
from sparring.games.adapters.openspiel.successors import search_obstacle, successors

_MULTIPLIER, _INCREMENT, _ALL_BITS = 6364136223846793005, 1442695040888963407, 2**64 - 1
_UCT, _MCTS_MB = 2, 1000


def seed_rng(seeds: np.ndarray) -> np.ndarray:  # [M] uint64
    state = seeds.astype(np.uint64) + 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return state ^ (state >> 31)


def next_uniform(state: Any) -> tuple[Any, Any]:
    """The next state, and a number in [0, 1). `state` is an int or a uint64 array; both give the same numbers."""
    state = (state * _MULTIPLIER + _INCREMENT) & _ALL_BITS
    return state, (state >> 32) * 2.0**-32


class OpenSpielGame(ABC):
    _loaded: LoadedGame

    @abstractmethod
    def state_of(self, match: int) -> Any:
        """OpenSpiel's state of that match, as its last step showed it."""

    @cached_property
    def _read(self) -> Callable[[Any, int], Any]:
        return self._loaded.tensor_reader()

    def search_obstacle(self) -> str | None:
        return search_obstacle(self._loaded)

    def successors(
        self, states: Sequence[Any], movers: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> Successors:
        return successors(self._loaded, self._read, states, actions, rng)

    def mcts_bot(self, simulations: int, seed: int) -> Callable[[Any], int]:
        rollout = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=seed)
        options = {"max_memory_mb": _MCTS_MB, "solve": True, "seed": seed, "verbose": False}
        return pyspiel.MCTSBot(self._loaded.game, rollout, uct_c=_UCT, max_simulations=simulations, **options).step

    def coders(self, mode: str) -> list[StateCoder]:
        return [StateCoder(self._loaded, seat) for seat in range(self._loaded.players)]

    @cached_property
    def _scenes(self) -> SceneBuilder:
        return SceneBuilder(self._loaded)

    def stage(self, match: int) -> Stage:
        return self._scenes.stage

    def scene(self, match: int) -> Sketch:
        return self._scenes.sketch(self.state_of(match))

    def scene_for(self, match: int, seat: int) -> Sketch:
        return self._scenes.sketch(self.state_of(match), seat)

    def name_choices(self, match: int, seat: int, head: str, choices: Sequence[int]) -> Sequence[str]:
        return self._scenes.name_choices(self.state_of(match), seat, choices)
