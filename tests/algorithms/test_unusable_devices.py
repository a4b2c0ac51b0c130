"""A GPU that torch cannot use, and memory that runs out. A CPU build of torch that counts a GPU is such a torch."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.adam import Adam
from sparring.core.errors import SparringError
from sparring.models.agent import Agent
from sparring.models.precision import acting_device
from tests.driving import DOORS, ROOT, SMALL, same_weights, train_inline
from tests.servers import Network

QUICK = {"league.evaluation": 0, "ppo.epochs": 2, "checkpoint_every_s": 1e6}


@pytest.fixture
def unusable_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this torch can use a GPU")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_auto_passes_over_a_gpu_that_runs_no_kernel_and_says_why(unusable_gpu, tmp_path):
    assert train_inline(DOORS, tmp_path, 1, QUICK).updates == 1
    assert "the learner runs on the CPU, because torch" in (tmp_path / "logs" / "trainer.log").read_text()


def test_so_does_an_actor(unusable_gpu, caplog):
    assert acting_device(True, 3) == torch.device("cpu")
    assert "actor 3 runs on the CPU, because" in caplog.text


def test_such_a_gpu_is_refused_by_name_before_anything_is_written(unusable_gpu, tmp_path):
    with pytest.raises(SparringError, match=r"cannot use the GPU.*set device=cpu"):
        train_inline(DOORS, tmp_path / "run", 1, {"device": "cuda"})
    assert not (tmp_path / "run").exists()


def test_the_device_is_logged(tmp_path):
    train_inline(DOORS, tmp_path, 1, QUICK | {"device": "cpu"})
    assert "the learner runs on the CPU\n" in (tmp_path / "logs" / "trainer.log").read_text()


def on_a_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def on_the_cpu():
    torch.empty(1 << 60, dtype=torch.uint8)


def newest_checkpoint(run):
    return Agent.from_bytes(max((run / "checkpoints").iterdir()).read_bytes(), "checkpoint")


@pytest.mark.parametrize(
    ("algorithm", "key", "fail"),
    [
        ("ppo", "ppo.pass_steps", on_a_gpu),
        ("mappo", "ppo.pass_steps", on_the_cpu),
        ("dqn", "dqn.minibatch_steps", on_a_gpu),
    ],
)
def test_running_out_of_memory_saves_the_last_whole_update(tmp_path, monkeypatch, algorithm, key, fail):
    """It fails after the first optimiser step of the second update, and must save what a run of one update does."""
    constant = {"algorithm": algorithm, "ppo.learning_rate": 1e-3, "ppo.entropy": 0.01}
    steps, step = [], Adam.step

    def counted(*arguments):
        step(*arguments)
        steps.append(1)
        if len(steps) == failing:
            fail()

    monkeypatch.setattr(Adam, "step", counted)
    failing = 0
    whole = train_inline(DOORS, tmp_path / "whole", 1, QUICK | constant)
    failing = 2 * len(steps) + 1
    with pytest.raises(SparringError, match=f"out of memory.*update 2.*lower {key}"):
        train_inline(DOORS, tmp_path / "cut", 10_000, QUICK | constant)
    (agent, saved), (expected_agent, expected) = (newest_checkpoint(tmp_path / name) for name in ("cut", "whole"))
    assert saved.notes["steps"] == whole.steps > 0
    assert same_weights(agent, expected_agent)
    np.testing.assert_equal(saved.arrays, expected.arrays)
    assert sparring.resume(tmp_path / "cut", steps=1, quiet=True).updates == 2


UNDER_TORCHRUN = """
import os, sys, torch, sparring
from sparring.algorithms.ppo import PPOLearner

torch.cuda.is_available = lambda: True  # so that asking for NCCL, which this torch lacks, would show
loss, passes = PPOLearner.loss, []

def failing(*arguments):
    passes.append(1)
    if os.environ["RANK"] == "1" and len(passes) == 12:
        torch.empty(1 << 60, dtype=torch.uint8)
    return loss(*arguments)

PPOLearner.loss = failing
try:
    sparring.train({game!r}, run=sys.argv[1], steps=100_000, settings={settings!r}, quiet=True)
except sparring.SparringError as error:
    print(error)
"""


def test_under_torchrun_the_cpu_needs_no_nccl_and_a_followers_lack_of_memory_saves(needs_namespaces, tmp_path):
    settings = SMALL | QUICK | {"single_process": True, "device": "cpu"}
    (script := tmp_path / "script.py").write_text(UNDER_TORCHRUN.format(game=DOORS, settings=settings))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    paths = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": paths}
    with Network("host") as net:  # torchrun's own server listens on every interface
        command = [*net.on("host"), *torchrun, script, tmp_path / "run"]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "lower ppo.pass_steps" in done.stdout
    assert newest_checkpoint(tmp_path / "run")[1].notes["steps"] > 0
