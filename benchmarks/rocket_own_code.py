"""Trains `rocket` with and without the reward, end condition and statistic of examples/rocket_state.py, in turn.

python -m benchmarks.rocket_own_code [--rounds 3] [--seconds 20]
"""

import argparse
import statistics
import tempfile

from benchmarks.measuring import metrics, set_flags, sparring

OWN = {
    "game.terms.reset_goal": "examples.rocket_state:reset_goal",
    "rewards.reset_goal": 10,
    "game.truncations.stalled": "examples.rocket_state:stalled",
    "game.stats.airtime": "examples.rocket_state:airtime",
}


def speed(settings, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        flags = set_flags(settings | {"league.evaluation": 0})
        sparring("train", "rocket", "--minutes", seconds / 60, "--run", f"{scratch}/run", *flags)
        first, *_, last = (row for row in metrics(f"{scratch}/run") if row.get("speed/steps_per_s"))
        return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20)
    arguments = parser.parse_args()
    ratios = [speed(OWN, arguments.seconds) / speed({}, arguments.seconds) for _ in range(arguments.rounds)]
    print(f"{statistics.median(ratios):.0%} of the speed ({min(ratios):.0%} to {max(ratios):.0%})")


if __name__ == "__main__":
    main()
