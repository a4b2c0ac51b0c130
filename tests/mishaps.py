"""Games that raise, dawdle or hang, in each form that there is an adapter for."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyspiel
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from sparring import Categorical, Status, Step, Turn, Vector, simple_spec
from tests.games.adapters.spiel import Copycat, Picks, Type, kind

CALLS = Counter()  # in this process
LENGTH = 4


def trip(place, where, every):
    if place == where:
        CALLS[place] += 1
        if CALLS[place] % every == 0:
            raise ArithmeticError(f"tripped in\n{place}")


class Ladder:
    """Both climb four rungs, are shown the rung, and are paid its number. Every so many calls of `where` raise."""

    spec = simple_spec(observation=Vector(1, normalise=False), action=Categorical(2), bots=("scripted",))

    def __init__(self, where="step", every=50, length=LENGTH):
        self.where, self.every, self.length = where, every, length

    def reset(self, seed):
        trip("reset", self.where, self.every)
        self.rung = 0
        return Turn({0: [0], 1: [0]})

    def step(self, actions):
        trip("step", self.where, self.every)
        self.rung += 1
        if self.rung == self.length:
            trip("end", self.where, self.every)
        return Turn({0: [self.rung], 1: [self.rung]}, rewards=[self.rung] * 2, terminated=self.rung == self.length)

    def bot(self, name, seat):
        trip("bot", self.where, self.every)
        return 0


class Wedged(Ladder):
    """An instance that has raised once always does."""

    is_wedged = False

    def reset(self, seed):
        if self.is_wedged:
            raise ConnectionError("still down")
        return super().reset(seed)

    def step(self, actions):
        self.is_wedged = True
        turn = super().step(actions)
        self.is_wedged = False
        return turn


class Quitter(Ladder):
    def step(self, actions):
        sys.exit(0)


class Dawdler(Ladder):
    """Quick at first. While the file `flag` says so, each step takes that many seconds, and is noted in it."""

    def __init__(self, flag):
        super().__init__(where="")
        self.flag = Path(flag)

    def step(self, actions):
        if self.flag.exists():
            with self.flag.open("a") as file:
                file.write("\nstep")
            time.sleep(float(self.flag.read_text().split()[0]))
        return super().step(actions)


class Ladders:
    """In the batched form. Each match of a `send` takes `pause_s`."""

    spec = simple_spec(observation=Vector(1), action=Categorical(2))

    def __init__(self, slots, where="", every=50, pause_s=0):
        self.where, self.every, self.pause_s = where, every, pause_s
        self.rungs, self.due = np.zeros(slots, int), np.zeros(slots, bool)

    def start(self, matches, setups):
        trip("start", self.where, self.every)
        self.rungs[matches], self.due[matches] = 0, True

    def send(self, matches, actions):
        assert not self.due[matches].any()
        trip("send", self.where, self.every)
        time.sleep(self.pause_s * len(matches))
        self.rungs[matches] += 1
        self.due[matches] = True

    def poll(self, timeout):
        trip("poll", self.where, self.every)
        matches, self.due = np.flatnonzero(self.due), np.zeros_like(self.due)
        rungs = np.repeat(self.rungs[matches, None, None], 2, axis=1).astype(np.float32)
        status = np.where(self.rungs[matches] == LENGTH, Status.TERMINATED, Status.RUNNING)
        seen, ranks = {"default": {"observation": rungs}}, np.zeros((len(matches), 2), int)
        masks = {"default": {"action": np.ones((len(matches), 2, 2), bool)}}
        return Step(matches, seen, masks, rungs[..., 0] < LENGTH, rungs, status, ranks)

    def abort(self, matches):
        self.due[matches] = False

    def close(self):
        pass


class ZooLadder(ParallelEnv):
    """Both are paid the first one's action."""

    metadata: ClassVar = {"name": "ladder"}
    possible_agents = ("a", "b")

    def __init__(self, where="step", every=50):
        self.where, self.every = where, every

    def observation_space(self, agent):
        return Box(0, LENGTH, (1,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        trip("reset", self.where, self.every)
        self.agents, self.rung = list(self.possible_agents), 0
        return self.each(np.zeros(1)), self.each({})

    def step(self, actions):
        trip("step", self.where, self.every)
        self.rung += 1
        done = self.rung == LENGTH
        self.agents = [] if done else self.agents
        return *map(self.each, (np.full(1, self.rung), float(actions["a"]), done, False)), self.each({})

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def rlgym_duel(where="step", every=50):
    from rlgym.api import RLGym
    from rlgym.rocket_league import action_parsers, done_conditions, obs_builders, reward_functions, sim, state_mutators

    class Reward(reward_functions.GoalReward):
        def reset(self, *arguments):
            trip("reset", where, every)

        def get_rewards(self, *arguments):
            trip("step", where, every)
            return super().get_rewards(*arguments)

    return RLGym(
        state_mutators.MutatorSequence(state_mutators.FixedTeamSizeMutator(1, 1), state_mutators.KickoffMutator()),
        obs_builders.DefaultObs(zero_padding=1),
        action_parsers.LookupTableAction(),
        Reward(),
        sim.RocketSimEngine(),
        truncation_cond=done_conditions.TimeoutCondition(LENGTH / 120),
    )


def rocket_term(transition):
    trip("step", "step", 50)
    return np.zeros(transition.after.boost.shape)


class Slippery(Copycat):
    KIND = kind("test_slippery", Type.Utility.ZERO_SUM)
    WHERE, EVERY = "step", 9  # so that laying out its tree, which takes six moves, meets it too

    def new_initial_state(self):
        trip("reset", self.WHERE, self.EVERY)
        return SlipperyPicks(self)


class SlipperyStart(Slippery):
    KIND = kind("test_slippery_start", Type.Utility.ZERO_SUM)
    WHERE, EVERY = "reset", 4


class Fallen(Slippery):
    KIND = kind("test_fallen", Type.Utility.ZERO_SUM)
    EVERY = 1


class SlipperyPicks(Picks):
    def __init__(self, game):
        super().__init__(game)
        self.where, self.every = game.WHERE, game.EVERY

    def _apply_action(self, action):
        trip("step", self.where, self.every)
        super()._apply_action(action)


pyspiel.register_game(Fallen.KIND, Fallen)
