"""Many simulated battles call a trainer over HTTP at the real game's pace, and each reply is timed.

python -m benchmarks.moba_latency [--preset moba] [--battles 200] [--seconds 90]
"""

import argparse
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import command, metrics, set_flags, sparring
from sparring.config.loading import game_source
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.client import calling


def wait_for(port, trainer):
    while trainer.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise SystemExit(trainer.stderr.read())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--preset", default="moba")
    parser.add_argument("--battles", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=90)
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    pace = {"battles": arguments.battles, "frames_per_s": 2}
    settings = GameSettings(mode=game_source(arguments.preset)["game"]["mode"], sim=pace)
    with tempfile.TemporaryDirectory() as scratch:
        run, replies = Path(scratch) / "run", []
        flags = set_flags({"game.simulator": False, "game.port": port, "game.max_matches": max(256, arguments.battles)})
        train = command("train", arguments.preset, "--run", run, *flags)
        with subprocess.Popen(train, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as trainer:
            try:
                wait_for(port, trainer)
                with calling(settings, "127.0.0.1", port, lambda *reply: replies.append(reply)):
                    time.sleep(arguments.seconds)
            finally:
                trainer.send_signal(signal.SIGINT)
                trainer.communicate()
        status, aborted = sparring("status", run), sum(row.get("play/aborted", 0) for row in metrics(run))
    ms, lost = 1000 * np.array([seconds for seconds, _ in replies]), sum(bool(problem) for _, problem in replies)
    print(
        f"{len(ms):,} requests ({len(ms) / arguments.seconds:.0f} a second), {lost} lost, {aborted:g} matches aborted"
    )
    print(f"within 100 ms: {(ms <= 100).mean():.2%}")
    print("median {:.1f} ms, 99% {:.1f} ms, slowest {:.1f} ms".format(*np.percentile(ms, [50, 99, 100])))
    print(f"meanwhile: {status['updates']} updates, {status['steps']:,} steps")


if __name__ == "__main__":
    main()
