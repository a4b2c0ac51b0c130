"""`rocket-bench` beside rlgym-learn on the same workload, one after the other, with sparring's memory over time.

    python -m benchmarks.rocket_speed [--redis]

The peer's script prints `agent_steps_per_s N` last. Its packages go into `.peer-venv`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.measuring import ROOT, command
from tests.servers import RedisServer

PEER_PACKAGES = "torch==2.13.0 rlgym[rl-sim]==2.0.1 rocketsim==2.2.1 rlgym-learn==1.0.5 rlgym-learn-algos==0.2.6 wandb"


def peer_speed(script, seconds):
    python = ROOT / ".peer-venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES.split()], check=True, capture_output=True)
    output = subprocess.run([python, script, "--seconds", str(seconds)], capture_output=True, text=True).stdout
    return float(output.rpartition("agent_steps_per_s")[2].split()[0])


def own_speed(minutes, *flags):
    """Steps/s, and the resident megabytes of the trainer and its actors together, every two seconds."""
    memory = []
    with tempfile.TemporaryDirectory() as folder:
        train = command("train", "rocket-bench", "--minutes", minutes, "--run", folder, "--json", *flags)
        with psutil.Popen(train, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    memory.append(sum(p.memory_info().rss for p in (process, *process.children(recursive=True))) / 1e6)
                time.sleep(2)
            return json.load(process.stdout)["steps_per_s"], memory


def speed_through_redis(minutes):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(RedisServer(folder)).url()
        worker = stack.enter_context(
            subprocess.Popen(command("worker", url, "--cache", folder), stderr=subprocess.DEVNULL)
        )
        stack.callback(worker.terminate)
        return own_speed(minutes, "--redis", url, "--set=actors=0")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--peer", type=Path, default=ROOT.parent / "shared" / "peers" / "rocket_rlgym_learn.py")
    parser.add_argument("--redis", action="store_true", help="also measure it with all actors in a worker")
    arguments = parser.parse_args()
    if not arguments.peer.is_file():
        parser.error(f"{arguments.peer} is missing; give the peer's script with --peer")
    peer = peer_speed(arguments.peer, 30 * arguments.minutes)
    print(f"rlgym-learn  {peer:,.0f} steps/s", flush=True)
    speed, memory = own_speed(arguments.minutes)
    print(f"sparring     {speed:,.0f} steps/s, {speed / peer:.2f} times")
    quarters = [max(memory[n * len(memory) // 4 : (n + 1) * len(memory) // 4]) for n in range(4)]
    print("most memory in each quarter of the run:", ", ".join(f"{size:,.0f} MB" for size in quarters), flush=True)
    if arguments.redis:
        remote = speed_through_redis(arguments.minutes)
        print(f"through Redis {remote:,.0f} steps/s, {remote / speed:.0%} of the local speed")


if __name__ == "__main__":
    main()
