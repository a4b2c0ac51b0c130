"""Logs the scripted hero as if it were a person, infers its actions, and clones a policy from them.

python -m benchmarks.moba_logs [--mode lane] [--frames 15000] [--keep DIR]
"""

import argparse
import signal
import subprocess
import tempfile
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.measuring import command, score_text, set_flags, sparring
from sparring.games.moba.actions import describe
from sparring.games.moba.bots import scripted
from sparring.games.moba.history import matches_in
from sparring.games.moba.protocol.logs import LogReader
from sparring.games.moba.settings import GameSettings
from sparring.games.moba.simulator.client import calling


def write_log(path, mode, hero, frames):
    """The simulator's scripted hero stands in for the person. The server plays the others at random."""
    flags = set_flags({"game.mode": mode, "game.person": hero, "game.log": path})
    serve = command("serve", "random", "--game", "moba", "--port", 0, *flags)
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            port, sent, done = int(server.stderr.readline().rpartition(":")[2]), count(), threading.Event()
            settings = GameSettings(mode=mode, person=hero, sim={"battles": 48})
            with calling(settings, "127.0.0.1", port, lambda *_: next(sent) >= frames and done.set()):
                done.wait()
        finally:
            server.send_signal(signal.SIGINT)


def compare(path, hero, right, wrong):
    """The scripted hero is a function of what it sees, so the log also says what it really chose."""
    for match in matches_in(LogReader(path), 3):
        layout, seat = match.view.layout, hero - 27
        frames = np.flatnonzero(match.view.outcome.deciding[:-1, seat])
        for chosen, inferred in zip(
            scripted(match.view, match.mask)[frames, seat], match.choices[frames, seat], strict=True
        ):
            (right if chosen == inferred else wrong)[describe(layout, chosen).split()[0]] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mode", default="lane")
    parser.add_argument("--frames", type=int, default=15_000, help="for each of two heroes")
    parser.add_argument("--keep", type=Path, help="a folder to leave the files in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, right, wrong, recordings = (arguments.keep or Path(scratch)).absolute(), Counter(), Counter(), []
        for hero in (27, 28):
            log = folder / f"{hero}.log"
            recordings.append(folder / f"{hero}.safetensors")
            write_log(log, arguments.mode, hero, arguments.frames)
            compare(log, hero, right, wrong)
            sparring("tool", "moba", "convert", log, "--hero", hero, "--out", recordings[-1])
        every = right + wrong
        print(f"inferred correctly: {right.total() / every.total():.1%} of {every.total():,} actions")
        print(", ".join(f"{kind} {right[kind] / total:.1%} of {total:,}" for kind, total in every.most_common()))
        sparring("clone", *recordings, "--out", folder / "clone.safetensors")
        for opponent in ("random", "scripted"):
            result = sparring("match", folder / "clone.safetensors", opponent, "--matches", 200)
            print(f"the clone against {opponent}: {score_text(result)}", flush=True)


if __name__ == "__main__":
    main()
