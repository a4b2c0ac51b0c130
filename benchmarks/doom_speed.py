"""Sample Factory's `doom_duel`, then `doom-bench` on the map that the peer plays, which only its wheel holds.

    python -m benchmarks.doom_speed [--seconds 60]

`benchmarks.speed` takes the peer's speed and the engines' bare time from here.
The peer's script prints `agent_steps_per_s N` last. Its packages go into `.peer-venv/doom`. It runs in a network
namespace with only loopback; sparring makes such namespaces itself.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import ROOT, family, peer_python, set_flags, sparring, watch
from sparring.core.game import Status
from sparring.core.spec import DEFAULT
from sparring.games.registry import make_game
from tests.games.doom.driving import start
from tests.servers import IP

PEER_VENV = ROOT / ".peer-venv" / "doom"
WARM_UP_S = 15  # in which engines start


def namespace_prefix():
    prefix = ["unshare", "--net", "--map-root-user", "sh", "-c", f'{IP} link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        raise SystemExit("the peer's engines would listen on every interface; run this where `unshare --net` works")
    return prefix


def peer_speed(script, seconds):
    python = peer_python(PEER_VENV, f"torch==2.13.0 sample-factory==2.1.1 vizdoom=={version('vizdoom')}")
    output = watch([*namespace_prefix(), python, script, "--seconds", seconds]).output
    return float(output.rpartition("agent_steps_per_s")[2].split()[0])


def engine_seconds(table, seconds):
    """CPU time of ViZDoom's own processes for one step of one agent, who acts at random.

    One match plays alone and never ends, so the caches stay warm and no start or reset is counted.
    """
    rng = np.random.default_rng(0)
    with closing(make_game(dict(table) | {"time_limit_s": 86400}, 1)) as game:
        heads = game.spec.views[DEFAULT].actions

        def play(duration_s):
            steps, until = 0, time.monotonic() + duration_s
            while time.monotonic() < until or not steps:
                step = game.poll(1)
                if (step.status != Status.RUNNING).any():
                    raise RuntimeError("the match ended while its engines were being timed")
                actions = {name: rng.integers(head.size, size=step.acting.shape) for name, head in heads.items()}
                game.send(step.matches, {DEFAULT: actions})
                steps += step.acting.sum()
            return steps

        start(game)
        play(0)
        engines = [process for process in family(psutil.Process()) if process.name() == "vizdoom"]
        before = sum(sum(engine.cpu_times()[:2]) for engine in engines)
        steps = play(seconds)
        return float((sum(sum(engine.cpu_times()[:2]) for engine in engines) - before) / steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="for each of the two")
    parser.add_argument("--peer", type=Path, default=ROOT.parent / "shared" / "peers" / "doom_sample_factory.py")
    arguments = parser.parse_args()
    if not arguments.peer.is_file():
        parser.error(f"{arguments.peer} is missing; give the peer's script with --peer")
    peer = peer_speed(arguments.peer.absolute(), arguments.seconds)
    print(f"Sample Factory {peer:6,.0f} steps/s", flush=True)
    settings = {"game.wad": next(PEER_VENV.glob("lib/*/site-packages/sf_examples/**/ssl2.wad")), "game.map": "map01"}
    minutes = (arguments.seconds + WARM_UP_S) / 60
    with tempfile.TemporaryDirectory() as run:
        own = sparring("train", "doom-bench", "--minutes", minutes, "--run", run, *set_flags(settings))["steps_per_s"]
    print(f"doom-bench     {own:6,.0f} steps/s, {own / peer:.2f} times")


if __name__ == "__main__":
    main()
