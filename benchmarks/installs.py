"""Builds the wheel, installs it alone and with each extra into a clean environment, and uses each from elsewhere.

`python -m benchmarks.installs [EXTRA...]`. It needs the package index, `redis-server`, and root for Ray's namespace.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
import venv
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.measuring import ROOT
from tests.servers import Network, RedisServer, S3Server, free_port

TORCH = "torch==2.13.0"
MESHES = "rlgym-rocket-league==2.0.1"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
NIM = "nim:Nim"
UPDATES, BATCH_STEPS, TIMEOUT_S = 3, 200, 600
SHORT = [f"--steps={UPDATES * BATCH_STEPS}", f"--set=ppo.batch_steps={BATCH_STEPS}", "--set=actors=1"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
}


class Failure(Exception):
    pass


def run(*command, code=0, cwd=None):
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode != code:
        raise Failure(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stderr if code else done.stdout


def require(holds, what):
    if not holds:
        raise Failure(f"expected {what}")


def install(environment, *arguments):
    """With this Python's pip, so that the environment holds nothing but what was asked for."""
    run(sys.executable, "-m", "pip", "--python", environment, "install", "--no-compile", *arguments)


class User:
    """Someone with an installed copy, in a folder that holds only the examples."""

    def __init__(self, environment, folder):
        self.programs, self.folder = environment / "bin", shutil.copytree(ROOT / "examples", folder)

    def sparring(self, *arguments, prefix=()):
        return json.loads(run(*prefix, self.programs / "sparring", *arguments, "--json", cwd=self.folder))

    def train(self, game, *flags, prefix=()):
        result = self.sparring("train", game, "--run=run", *SHORT, *flags, prefix=prefix)
        require(result["updates"] >= 2, f"a few updates, not {result}")
        return result

    @contextmanager
    def running(self, program, *arguments, prefix=()):
        command = [str(word) for word in (*prefix, self.programs / program, *arguments)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT, **quiet) as process:
            try:
                yield
            finally:
                process.terminate()


def use_base(user):
    user.train(NIM)
    user.sparring("match", "run", "random", "--matches=10")
    user.sparring("league", "run")
    message = run(user.programs / "sparring", "train", "rocket", code=2, cwd=user.folder)
    require("[rocket]" in message and "Traceback" not in message, f"the command that installs rocket, not {message}")
    port = free_port()
    with user.running("sparring", "dashboard", "run", "--port", port):
        require(b"<script" in fetch(f"http://127.0.0.1:{port}/"), "the dashboard's page")


def fetch(url):
    for _ in range(300):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                return reply.read()
        except OSError:
            time.sleep(0.2)
    raise Failure(f"nothing answered at {url}")


def use_game(game, user):
    user.train(game, "--set=acting.matches=4")


def use_http(user):
    port = free_port()
    with user.running("python", "http_client.py", port):
        user.train("http", f"--set=game.port={port}")


def use_onnx(user):
    user.train(NIM)
    user.sparring("export", "run", "--format=onnx", "--out=nim.onnx")
    user.sparring("match", "nim.onnx", "random", "--game", NIM, "--matches=10")


def use_workers(command, user):
    with Network("host") as network, RedisServer(user.folder, prefix=(there := network.on("host"))) as server:
        options = ["--actors=1", "--allow", NIM, "--cache", user.folder / "cache"]
        with user.running("sparring", *command, server.url(), *options, prefix=there):
            user.train(NIM, "--redis", server.url(), "--set=actors=0", prefix=there)


def use_s3(user):
    with tempfile.TemporaryDirectory() as folder, S3Server(Path(folder)) as server:
        login = [f"{name}={value}" for name, value in server.environment.items()]
        user.train(NIM, "--set=mirror=s3://runs/nim", prefix=["env", *login])
        stored = list(server.contents("runs/nim"))
        require(any("checkpoints/" in name for name in stored), f"a checkpoint in the mirror, not {stored}")


def use_video(user):
    user.train(NIM)
    for name in ("match.mp4", "match.gif"):
        user.sparring("watch", "run", "random", "--out", name)
        require((user.folder / name).stat().st_size > 0, name)


def use_wandb(user):
    user.train(NIM, "--set=wandb=installs")
    require(any((user.folder / "run").rglob("*.wandb")), "an offline run of Weights & Biases")


USES = {
    "base": use_base,
    **{game: partial(use_game, game) for game in ("rocket", "doom", "dota", "starcraft", "moba")},
    "rocketsim": partial(use_game, "rocket"),
    "openspiel": partial(use_game, "openspiel:kuhn_poker"),
    "pettingzoo": partial(use_game, "pettingzoo:pettingzoo.classic.tictactoe_v3"),
    "http": use_http,
    "onnx": use_onnx,
    "redis": partial(use_workers, ["worker"]),
    "ray": partial(use_workers, ["cluster", "--workers=1", "--address=local"]),
    "s3": use_s3,
    "video": use_video,
    "wandb": use_wandb,
}


def build_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    static = [path for path in (ROOT / "src/sparring/web/static").rglob("*") if path.is_file()]
    licences = [path.name for path in static if "licen" in path.name.lower()]
    require(licences, "the chart library's licence")
    require({path.relative_to(ROOT / "src").as_posix() for path in static} <= packed, "every static file in the wheel")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e3:,.0f} kB, {len(static)} static files, among them {licences}")
    return wheel


def environment_with_torch(folder):
    venv.create(folder, symlinks=True)
    try:
        install(folder, f"{TORCH}+cpu")
    except Failure:
        install(folder, TORCH, *(["--index-url", CPU_INDEX] if sys.platform == "linux" else []))
    run(folder / "bin" / "python", "-c", "import torch")  # compiled once for every copy
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help=f"default: {' '.join(USES)}")
    extras = parser.parse_args().extras or USES
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    if unknown := {*declared, *extras} - {"dev", *USES}:
        sys.exit(f"there is no check for {', '.join(sorted(unknown))}")
    failed = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel, template = build_wheel(scratch), environment_with_torch(scratch / "torch")
        for extra in extras:
            began = time.monotonic()
            environment = shutil.copytree(template, scratch / "env", symlinks=True, copy_function=os.link)
            try:
                install(environment, wheel if extra == "base" else f"{wheel}[{extra}]")
                if extra == "rocketsim" or (extra == "rocket" and sys.version_info >= (3, 13)):
                    install(environment, "--no-deps", MESHES)
                USES[extra](User(environment, scratch / f"user of {extra}"))
                packages = len(list(environment.glob("lib/*/site-packages/*.dist-info")))
                print(f"{extra}: works, with {packages} packages ({time.monotonic() - began:.0f} s)", flush=True)
            except (Failure, subprocess.TimeoutExpired) as error:
                failed.append(extra)
                print(f"{extra}: FAILED: {error}", flush=True)
            shutil.rmtree(environment)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
