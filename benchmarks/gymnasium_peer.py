"""Stable-Baselines3's side of `benchmarks.gymnasium_time`. It runs in the peer's own environment."""

import copy
import json
import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


class Keep(BaseCallback):
    """Keeps the weights of each update, with the time, until the limit."""

    def __init__(self, until):
        super().__init__()
        self.until, self.kept = until, []

    def _on_rollout_start(self):
        self.kept.append((time.time(), copy.deepcopy(self.model.policy.state_dict())))

    def _on_step(self):
        return time.time() < self.until


def main():
    name, target, seconds, seed, matches = json.loads(sys.argv[1])
    torch.set_num_threads(1)  # it is faster so, with a network this small
    model, keep = PPO("MlpPolicy", name, seed=seed, device="cpu"), Keep(time.time() + seconds)
    model.learn(10**9, keep)
    envs = make_vec_env(name, matches, seed)

    def mean_return(weights):
        model.policy.load_state_dict(weights)
        return float(evaluate_policy(model, envs, matches)[0])

    spaced = keep.kept[:: max(1, len(keep.kept) // 30)]
    reached = next((moment for moment, weights in spaced if mean_return(weights) >= target), None)
    print(json.dumps([keep.kept[0][0], reached, mean_return(keep.kept[-1][1])]))


if __name__ == "__main__":
    main()
