"""One long run of `rocket`, with its league, ratings and replays. It fails if something grows that should be flat.

    python -m benchmarks.soak [--minutes 60] [--run DIR]

It keeps few snapshots and replays, so that it is full early. Each figure is the median of a quarter of the run, and the
last quarter is held against the second. The run's history grows by design, and is given in MB an hour.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import ROOT, command, family, metrics, set_flags

SETTINGS = {"league.capacity": 8, "league.snapshot_every": 5, "replays.keep": 8}
HISTORY = ("metrics.jsonl", "tensorboard", "league.sqlite", "checkpoints")
SAMPLES = 400
# How much more the last quarter may have: a share, and an amount.
SLACK = {"memory, MB": (0.02, 0), "open files": (0, 1), "threads": (0, 1), "processes": (0, 0)}
SLACK["checkpoint files"] = (0, 4)  # thinning keeps up to two more each time that the run doubles in length
DISK_SLACK = (0.1, 0.05)


def sample(trainer, run):
    figures = Counter(dict.fromkeys(SLACK, 0))
    for process in family(trainer):
        with suppress(psutil.Error):
            figures["memory, MB"] += process.memory_info().rss / 1e6
            figures["open files"] += process.num_handles() if psutil.WINDOWS else process.num_fds()
            figures["threads"] += process.num_threads()
            figures["processes"] += 1
    figures["checkpoint files"] = len(list(run.glob("checkpoints/*.safetensors")))
    for file in run.rglob("*"):
        with suppress(FileNotFoundError):
            part = file.relative_to(run).parts[0]
            if file.is_file() and not part.startswith(".") and not part.endswith("-journal"):
                figures[f"{part}, MB"] += file.stat().st_size / 1e6
    return figures


def soak(run, minutes, flags):
    samples = []
    train = command("train", "rocket", "--minutes", minutes, "--run", run, *set_flags(SETTINGS), *flags)
    with tempfile.TemporaryFile("w+") as output:
        trainer = psutil.Popen(train, stdout=output, stderr=output, cwd=ROOT)
        try:
            while trainer.poll() is None:
                samples.append(sample(trainer, run))
                time.sleep(60 * minutes / SAMPLES)
        finally:
            if trainer.poll() is None:
                trainer.terminate()
                trainer.wait()
        if trainer.returncode:
            output.seek(0)
            raise subprocess.SubprocessError(f"training failed:\n{output.read()[-4000:]}")
    return samples


def report(samples, minutes):
    """Prints the table, and returns the names of what grew."""
    grown = []
    print(f"{'Quarter':22}" + "".join(f"{number:10}" for number in range(1, 5)))
    for name in [*SLACK, *sorted(set().union(*samples) - set(SLACK))]:
        quarters = [np.median(part) for part in np.array_split([figures[name] for figures in samples], 4)]
        share, amount = SLACK.get(name, DISK_SLACK)
        if name.removesuffix(", MB") in HISTORY:
            verdict = f"history: {(quarters[3] - quarters[1]) / (minutes / 120):.2f} MB an hour"
        elif quarters[3] <= quarters[1] * (1 + share) + amount:
            verdict = "flat"
        else:
            verdict = "GROWS"
            grown.append(name)
        print(f"{name:22}" + "".join(f"{value:10,.2f}" for value in quarters), verdict)
    return grown


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--run", type=Path, help="keep the run there")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = (arguments.run or Path(folder)).absolute()
        samples = soak(run, arguments.minutes, [f"--set={setting}" for setting in arguments.set])
        last = metrics(run)[-1]
    print(f"{last['steps']:,} steps, {last['updates']:,} updates, {last['play/actors_replaced']} actors replaced")
    if grown := report(samples, arguments.minutes):
        sys.exit(f"not flat: {'; '.join(grown)}")


if __name__ == "__main__":
    main()
