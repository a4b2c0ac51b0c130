"""Trains Dota with no settings but a limit, then plays the result on each side.

python -m benchmarks.dota_learning [--steps 5000000] [--seed 0] [--matches 200] [--run DIR]

A run that exists is only measured.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import score_text, sparring
from sparring.core.scores import score_interval
from sparring.evaluation.seating import choose_game, open_runner
from sparring.players.loading import load_player
from sparring.rollout.series import play_series


def report(label, first, second, matches):
    """`matches` on each side."""
    players = [load_player(str(player)) for player in (first, second)]
    with open_runner(players, choose_game(players, "dota", None), 2 * matches, 0, None, False) as (
        runner,
        seated_players,
        mode,
    ):
        scores = play_series(runner, *seated_players, mode, 2 * matches).scores
        counters = runner.episode_stats.take_counters()
    for side, own in (("Radiant", scores[0::2]), ("Dire", scores[1::2])):
        counts = {name: int(np.sum(own == score)) for name, score in (("wins", 1), ("draws", 0.5), ("losses", 0))}
        low, high = score_interval(own.mean(), matches)
        text = score_text(counts | {"score": own.mean(), "low": low, "high": high})
        print(f"{label} against {second} as {side}: {text}", flush=True)
    if second == "scripted":  # stats are of the seats that the game does not play itself
        stats = (f"{name} {total / counters.stat_counts[name]:.2f}" for name, total in counters.stat_sums.items())
        print(f"  a match: {', '.join(stats)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--matches", type=int, default=200, help="on each side")
    parser.add_argument("--run", type=Path, help="a folder to leave the run in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (arguments.run or Path(scratch) / "run").absolute()
        if not run.exists():
            result = sparring("train", "dota", "--steps", arguments.steps, "--seed", arguments.seed, "--run", run)
            print("{steps:,} steps, {steps_per_s:,.0f} a second".format(**result), flush=True)
        report("trained", run, "scripted", arguments.matches)
        report("trained", run, "random", arguments.matches)
        report("untrained", f"{run}@0", "scripted", arguments.matches)
        report("scripted", "scripted", "random", arguments.matches)


if __name__ == "__main__":
    main()
