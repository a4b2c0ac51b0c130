"""Shared ways to set the trainer's parts going."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import torch

import sparring
from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.learner import LearnerSetup
from sparring.algorithms.settings import AlgorithmSettings
from sparring.algorithms.teamwork import trajectory_view
from sparring.config.loading import apply_overrides, resolve_config
from sparring.core.trajectories import TrajectoryBatch
from sparring.games.registry import make_game
from sparring.league.plan import OpponentPool, Plan
from sparring.models.agent import Agent
from sparring.models.policy import as_arrays
from sparring.rollout.actor import Actor

ROOT = Path(__file__).parent.parent
DOORS = "tests.toys:Doors"
SMALL = {"policy.layers": [32], "ppo.batch_steps": 256, "ppo.learning_rate": 0.01, "league.snapshot_every": 5}
SMALL_FLAGS = [f"--set={key}={value}" for key, value in SMALL.items()]


def configure(game, settings=None):
    return resolve_config(apply_overrides({"game": {"name": game}}, settings or {}))


def new_agent(config, spec, seed=0, sharpness=1):
    agent = Agent(config.game, spec, config.policy)
    agent.initialise(seed)
    for policy in agent.policies.values():
        policy.heads.output.weight.data *= sharpness
    return agent


def fixed_agent(config, spec, action):
    """It always takes the same action."""
    agent = new_agent(config, spec)
    agent.policies["default"].heads.output.bias.data[action] = 100
    return agent


def new_learner(policy, settings=None, spec=None, **more):
    """`settings` is a config, or else the `ppo` table."""
    settings = settings if isinstance(settings, AlgorithmSettings) else AlgorithmSettings(ppo=settings or {})
    algorithm = settings.chosen_algorithm
    view = trajectory_view(spec, policy.view, algorithm)
    return algorithm.learner_class(LearnerSetup(policy, settings, view, **more))


def loss_of(learner, trajectories, coefficients):
    """With advantages left unscaled."""
    with mock.patch.object(type(learner), "advantage_scale", (0, 1)):
        loss, sums = learner.loss(TensorBatch.of(trajectories, learner.device), coefficients)
    return loss, dict(zip(sums.names, sums.values, strict=True))


def plan_of(spec, opponents=None, **more):
    pools = {"pool": OpponentPool(share=1, trainee="latest", opponents=opponents or {"latest": 1})}
    whole = {
        "pools": pools,
        "contests": (),
        "mode_shares": dict.fromkeys(spec.modes, 1),
        "reward_weights": spec.rewards,
    }
    return Plan(trainees=("latest",), **(whole | more))


def new_actor(config, spec, agent, *, slots=8, plan=None, league=None, seed=0, game=None):
    game = game or make_game(config.game, slots)
    actor = Actor(game, slots, config, (league or {}).__getitem__, np.random.default_rng(seed), session="s", actors=1)
    actor.set_plan(plan or plan_of(spec))
    give_weights(actor, agent, 0)
    return actor


def give_weights(actor, agent, version):
    for key, policy in agent.policies.items():
        actor.set_weights(f"latest/{key}", version, as_arrays(policy.acting_state()))


def play(actor, polls):
    for _ in range(polls):
        actor.step()
    return actor.report()


def played_trajectories(game, settings=None, *, polls=40, sharpness=100):
    config, spec = configure(game, settings)
    agent = new_agent(config, spec, sharpness=sharpness)
    return config, agent, play(new_actor(config, spec, agent), polls).batches["latest/default"]


def hand_trajectories(segments):
    """Each segment is (observations, rewards, the observation that follows or None), with one number a step."""

    def column(values):
        return np.array(values, np.float32).reshape(-1, 1)

    rewards = np.array([reward for _, rewards, _ in segments for reward in rewards], np.float32)
    return TrajectoryBatch(
        lengths=np.array([len(rewards) for _, rewards, _ in segments], np.int32),
        continues=np.array([after is not None for *_, after in segments]),
        memory=np.zeros((len(segments), 0), np.float32),
        next_observations={"x": column([after for *_, after in segments if after is not None])},
        next_masks={},
        next_discounts=np.ones(sum(after is not None for *_, after in segments), np.float32),
        observations={"x": column([seen for observations, *_ in segments for seen in observations])},
        masks={},
        actions={"a": np.zeros(len(rewards), np.int32)},
        log_probs=np.zeros(len(rewards), np.float32),
        rewards=rewards,
        versions=np.zeros(len(rewards), np.int32),
        demonstrated=np.zeros(len(rewards), bool),
    )


def train_inline(game, run, steps, settings=None, **more):
    settings = SMALL | {"single_process": True} | (settings or {})
    return sparring.train(game, run=run, steps=steps, settings=settings, quiet=True, **more)


def metrics_of(run):
    return [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]


def latest(run, name):
    """The last row may cover no update, and then lacks the learner's metrics."""
    return [row[name] for row in metrics_of(run) if name in row][-1]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def query(run, sql):
    with closing(sqlite3.connect(Path(run) / "league.sqlite")) as database:
        return database.execute(sql).fetchall()


def same_weights(first, second):
    pairs = [(first.policies[key].state_dict(), second.policies[key].state_dict()) for key in first.policies]
    return all(torch.equal(one[name], other[name]) for one, other in pairs for name in one)


def start_cli(*arguments, prefix=(), **more):
    command = [*prefix, sys.executable, "-m", "sparring", *map(str, arguments)]
    return subprocess.Popen(
        command, **({"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | more)
    )


def wait_until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def steps_of(run):
    return sparring.status(run).steps if (Path(run) / "config.toml").exists() else 0


def children_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
