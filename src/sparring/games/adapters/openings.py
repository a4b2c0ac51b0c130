"""Random first moves, which keep deterministic players from repeating one match. See `VariesOpenings`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import Continuous, View


@dataclass
class _Opening:
    seed: int
    moves: int
    made: Counter[int] = field(default_factory=Counter)  # by seat
    rngs: dict[int, np.random.Generator] = field(default_factory=dict)


class Openings:
    """Tracks which slots open with random moves, and how many of those each seat has made."""

    def __init__(self) -> None:
        self._requested: dict[int, int] = {}  # slot: moves, for its next match
        self._matches: dict[int, _Opening] = {}  # by slot

    def __bool__(self) -> bool:
        return bool(self._matches)

    def vary(self, matches: np.ndarray, moves: int) -> None:
        self._requested |= dict.fromkeys(matches.tolist(), moves)

    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        if self._requested or self._matches:
            for slot, seed in zip(matches.tolist(), seeds.tolist(), strict=True):
                self._matches.pop(slot, None)
                if moves := self._requested.pop(slot, 0):
                    self._matches[slot] = _Opening(seed, moves)

    def generator(self, slot: int, seat: int) -> np.random.Generator | None:
        """Counts one decision. Returns the seat's generator if that decision is to be random, and None if not."""
        opening = self._matches.get(slot)
        if opening is None or opening.made[seat] >= opening.moves:
            return None
        opening.made[seat] += 1
        if seat not in opening.rngs:  # the spawn key keeps this stream apart from the game's, which has the same seed
            opening.rngs[seat] = np.random.default_rng(np.random.SeedSequence(opening.seed, spawn_key=(seat, 0)))
        return opening.rngs[seat]


def random_action(rng: np.random.Generator, view: View, masks: Arrays) -> dict[str, Any]:
    """A uniformly random legal value for each head of one seat."""
    action: dict[str, Any] = {}
    for name, head in view.actions.items():
        if isinstance(head, Continuous):
            action[name] = rng.uniform(-1, 1, head.size).astype(np.float32)
        else:
            legal = np.flatnonzero(masks[name]) if name in masks else np.arange(head.size)
            action[name] = int(legal[rng.integers(len(legal))]) if len(legal) else 0  # an unused head may have none
    return action
