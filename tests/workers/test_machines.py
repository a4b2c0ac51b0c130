"""Whole runs on several hosts, under faults, on Ray and under torchrun."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import sparring
from sparring.players.loading import load_player
from tests.driving import DOORS, ROOT, SMALL, SMALL_FLAGS, has_ended, metrics_of, train_inline, wait_until
from tests.faults import FAULTS, Ordeal
from tests.servers import IP, Network, RedisServer

QUICK = [*SMALL_FLAGS, "--set=metrics_every_s=0.2"]


def steps_by_worker(run):
    return (
        {worker.name: worker.steps for worker in sparring.status(run).workers} if (run / "config.toml").exists() else {}
    )


def test_the_bot_learns_from_two_workers_on_other_hosts_alone(needs_redis, needs_namespaces, tmp_path, launch):
    run = tmp_path / "run"
    with (
        Network("learner", "redis", "ana", "bo") as net,
        RedisServer(tmp_path, host=net.addresses["redis"], prefix=net.on("redis")) as server,
    ):
        workers = [
            launch(
                "worker",
                server.url(3),
                "--name",
                name,
                "--actors=1",
                "--allow=tests.toys",
                "--cache",
                tmp_path / name,
                prefix=net.on(name),
            )
            for name in ("ana", "bo")
        ]
        learner = launch(
            "train", DOORS, "--run", run, "--redis", server.url(3), "--set=actors=0", *QUICK, prefix=net.on("learner")
        )
        wait_until(lambda: min(steps_by_worker(run).get(name, 0) for name in ("ana", "bo")) > 8000)
        for process in (learner, *workers):
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0, process.stderr.read()
    assert set(steps_by_worker(run)) == {"ana", "bo"}
    assert sparring.match(run, "random", matches=500).low > 0.8
    assert list((tmp_path / "ana" / "players").iterdir())
    assert any("validation/random/score" in row for row in metrics_of(run))


def test_local_actors_and_workers_mix_and_a_bad_upload_stops_nothing(server, tmp_path, launch, cli):
    run, options = tmp_path / "run", ["--actors=1", "--allow=tests.toys", "--cache", tmp_path]
    learner = launch("train", DOORS, "--run", run, "--redis", server.url(), "--set=actors=1", *QUICK)
    launch("worker", server.url(), "--name=player", *options)
    launch("worker", server.url(), "--name=judge", "--evaluate-only", *options)
    wait_until(lambda: steps_by_worker(run))
    server.client().xadd("sparring:0:in:eve", {"junk": "junk"})
    wait_until(
        lambda: (
            {"eve", "judge"} <= set(steps := steps_by_worker(run))
            and min(steps.get("player", 0), steps["local"]) > 5000
        )
    )
    learner.send_signal(signal.SIGINT)
    assert learner.wait() == 0
    workers = {worker["name"]: worker for worker in cli("status", run, "--json")["workers"]}
    assert (workers["judge"]["steps"], workers["eve"]["rejected"], workers["player"]["rejected"]) == (0, 1, 0)
    assert "eve was last refused" in cli("status", run)
    assert not server.client().keys("sparring:0:out:*")


@pytest.mark.timeout(600)
def test_training_goes_on_through_every_kind_of_fault(needs_redis, needs_minio, tmp_path):
    rng = np.random.default_rng(0)
    with Ordeal(tmp_path) as ordeal:
        ordeal.begin()
        for fault in rng.permutation(FAULTS):
            ordeal.inflict(fault, rng)
        assert ordeal.end().low > 0.8


@pytest.mark.parametrize("algorithm", ["ppo", "mappo"])
def test_two_learner_processes_make_the_updates_that_one_does(needs_namespaces, tmp_path, algorithm):
    game = "tests.toys:Everything"
    settings = {
        "algorithm": algorithm,
        "policy.memory": 4,
        "policy.entity_width": 8,
        "ppo.learning_rate": 0.001,
        "league.evaluation": 0,
        "ppo.max_lag": 2,
        "ppo.optimiser": "adam",  # SOAP would magnify the rounding
    }
    alone = train_inline(game, tmp_path / "one", 500, settings)
    flags = [f"--set={key}={value}" for key, value in (SMALL | settings | {"single_process": True}).items()]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with Network("host") as net:  # torchrun's own server listens on every interface
        command = [
            *net.on("host"),
            *torchrun,
            "-m",
            "--",
            "sparring",
            "train",
            game,
            "--run",
            tmp_path / "two",
            "--steps=500",
            "--json",
            *flags,
        ]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["updates"] == alone.updates == 2
    first, one, two = (
        load_player(str(tmp_path / name)).agent.policies["default"].state_dict() for name in ("one@0", "one", "two")
    )
    assert (one["heads.output.weight"] - first["heads.output.weight"]).abs().median() > 1e-3
    torch.testing.assert_close(one, two, atol=2e-5, rtol=1e-4)
    assert any(not torch.equal(one[name], two[name]) for name in one)  # the sums really were split


@pytest.mark.timeout(600)
def test_ray_keeps_workers_going_past_a_bad_node_and_a_death(needs_redis, needs_namespaces, tmp_path, launch):
    """Redis has its usual port, and the head is started as the docs say."""
    run, ray = tmp_path / "run", Path(sys.executable).with_name("ray")
    (head,) = re.findall(r"^ray (start --head[^#\n]*)", (ROOT / "docs" / "many-machines.md").read_text(), re.MULTILINE)
    (broken := tmp_path / "broken").mkdir()
    (broken / "sparring.py").write_text("raise ImportError('half installed')")
    env = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT)]),
    }
    with (
        Network("host") as net,
        RedisServer(tmp_path, "--port", 6379, prefix=net.on("host")) as server,
        tempfile.TemporaryDirectory() as short,
    ):
        here, address, server.port = net.on("host"), net.addresses["host"], 6379

        def start_node(*arguments, **more):
            sizes = ["--num-cpus=1", "--object-store-memory=100000000", f"--node-ip-address={address}"]
            subprocess.run([*here, ray, *arguments, *sizes], env=env | more, check=True, stdout=subprocess.DEVNULL)

        def actors():
            pids = subprocess.run([IP, "netns", "pids", here[-1]], capture_output=True).stdout.split()
            inside = [process for process in psutil.process_iter(["cmdline"]) if str(process.pid).encode() in pids]
            return [own for own in inside if "sparring.workers.actor_process" in (own.info["cmdline"] or ())]

        def playing():
            assert cluster.poll() is None, cluster_log.read_text()
            return {name for name, steps in steps_by_worker(run).items() if steps > before.get(name, 0)}

        start_node(*head.split(), "--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={short}")
        start_node("start", joining := f"--address={address}:6380", PYTHONPATH=str(broken))
        launch("train", DOORS, "--run", run, "--redis", server.url(), "--set=actors=0", *QUICK, prefix=here)
        command = ["cluster", server.url(), "--workers=2", "--name=lab", "--cache", tmp_path, joining]
        with (cluster_log := tmp_path / "cluster.log").open("w") as log:
            cluster, before = launch(*command, "--allow=tests.toys", prefix=here, env=env, stderr=log), {}
        wait_until(lambda: playing() and "half installed" in cluster_log.read_text(), 150)
        start_node("start", joining)
        wait_until(lambda: playing() == {"lab-1", "lab-2"}, 150)

        for actor in (killed := actors()):
            actor.parent().kill()
        wait_until(lambda: all(map(has_ended, killed)))
        wait_until(lambda: len(actors()) == 2, 150)
        before = steps_by_worker(run)
        wait_until(lambda: playing() == {"lab-1", "lab-2"}, 150)
        cluster.send_signal(signal.SIGINT)
        assert cluster.wait() == 0
        wait_until(lambda: not actors())

        grid = ["--over=ppo.epochs=1,2,3", "--seeds=1", "--steps=500", "--run", tmp_path / "sweep", *QUICK, "--json"]
        swept, said = launch("sweep", DOORS, *grid, f"--ray={address}:6380", prefix=here, env=env).communicate()
        assert [len(trial["seeds"]) for trial in json.loads(swept)["trials"]] == [1, 1, 1]  # more runs than good nodes
        assert re.search("gets no runs: .*half installed", said)

        mistaken = launch(*command, prefix=here, env=env)  # it fails on every node
        assert "add --allow tests.toys:Doors" in mistaken.communicate()[1]
        assert mistaken.returncode == 2
        wrong_port = launch("contributor", "add", run, "ana", f"--redis=redis://{address}:6380", prefix=here)
        assert "if it is a Ray head" in wrong_port.communicate(timeout=30)[1]


def test_redis_is_not_taken_for_rays_head(server, cli):
    assert "--port 6380" in cli("cluster", server.url(), "--workers=1", f"--address=127.0.0.1:{server.port}", code=2)


def test_a_cluster_of_workers_with_no_actors_is_refused(server, cli):
    flags = ["--workers=1", "--actors=0", f"--address=127.0.0.1:{server.port}"]
    assert "--actors at least 1" in cli("cluster", server.url(), *flags, code=2)
