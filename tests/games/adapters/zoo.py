"""PettingZoo environments whose rules a test passes in."""

from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from sparring.games.adapters.pettingzoo import GameSettings, adapt


class Turns(AECEnv):
    """`a` and `b` move twice each. The mover wins its action's value from the other, as `bookkeeping` records it."""

    metadata = {"name": "turns"}  # noqa: RUF012
    possible_agents = ("a", "b")

    def __init__(self, bookkeeping="both", dead_step_reward=0):
        self.bookkeeping, self.dead_step_reward = bookkeeping, dead_step_reward

    def observation_space(self, agent):
        return spaces.Discrete(5)

    def action_space(self, agent):
        return spaces.Discrete(4)

    def observe(self, agent):
        return self.turn

    def reset(self, seed=None, options=None):
        self.agents, self.turn, self.agent_selection = ["a", "b"], 0, "a"
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations, self.truncations = {"a": False, "b": False}, {"a": False, "b": False}
        self.infos = {"a": {}, "b": {}}

    def step(self, action):
        mover = self.agent_selection
        if self.truncations[mover] and self.bookkeeping != "no dead step":
            self._was_dead_step(action)
            self.rewards = dict.fromkeys(self.agents, self.dead_step_reward)
            return self._accumulate_rewards()
        if self.bookkeeping != "never cleared":
            self._cumulative_rewards[mover] = 0
        if self.bookkeeping == "stale" and mover == "b":  # b's moves earn nothing, and `rewards` still holds a's
            return self.next_turn()
        self.rewards = {agent: action if agent == mover else -action for agent in self.agents}
        if self.bookkeeping != "never added":
            self._accumulate_rewards()
        if self.bookkeeping == "last only" or (self.bookkeeping == "last only until the end" and self.turn < 3):
            self._clear_rewards()
        return self.next_turn()

    def next_turn(self):
        self.turn += 1
        self.agent_selection = self.agents[self.turn % 2]
        self.truncations = dict.fromkeys(self.agents, self.turn == 4)


class Rounds(ParallelEnv):
    """Three rounds, in each of which `pay(actions)` gives the rewards, both as lists."""

    metadata = {"name": "rounds"}  # noqa: RUF012

    def __init__(self, pay=lambda actions: [sum(actions)] * 2, agents=("a", "b"), space=None, info=None):
        self.pay, self.possible_agents = pay, list(agents)
        self.space, self.info = spaces.Discrete(3) if space is None else space, info or {}

    def observation_space(self, agent):
        return spaces.Discrete(4)

    def action_space(self, agent):
        return self.space

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, self.info)

    def step(self, actions):
        self.time, self.got, present = self.time + 1, actions, self.agents
        rewards = dict(zip(present, self.pay(list(actions.values())), strict=True))
        self.agents = [] if self.time == 3 else present
        each = (dict.fromkeys(present, value) for value in (self.time, self.time == 3, False, self.info))
        return next(each), rewards, *each


def game_of(build, **settings):
    return adapt(build(), build, GameSettings(**settings), 1)
