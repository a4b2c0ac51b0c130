"""What past opponents and evaluation cost `rocket` in decisions/s, and how its rating moves over a long run.

    python -m benchmarks.league_cost [--minutes 20] [--run DIR]

The engine's speed depends on how the cars drive, so both arms start from the long run's weights and hold them still.
The arms take turns, so that a change in the machine's own speed hits both.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.measuring import metrics, score_text, set_flags, sparring

ARMS = {
    "latest only": {"league.latest": 1, "league.past": 0, "league.evaluation": 0},
    "league": {"league.latest": 0.8, "league.past": 0.2},
}


def decisions_per_s(run):
    rows = [row for row in metrics(run) if "speed/decisions_per_s" in row][4:]
    return sum(row["play/decisions"] for row in rows[1:]) / (rows[-1]["seconds"] - rows[0]["seconds"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--run", type=Path, help="keep the long run here; if it is there already, it is reused")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (arguments.run or Path(scratch) / "long").absolute()
        if not run.exists():
            sparring("train", "rocket", "--minutes", arguments.minutes, "--run", run, *set_flags(ARMS["league"]))
        players = [player for player in sparring("league", run)["players"] if player["name"][0] == "v"]
        players.sort(key=lambda player: int(player["name"][1:]))
        for player in [*players[: -1 : max(1, len(players) // 8)], players[-1]]:
            print("{name}: Elo {rating:.0f} ({low:.0f} to {high:.0f}), {matches} matches".format(**player))
        for opponent in ("random", "scripted", f"{run}@{players[len(players) // 4]['name']}"):
            result = sparring("match", run, opponent, "--matches", 400)
            print(f"against {opponent.rpartition('@')[2]}: {score_text(result)}", flush=True)

        speeds = {arm: [] for arm in ARMS}
        for number, arm in enumerate([*ARMS, *reversed(ARMS)]):
            short, flags = Path(scratch) / str(number), set_flags(ARMS[arm] | {"ppo.learning_rate": 0})
            sparring("train", "rocket", "--minutes", 0.9, "--run", short, "--init", run, *flags)
            speeds[arm].append(decisions_per_s(short))
            print(f"{arm}: {speeds[arm][-1]:,.0f} decisions/s", flush=True)
        print(f"the league keeps {mean(speeds['league']) / mean(speeds['latest only']):.0%} of the speed")


if __name__ == "__main__":
    main()
