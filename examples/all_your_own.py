"""A game, a network and a callback of your own, trained and then played. Run it: python all_your_own.py"""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv
from torch import nn

import sparring


class Darts(ParallelEnv):
    """Both players see the same five targets, and the one who picks the highest wins."""

    possible_agents = ("red", "blue")

    def observation_space(self, agent):
        return Box(0, 1, (5,))

    def action_space(self, agent):
        return Discrete(5)

    def reset(self, seed=None, options=None):
        self.agents, self.targets = list(self.possible_agents), np.random.default_rng(seed).random(5, np.float32)
        return dict.fromkeys(self.agents, self.targets), {}

    def step(self, actions):
        lead = np.sign(self.targets[actions["red"]] - self.targets[actions["blue"]])
        self.agents = []
        return {}, {"red": lead, "blue": -lead}, dict.fromkeys(actions, True), {}, {}


class Encoder(nn.Module):
    def __init__(self, view):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(view.observations["observation"].size, 64), nn.LayerNorm(64), nn.GELU())

    def forward(self, observations):
        return self.layers(observations["observation"])


class StopWhenSure(sparring.Callback):
    def on_update(self, run):
        if run.updates == 5:
            run.set({"ppo.entropy": 0.01})
        if run.metrics["learner/entropy"] < 0.3:
            run.stop()


run = sparring.train(Darts, steps=300_000, settings={"policy.encoder": Encoder}, callbacks=[StopWhenSure()])

player, env, wins = sparring.load(run), Darts(), 0
for seed in range(1000):
    observations, _ = env.reset(seed)
    while env.agents:
        move = player.act(observations["red"], "red", greedy=True)
        observations, rewards, *_ = env.step({"red": move, "blue": env.action_space("blue").sample()})
    wins += rewards["red"] > 0
print(f"The policy won {wins} of 1000 matches against random play")
