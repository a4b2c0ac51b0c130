"""Plain games that can copy their state, and a few that do it wrongly."""

import copy

import numpy as np
import torch

from sparring import Categorical, Turn, Vector, simple_spec

GAMBLE = "tests.searchable:Gamble"


class Gamble:
    """Seat 0 takes `safe`, or throws a die that pays 1 on a five or a six and else -1. Seat 1 then may not object."""

    spec = simple_spec(observation=Vector(4, normalise=False), action=Categorical(2))

    def __init__(self, safe=0.0):
        self.safe = safe

    def reset(self, seed):
        self.rng, self.won = np.random.default_rng(seed), None
        return Turn({0: np.eye(4)[0]})

    def step(self, actions):
        if self.won is not None:
            return Turn(rewards=[self.won, -self.won], terminated=True)
        self.won = (1 if self.rng.integers(1, 7) > 4 else -1) if actions[0] else self.safe
        return Turn({1: np.eye(4)[2 + self.won if actions[0] else 2]}, masks={1: [True, False]})

    def copy(self, seed):
        twin = copy.copy(self)
        twin.rng = np.random.default_rng(seed)
        return twin


class Clairvoyant(Gamble):
    def copy(self, seed):
        return copy.deepcopy(self)


class Shallow(Gamble):
    def reset(self, seed):
        self.moves = []
        return super().reset(seed)

    def step(self, actions):
        self.moves.append(actions)
        return Turn({0: np.full(4, len(self.moves))})


class Generous(Gamble):
    def step(self, actions):
        return Turn(rewards=[1, 0], terminated=True)


class Together(Gamble):
    def reset(self, seed):
        return Turn({0: np.zeros(4), 1: np.zeros(4)})


class Seedless(Gamble):
    def copy(self):
        return copy.deepcopy(self)


class Walk:
    """One seat. The first of three steps pays 1 for staying at home; only three steps away pay 5. Then time is up."""

    spec = simple_spec(players=1, observation=Vector(16, normalise=False), action=Categorical(2, masked=False))

    def __init__(self, truncated=False):
        self.truncated = truncated

    def reset(self, seed):
        self.time = self.place = 0
        return Turn({0: np.eye(16)[0]})

    def step(self, actions):
        self.time, self.place = self.time + 1, self.place + actions[0]
        reward, is_over = 5 * (self.place == 3) + (self.time == 1 and not self.place), self.time == 3
        ending = {"truncated" if self.truncated else "terminated": is_over}
        return Turn({0: np.eye(16)[4 * self.time + self.place]}, rewards=[reward], **ending)

    def copy(self, seed):
        return copy.copy(self)


class _Encoder(torch.nn.Linear):
    def forward(self, observations):
        return super().forward(observations["observation"]).tanh()


def encoder(view):
    return _Encoder(16, 24)
