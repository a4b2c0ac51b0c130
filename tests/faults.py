"""Trains through Redis on two workers while things are killed and frozen, and checks what must hold after each."""

import hashlib
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

import sparring
from sparring.league.players import load_player
from sparring.league.store import KEPT_RESULTS
from sparring.run.checkpoints import newest_first
from tests.driving import DOORS, SMALL_FLAGS, children_of, has_ended, start_cli, wait_until
from tests.servers import RedisServer

FAULTS = ("worker", "actor", "redis", "learner", "freeze")
LARGEST_REDIS_BYTES = 20e6
SETTINGS = [
    "actors=0",
    "ppo.epochs=1",
    "ppo.minibatches=1",
    "metrics_every_s=0.1",
    "checkpoint_every_s=1",
    "league.snapshot_every=50",
    "league.target_width=1",
]


class Ordeal:
    def __init__(self, folder):
        self.folder, self.run = folder, folder / "run"
        self.redis = RedisServer(folder)
        self.workers, self.logins, self.processes = {}, {}, []
        self.files, self.members, self.results = {}, set(), 0
        self.most_redis_bytes = 0

    def __enter__(self):
        self.redis.start()
        self.log = (self.folder / "all.log").open("w")
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.redis.kill()
        self.log.close()

    def begin(self):
        flags = [*SMALL_FLAGS, *(f"--set={setting}" for setting in SETTINGS)]
        self.learner = self.start("train", DOORS, "--run", self.run, "--redis", self.redis.url(), *flags)
        wait_until((self.run / "status.json").exists)
        for name in ("ana", "bo"):
            added = start_cli("contributor", "add", self.run, name, "--redis", self.redis.url())
            self.logins[name] = added.communicate()[0].split()[-1]
            self.start_worker(name)
        self.await_steps(self.workers)

    def start(self, *arguments):
        self.processes.append(start_cli(*arguments, stdout=subprocess.DEVNULL, stderr=self.log))
        return self.processes[-1]

    def start_worker(self, name):
        options = ["--actors=1", "--allow=tests.toys", "--cache", self.folder / name]
        self.workers[name] = self.start("worker", self.logins[name], *options)

    def inflict(self, fault, rng):
        name, other = rng.permutation(list(self.workers))
        time.sleep(rng.random() / 2)
        if fault == "worker":
            family = children_of(self.workers[name])
            self.workers[name].kill()
            wait_until(lambda: all(map(has_ended, family)), 10)
            self.await_steps([other])
            self.start_worker(name)
        elif fault == "actor":
            children_of(self.workers[name])[0].kill()
        elif fault == "redis":
            self.redis.kill()
            time.sleep(rng.random())
            self.redis.start()
        elif fault == "learner":
            self.kill_and_resume_learner()
        else:
            family = [psutil.Process(self.workers[name].pid), *children_of(self.workers[name])]
            for process in family:
                process.suspend()
            self.await_steps([other])
            for process in family:
                process.resume()
        self.await_steps(self.workers)
        assert all(worker.poll() is None for worker in self.workers.values())
        self.check_books()

    def kill_and_resume_learner(self):
        self.learner.kill()
        self.learner.wait()
        checkpoints = self.run / "checkpoints"
        newest = checkpoints / newest_first(path.name for path in checkpoints.iterdir())[0]
        assert load_player(str(newest)).agent  # the newest is whole, whenever the blow fell
        self.learner = self.start("resume", self.run, "--redis", self.redis.url())
        wait_until(lambda: newest_first(path.name for path in checkpoints.iterdir())[0] != newest.name)
        time.sleep(0.3)

    def await_steps(self, names):
        """More than can have been waiting in Redis, and updates to go with them."""

        def counts():
            status = sparring.status(self.run)
            with suppress(Exception), closing(self.redis.client()) as client:
                self.most_redis_bytes = max(self.most_redis_bytes, client.info("memory")["used_memory"])
            return Counter({worker.name: worker.steps for worker in status.workers} | {None: status.steps})

        def has_gained():
            gained = counts() - before
            return all(gained[name] > 3000 for name in (*names, None))

        before = counts()
        wait_until(has_gained)

    def check_books(self):
        with closing(sqlite3.connect(self.run / "league.sqlite", timeout=30)) as database:
            database.execute("BEGIN")
            ((results, distinct),) = database.execute("SELECT count(*), count(DISTINCT match_id) FROM results")
            ((counted,),) = database.execute("SELECT coalesce(sum(wins + draws + losses), 0) FROM pairs")
            members = dict(database.execute("SELECT name, retired FROM players WHERE kind = 'snapshot'"))
            # The open transaction keeps the trainer from retiring any meanwhile.
            for name in (name for name, retired in members.items() if not retired):
                digest = hashlib.sha256((self.run / "league" / f"{name}.safetensors").read_bytes()).digest()
                assert self.files.setdefault(name, digest) == digest
        assert results == distinct == min(counted, KEPT_RESULTS)
        assert counted >= self.results
        assert self.members <= set(members)
        assert 0 < self.most_redis_bytes < LARGEST_REDIS_BYTES
        self.results, self.members = counted, set(members)

    def end(self):
        for process in (self.learner, *self.workers.values()):
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0
        self.check_books()
        assert self.results > 0
        assert not any(worker.rejected for worker in sparring.status(self.run).workers)
        assert "Traceback" not in (self.folder / "all.log").read_text()
        secrets = [self.redis.password, *(url.split(":")[2].split("@")[0] for url in self.logins.values())]
        for path in (path for path in self.folder.rglob("*") if path.is_file()):
            assert not any(secret.encode() in path.read_bytes() for secret in secrets), path
        return sparring.match(self.run, "random", matches=500)
