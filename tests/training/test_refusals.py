"""Settings that cannot work are refused before anything is built or written, and those that can are not."""

import subprocess
import sys
import tomllib
from operator import attrgetter

import pytest

import sparring
from sparring import SparringError
from sparring.config.loading import game_source, parse_assignments, resolve_new
from sparring.training.preflight import require_feasible
from sparring.workers import memory_estimate
from sparring.workers.memory_estimate import estimate_run, estimate_worker, require_memory
from tests.driving import DOORS, ROOT, configure, train_inline

GB = 10**9


@pytest.fixture
def eight_gigabytes(monkeypatch):
    """In a container. So that a run which slips through takes nothing, none gets as far as its network."""
    monkeypatch.setattr("sparring.workers.memory_estimate.container_bytes", lambda: 8 * GB)
    monkeypatch.setattr("sparring.workers.memory_estimate.installed_bytes", lambda: 64 * GB)
    monkeypatch.setattr("sparring.workers.memory_estimate.address_space_bytes", lambda: float("inf"))
    monkeypatch.setattr("sparring.models.agent.Agent.__init__", lambda *_: pytest.fail("a network was built"))


def resolved(game, *assignments):
    return resolve_new(game, game_source(game), parse_assignments(assignments), has_weights=False)


@pytest.mark.parametrize(
    ("game", "assignments", "message"),
    [
        (DOORS, "algorithm=dqn dqn.replay_steps=1e12", "container has 8.0 GB; lower dqn.replay_steps"),
        (DOORS, "algorithm=dqn dqn.minibatch_steps=1e10", "lower dqn.minibatch_steps"),
        (DOORS, "acting.matches=65536 acting.segment_steps=4096", "lower acting.matches or acting.segment_steps"),
        (DOORS, "policy.memory=16384", "lower policy.memory"),
        (DOORS, "policy.layers=[16384,16384,16384,16384]", "lower policy.layers"),
        (DOORS, "policy.vector_layers=[16384,16384,16384]", "lower policy.vector_layers"),
        (DOORS, "ppo.batch_steps=1e12", "lower ppo.batch_steps"),
        (DOORS, "ppo.batch_steps=4e7 ppo.pass_steps=1e9", "lower ppo.pass_steps"),
        (DOORS, "actors=1024", "lower actors"),
        ("dota", "policy.entity_width=16384", "lower .*policy.entity_width"),
        ("doom", "policy.convolutions=[[8192,4,4],[8192,3,2]]", "lower .*policy.convolutions"),
        ("rocket", "acting.matches=65536", "lower acting.matches"),
        (DOORS, "ppo.epochs=1e9", "4,000,000,000 optimiser steps.*lower ppo.epochs"),
        (DOORS, "algorithm=dqn dqn.replay_ratio=1000 dqn.minibatch_steps=1", "4,096,000 .*raise dqn.minibatch_steps"),
        (DOORS, "league.latest=1e308 league.past=1e308", r"league.latest is 1e\+308"),
        ("rocket-teams", "league.modes.1v1=1e308", r"league.modes.1v1 is 1e\+308"),
        (DOORS, "ppo.clip=1e308", "ppo.clip is"),
        (DOORS, "rewards.reward=-1e30", "rewards.reward"),
        (DOORS, "ppo.learning_rate=[1,1e39]", "ppo.learning_rate"),
        (DOORS, "imitation.files=[none.safetensors]", "imitation.files names .*none.safetensors"),
        ("rocket-demo", "game.replays.replay=none.npy", "game.replays.replay: none.npy cannot be read"),
        ("rocket", "game.record.folder=file/states", "game.record.folder is file/states"),
        ("doom", "game.record=file/demos", "game.record is .*file/demos"),
        ("doom", "game.wad=none.wad", "none.wad"),
        ("moba-person", "game.log=none/frames.log", "game.log is none/frames.log"),
    ],
)
def test_a_run_that_cannot_work_is_refused_first(tmp_path, monkeypatch, eight_gigabytes, game, assignments, message):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(SparringError, match=message):
        sparring.train(game, run="run", settings={"actors": 2} | parse_assignments(assignments.split()))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("assignments", "steps"),
    [
        ("dqn.replay_steps=1e12 dqn.minibatch_steps=1e10", None),  # PPO reads neither
        ("algorithm=dqn ppo.epochs=1e9 ppo.pass_steps=1e12", None),
        ("algorithm=dqn dqn.replay_steps=1e9", 1e6),  # it is never filled
        ("ppo.pass_steps=1e12 ppo.max_grad_norm=1e308 ppo.clip=1e30 league.latest=1e308", None),
        ("actors=0 acting.matches=65536 acting.segment_steps=4096", None),  # that is for the workers to judge
    ],
)
def test_a_large_number_that_costs_nothing_is_taken(eight_gigabytes, caplog, assignments, steps):
    require_feasible(*resolved(DOORS, "actors=2", *assignments.split()), steps)
    assert not caplog.messages


