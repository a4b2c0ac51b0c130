"""Trains through Redis on two workers while things are killed and frozen, and checks what must hold after each."""

import hashlib
import os
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

import sparring
from sparring.league.store import KEPT_RESULTS
from sparring.players.loading import load_player
from sparring.storage.checkpoints import checkpoints_of, steps_in
from sparring.storage.folder import RunFolder
from tests.driving import DOORS, SMALL_FLAGS, children_of, has_ended, metrics_of, query, start_cli, wait_until
from tests.servers import RedisServer, S3Server

FAULTS = ("worker", "actor", "redis", "learner", "freeze", "hangup", "checkpoint", "mirror")
MIRROR = "runs/faults"
LARGEST_REDIS_BYTES = 20e6
SETTINGS = [
    "actors=0",
    f"mirror=s3://{MIRROR}",
    "acting.matches=64",
    "ppo.epochs=1",
    "ppo.minibatches=1",
    "metrics_every_s=0.25",
    "checkpoint_every_s=1",
    "league.snapshot_every=50",
    "league.target_width=1",
]


class Ordeal:
    def __init__(self, folder):
        self.folder, self.run = folder, folder / "run"
        self.redis = RedisServer(folder)
        self.s3 = S3Server(folder)
        self.workers, self.logins, self.processes = {}, {}, []
        self.files, self.members, self.results = {}, set(), 0
        self.most_redis_bytes = self.saved_steps = 0

    def __enter__(self):
        self.redis.start()
        self.s3.__enter__()
        self.log = (self.folder / "all.log").open("w")
        return self

    def __exit__(self, kind, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.redis.kill()
        self.s3.__exit__()
        self.log.close()
        if kind:  # the folder is about to go
            print(*(self.folder / "all.log").read_text().splitlines()[-40:], sep="\n")
            print(RunFolder(self.run).read_status())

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
        environment = os.environ | self.s3.environment
        self.processes.append(start_cli(*arguments, stdout=subprocess.DEVNULL, stderr=self.log, env=environment))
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
        elif fault == "checkpoint":
            self.freeze_learner_in_a_checkpoint()
            self.kill_and_resume_learner()
        elif fault == "hangup":
            self.hang_up_and_resume_learner()
        elif fault == "mirror":
            self.s3.line.flowing.clear()
            stalled_at = self.newest_checkpoint()
            wait_until(lambda: self.newest_checkpoint() > stalled_at)
            self.await_steps(self.workers)
            self.s3.line.flowing.set()
            wait_until(lambda: self.newest_mirrored() > stalled_at)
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

    def lower_priorities(self):
        """Most of the time goes on imports, which the busy survivors would slow down."""
        actors = [actor for worker in self.workers.values() for actor in children_of(worker)]
        for process in (psutil.Process(self.learner.pid), *actors):
            with suppress(psutil.NoSuchProcess, ProcessLookupError, PermissionError):  # gone, or lower already
                for thread in process.threads():
                    os.setpriority(os.PRIO_PROCESS, thread.id, os.nice(0) + 10)

    def newest_checkpoint(self):
        return checkpoints_of(RunFolder(self.run))[0]

    def newest_mirrored(self):
        return max(self.s3.store.ls(f"{MIRROR}/checkpoints")).rpartition("/")[2]

    def freeze_learner_in_a_checkpoint(self):
        """Between the start of the write and the rename."""
        learner, folder = psutil.Process(self.learner.pid), self.run / "checkpoints"
        while self.learner.poll() is None:
            if any(name.endswith(".partial") for name in os.listdir(folder)):
                learner.suspend()
                wait_until(lambda: learner.status() == psutil.STATUS_STOPPED)
                if any(folder.glob(".*.partial")):
                    return
                learner.resume()
            time.sleep(0.0002)
        raise AssertionError("the learner has ended")

    def kill_and_resume_learner(self):
        self.learner.kill()
        self.learner.wait()
        self.resume_learner()

    def hang_up_and_resume_learner(self):
        steps = sparring.status(self.run).steps
        self.learner.send_signal(signal.SIGHUP)
        assert self.learner.wait(120) == 0
        saved = steps_in(self.run / "checkpoints" / self.newest_checkpoint())
        assert saved == metrics_of(self.run)[-1]["steps"] >= steps  # not one update is lost
        assert self.newest_mirrored() == self.newest_checkpoint()
        self.resume_learner()

    def resume_learner(self):
        newest = self.newest_checkpoint()
        assert load_player(str(self.run / "checkpoints" / newest)).agent  # it is sound, whenever the blow fell
        steps = steps_in(self.run / "checkpoints" / newest)
        assert steps >= self.saved_steps
        self.saved_steps = steps
        self.learner = self.start("resume", self.run, "--redis", self.redis.url())
        wait_until(lambda: self.newest_checkpoint() != newest)
        time.sleep(0.3)

    def check_mirror(self):
        """It holds the run as it ended, and a resume from it alone goes on from there."""
        mirrored = self.s3.contents(MIRROR)
        for pattern in ("checkpoints/*", "league/*", "tensorboard/*", "metrics.jsonl"):
            for path in self.run.glob(pattern):
                assert mirrored[path.relative_to(self.run).as_posix()] == path.read_bytes(), path
        logged = [row["steps"] for row in metrics_of(self.run)]
        assert logged == sorted(logged)
        restored = self.folder / "restored"
        options = ["--run", restored, "--steps=1", "--set=single_process=true", "--set=mirror="]
        assert self.start("resume", f"s3://{MIRROR}", *options).wait() == 0
        assert sparring.status(restored).updates == sparring.status(self.run).updates + 1
        assert query(restored, "SELECT sum(wins + draws + losses) FROM pairs")[0][0] >= self.results

    def await_steps(self, names):
        """More than can have been waiting in Redis, and updates to go with them."""

        def counts():
            status = RunFolder(self.run).read_status()
            with suppress(Exception):
                self.most_redis_bytes = max(self.most_redis_bytes, client.info("memory")["used_memory"])
            return Counter({worker["name"]: worker["steps"] for worker in status["workers"]} | {None: status["steps"]})

        def has_gained():
            gained = counts() - before
            return all(gained[name] > 3000 for name in (*names, None))

        with closing(self.redis.client()) as client:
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
        self.check_mirror()
        assert not any(worker.rejected for worker in sparring.status(self.run).workers)
        assert "Traceback" not in (self.folder / "all.log").read_text()
        secrets = [self.redis.password, self.s3.password]
        secrets += [url.split(":")[2].split("@")[0] for url in self.logins.values()]
        for path in (path for path in self.folder.rglob("*") if path.is_file()):
            assert not any(secret.encode() in path.read_bytes() for secret in secrets), path
        return sparring.match(self.run, "random", matches=500)
