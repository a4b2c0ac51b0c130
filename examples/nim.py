"""Nim: take one to three stones from one heap, and whoever takes the last stone wins.

Train it from the repository's root with `sparring train examples.nim:Nim --minutes 0.5`.
"""

import copy

import numpy as np

from sparring import Categorical, Turn, Vector, simple_spec

MOST_TAKEN = 3


class Nim:
    def __init__(self, heaps: int = 2, stones: int = 7) -> None:
        self.heaps, self.stones = heaps, stones
        self.spec = simple_spec(
            players=2,
            observation=Vector(heaps * (stones + 1), normalise=False),  # each heap's size, one-hot
            action=Categorical(heaps * MOST_TAKEN),  # which heap, and how many stones
        )

    def reset(self, seed: int) -> Turn:
        self.sizes = np.random.default_rng(seed).integers(1, self.stones + 1, self.heaps)
        self.mover = 0
        return self.ask_for_move()

    def step(self, actions: dict[int, int]) -> Turn:
        heap, extra = divmod(actions[self.mover], MOST_TAKEN)
        self.sizes[heap] -= 1 + extra
        if not self.sizes.any():
            return Turn(rewards={self.mover: 1, 1 - self.mover: -1}, terminated=True)
        self.mover = 1 - self.mover
        return self.ask_for_move()

    def scene(self) -> str:  # optional: what replays and `sparring watch` show
        return "\n".join(f"heap {heap + 1}  " + "o " * size for heap, size in enumerate(self.sizes))

    def name_choices(self, seat: int, head: str, choices: list[int]) -> list[str]:  # optional too
        return [f"{choice % MOST_TAKEN + 1} from heap {choice // MOST_TAKEN + 1}" for choice in choices]

    def copy(self, seed: int) -> "Nim":  # optional, for search. A game with dice would draw them from `seed`
        twin = copy.copy(self)
        twin.sizes = self.sizes.copy()
        return twin

    def ask_for_move(self) -> Turn:
        observation = self.sizes[:, None] == np.arange(self.stones + 1)  # [heaps, stones + 1]
        legal = self.sizes[:, None] > np.arange(MOST_TAKEN)  # [heaps, MOST_TAKEN]
        return Turn({self.mover: observation.ravel()}, masks={self.mover: legal.ravel()})
