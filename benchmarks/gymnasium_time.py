"""Wall time to a mean greedy return, beside Stable-Baselines3's PPO. Both have their default settings.

Each keeps its weights as it trains, and they are measured afterwards.

python -m benchmarks.gymnasium_time [NAME...] [--seeds 0 1 2] [--peer DIR]
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import ROOT, peer_python, sparring
from sparring import evaluate

PEER = "torch==2.13.0 stable-baselines3"
MATCHES = 100
# The return to reach, and the seconds to train. Pendulum's is that of tuned PPO in rl-baselines3-zoo's benchmark.md.
TASKS = {"CartPole-v1": (475, 20), "Pendulum-v1": (-172.2, 90)}


def ours(name, target, seconds, seed):
    with tempfile.TemporaryDirectory() as folder:
        keep = [f"--set=checkpoint_every_s={seconds / 40}", "--set=keep_checkpoints=100"]
        sparring("train", f"gymnasium:{name}", "--run", folder, "--minutes", seconds / 60, "--seed", seed, *keep)
        files = sorted(Path(folder, "checkpoints").iterdir())

        def mean_return(file):
            return evaluate(file, matches=MATCHES, greedy=True, seed=seed).mean_return

        reached = next((file.stat().st_mtime for file in files if mean_return(file) >= target), None)
        return files[0].stat().st_mtime, reached, mean_return(files[-1])


def theirs(python, *task):
    command = [python, ROOT / "benchmarks" / "gymnasium_peer.py", json.dumps([*task, MATCHES])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--peer", type=Path, default=Path(tempfile.gettempdir(), "sb3"), help="the peer's environment")
    arguments = parser.parse_args()
    python = peer_python(arguments.peer, PEER)
    for name in arguments.names or TASKS:
        for seed in arguments.seeds:
            for who, run in (("sparring", ours), ("Stable-Baselines3", lambda *task: theirs(python, *task))):
                launched = time.time()
                ready, reached, last = run(name, *TASKS[name], seed)
                when = f"after {reached - launched:.1f} s" if reached else "never"
                start = f"the learner was ready after {ready - launched:.1f} s"
                print(f"{name}, seed {seed}, {who}: {TASKS[name][0]} {when} ({start}); finally {last:.1f}", flush=True)


if __name__ == "__main__":
    main()
