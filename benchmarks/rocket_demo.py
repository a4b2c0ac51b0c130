"""Trains `rocket-demo`, and prints each mode's share of the experience and the demolitions a minute as it goes.

python -m benchmarks.rocket_demo [--minutes M] [--run DIR] [--set KEY=VALUE]...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import metrics, sparring

MODES = ("1v1", "2v2", "3v3")
PARTS = 5


def describe(rows):
    steps = np.array([[row[f"mode_steps/{mode}"] for mode in MODES] for row in rows])
    shares = " ".join(f"{mode} {share:.3f}" for mode, share in zip(MODES, steps.sum(0) / steps.sum(), strict=True))
    rates = np.array([row.get("game/demos_per_minute", np.nan) for row in rows])
    known = np.isfinite(rates)
    rate = np.average(rates[known], weights=steps.sum(1)[known])
    error = rates[known].std(ddof=1) / np.sqrt(known.sum())
    return f"{shares}; demolitions a minute {rate:.3f} ± {1.96 * error:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--run", type=Path, help="keep the run here; one that exists is only read")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = arguments.run or Path(scratch, "run")
        if not run.exists():
            flags = [f"--set={setting}" for setting in arguments.set]
            print(sparring("train", "rocket-demo", "--run", run, "--minutes", arguments.minutes, *flags))
        rows = [row for row in metrics(run) if "mode_steps/1v1" in row]
    for part in np.array_split(np.array(rows), PARTS):
        print(f"to step {part[-1]['steps']:>10,}: {describe(part)}")
    print(f"{'whole run':>18}: {describe(rows)}")


if __name__ == "__main__":
    main()