def test_gigabytes_are_not_taken_in_silence(eight_gigabytes, caplog):
    require_feasible(*resolved(DOORS, "actors=1", "algorithm=dqn", "dqn.replay_steps=1e8"))
    assert "at least 5.2 GB of memory, mostly for dqn.replay_steps" in caplog.text  # 1e8 * (16 + 4 + 4 + 25) + 0.28e9


def test_a_worker_is_told_to_run_fewer_actors(eight_gigabytes):
    with pytest.raises(SparringError, match="lower actors"):
        require_memory(estimate_worker(*configure(DOORS), 100))


def test_a_refused_resume_leaves_the_config(own_run, cli):
    before = (own_run / "config.toml").read_text()
    assert "lower ppo.batch_steps" in cli("resume", own_run, "--set=ppo.batch_steps=1e14", code=2)
    assert (own_run / "config.toml").read_text() == before


def test_a_clone_that_cannot_fit_is_refused(tmp_path, cli, eight_gigabytes):
    recording, layers = ROOT / "tests/released/recording-1.safetensors", "--set=policy.layers=[16384,16384,16384]"
    assert "lower policy.layers" in cli("clone", recording, "--out", tmp_path / "clone", layers, code=2)


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "3000", "memory.max": "9000"}, 3000),
        ("5:cpu:/a\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "2000"}, 2000),
        ("0::/", {}, float("inf")),
    ],
)
def test_a_containers_limit_is_the_lowest_above_it(tmp_path, groups, limits, expected):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory_estimate.container_bytes(tmp_path) == expected + memory_estimate.psutil.swap_memory().total


PEAK = """
import re, sys, sparring
from tests.driving import DOORS, train_inline
for name, settings in (("small", {}), ("large", eval(sys.argv[2]))):
    train_inline(DOORS, f"{sys.argv[1]}/{name}", 1, settings)
    # Not ru_maxrss, which begins at the parent's.
    print(1024 * int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    "settings", [{"policy.layers": [2048, 2048]}, {"algorithm": "dqn", "dqn.minibatch_steps": 3e5}]
)
def test_the_estimate_is_below_the_real_peak_and_near_it(tmp_path, settings):
    shared = {
        "single_process": True,
        "ppo.epochs": 1,
        "league.evaluation": 0,
        "policy.layers": [32],
        "ppo.batch_steps": 256,
    }
    command = [sys.executable, "-c", PEAK, tmp_path, repr(shared | settings)]
    small, large = map(int, subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout.split())
    low, high = (estimate_run(*configure(DOORS, shared | more), 1, steps=1).total for more in ({}, settings))
    assert 0.4 < (high - low) / (large - small) < 1


@pytest.mark.parametrize(
    ("game", "assignments", "key", "expected"),
    [
        ("rocket-teams", "game.modes=[1v1]", "league.modes", {"1v1": 0.28}),
        ("rocket-teams", "game.modes=[1v1,2v2] league.modes.2v2=1", "league.modes", {"1v1": 0.28, "2v2": 1}),
        ("rocket-demo", "game.modes=[2v2,1v0]", "league.modes", {"2v2": 0.1, "1v0": 0.1}),
        ("dota", "algorithm=dqn", "policy.memory", 0),
        ("doom-bench", "policy.memory=0", "policy.layers", (128, 128)),
        ("openspiel:kuhn_poker", "algorithm=dqn", "ppo.reference", ""),
        ("openspiel:kuhn_poker", "ppo.averaging=0", "ppo.reference", ""),
        ("doom", "ppo.batch_steps=2", "ppo.minibatches", 2),
        ("starcraft", "league.scripted=0", "league.latest", 0.7),
        ("moba", "game.mode=teamfight", "algorithm", "ppo"),
        ("moba-person", "game.simulator=true", "algorithm", "ppo"),
    ],
)
def test_a_presets_keys_give_way_to_those_that_were_typed(game, assignments, key, expected):
    assert attrgetter(key)(resolved(game, *assignments.split())[0]) == expected


@pytest.mark.parametrize(
    ("game", "assignments", "message"),
    [
        ("rocket-teams", "game.modes=[1v1] league.modes.2v2=0.3", "unknown key league.modes.2v2"),
        ("dota", "algorithm=dqn policy.memory=64", "dqn has no memory"),
        ("moba-person", "game.simulator=true game.person=28", "for battles that call"),
    ],
)
def test_keys_that_were_all_typed_must_agree(game, assignments, message):
    with pytest.raises(SparringError, match=message):
        resolved(game, *assignments.split())


def test_a_run_resumes_with_fewer_modes_and_with_more_again(tmp_path):
    train_inline("rocket-teams", tmp_path, 1, {"acting.matches": 8, "league.evaluation": 0})
    for modes in (["1v1"], ["1v1", "3v3"]):
        sparring.resume(tmp_path, steps=1, settings={"game.modes": modes}, quiet=True)
        stored = tomllib.loads((tmp_path / "config.toml").read_text())
        assert (stored["league"]["modes"], stored["game"]["padding"]) == (dict.fromkeys(modes, 0.28), 3)
