"""Trains each StarCraft scenario with each algorithm by self-play, and counts wins against the simulator's bots.

python -m benchmarks.starcraft_learning [SCENARIO...] [--algorithms NAME...] [--minutes M] [--keep DIR]
"""

import argparse
import tempfile
from pathlib import Path

import sparring as api
from benchmarks.measuring import sparring
from sparring.core.scores import score_interval

MINUTES = {"3m": 2, "5m": 2, "5w": 2, "2d_3z": 3}
BATTLES = 200


def wins(first, second, preset, **options):
    result = api.match(first, second, game=preset, matches=BATTLES, **options)
    low, high = score_interval(result.wins / BATTLES, BATTLES)
    return f"{result.wins / BATTLES:.1%} ({low:.1%} to {high:.1%}; {result.draws} drawn)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of {', '.join(MINUTES)} (default: all)")
    parser.add_argument("--algorithms", nargs="*", default=["ppo", "mappo", "coma"])
    parser.add_argument("--minutes", type=float, help="of each run (default: 2, or 3 for 2d_3z)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for scenario in arguments.scenarios or MINUTES:
            preset, minutes = f"starcraft-{scenario}", arguments.minutes or MINUTES[scenario]
            print(f"{scenario}, scripted against random: {wins('scripted', 'random', preset)}")
            print(f"{scenario}, focus_fire: {wins('focus_fire', 'scripted', preset)}", flush=True)
            for algorithm in arguments.algorithms:
                run = (arguments.keep or Path(scratch)).absolute() / f"{scenario}-{algorithm}"
                flags = ["--minutes", minutes, "--seed", arguments.seed, "--set", f"algorithm={algorithm}"]
                done = sparring("train", preset, "--run", run, *flags)
                print(
                    f"{scenario}, {algorithm}, {minutes} min, {done['steps']:,} steps at {done['steps_per_s']:,.0f}/s: "
                    f"{wins(run, 'scripted', preset)}; greedy {wins(run, 'scripted', preset, greedy=True)}; "
                    f"against focus_fire {wins(run, 'focus_fire', preset)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
