"""Trains with no settings but a time and a seed, then measures the result.

python -m benchmarks.learning [NAME...] [--seeds 0 1 2] [--keep DIR]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measuring import score_text, sparring


def against(*opponents, matches):
    def measure(run):
        results = {name: sparring("match", run, name, "--matches", matches) for name in opponents}
        return "; ".join(f"against {name} {score_text(result)}" for name, result in results.items())

    return measure


def exploitability(run):
    return f"exploitability {sparring('exploitability', run)['exploitability']:.4f}"


TASKS = {
    "rocket": ("rocket", 5, against("random", "scripted", matches=200)),
    "kuhn": ("openspiel:kuhn_poker", 2, exploitability),
    "leduc": ("openspiel:leduc_poker", 10, exploitability),
    "tictactoe": ("pettingzoo:pettingzoo.classic.tictactoe_v3", 1, against("random", matches=2000)),
    "connect-four": ("pettingzoo:pettingzoo.classic.connect_four_v3", 5, against("random", matches=2000)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or TASKS:
            game, minutes, measure = TASKS[name]
            for seed in arguments.seeds:
                run = (arguments.keep or Path(scratch)).absolute() / f"{name}-{seed}"
                steps = sparring("train", game, "--minutes", minutes, "--seed", seed, "--run", run)["steps"]
                print(f"{name}, seed {seed}, {minutes} min, {steps:,} steps: {measure(run)}", flush=True)


if __name__ == "__main__":
    main()
