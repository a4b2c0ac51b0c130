"""Trains with no settings but a time and a seed, then measures the result.

python -m benchmarks.learning [NAME...] [--seeds 0 1 2] [--speed STEPS_PER_S] [--keep DIR]

The minutes are those of two idle cores on which release 0.1.0 trains `rocket` at 20,000 steps/s. `--speed` is what it
makes here, and stretches them to match. `benchmarks.rocket_ladder` plays a run that is kept against Nexto.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import metrics, score_text, sparring
from sparring.league.store import Kind, LeagueStore

REFERENCE_SPEED = 20_000
MATCHES = 400
LARGER_ARMIES = ("10m", "2d_5m_3z")


def against(opponent, *modes):
    def measure(run):
        texts = []
        for flags in [("--mode", mode) for mode in modes] or [()]:
            result = sparring("match", run, opponent, "--matches", MATCHES, *flags)
            sides = " and ".join(f"{side['score']:.2f}" for side in result["sides"])
            texts.append(f"{' '.join([opponent, *flags[1:]])} {score_text(result)}, by side {sides}")
        return "against " + "; ".join(texts)

    return measure


def against_halfway(run):
    rows = metrics(run)
    steps = min(rows, key=lambda row: abs(row["seconds"] - rows[-1]["seconds"] / 2))["steps"]
    with closing(LeagueStore.open(run / "league.sqlite")) as store:
        kept = [entry for entry in store.members() if entry.kind == Kind.SNAPSHOT and not entry.retired]
    return against(f"{run}@{min(kept, key=lambda entry: abs(entry.steps - steps)).name}")(run)


def against_larger_armies(run):
    flags = "focus_fire", "--matches", MATCHES
    results = {army: sparring("match", run, *flags, f"--set=game.scenario={army}") for army in LARGER_ARMIES}
    return "against focus_fire " + "; ".join(f"in {army} {score_text(result)}" for army, result in results.items())


def exploitability(run):
    return f"exploitability {sparring('exploitability', run)['exploitability']:.4f}"


TASKS = {
    "rocket": ("rocket", 30, against("scripted")),
    "rocket-long": ("rocket-long", 120, against_halfway),
    "rocket-teams": ("rocket-teams", 30, against("scripted", "1v1", "2v2", "3v3")),
    "starcraft": ("starcraft-5m", 5, against("focus_fire")),
    "starcraft-armies": ("starcraft-armies", 5, against_larger_armies),
    "starcraft-game": ("examples/starcraft_game.toml", 2, against("scripted")),
    "moba": ("moba", 15, against("scripted")),
    "dota": ("dota", 15, against("scripted")),
    "doom": ("doom", 15, against("scripted")),
    "kuhn": ("openspiel:kuhn_poker", 2, exploitability),
    "leduc": ("openspiel:leduc_poker", 10, exploitability),
    "tictactoe": ("pettingzoo:pettingzoo.classic.tictactoe_v3", 1, against("random")),
    "connect-four": ("pettingzoo:pettingzoo.classic.connect_four_v3", 5, against("random")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--speed", type=float, default=REFERENCE_SPEED)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or TASKS:
            game, minutes, measure = TASKS[name]
            minutes *= REFERENCE_SPEED / arguments.speed
            for seed in arguments.seeds:
                run = (arguments.keep or Path(scratch)).absolute() / f"{name}-{seed}"
                steps = sparring("train", game, "--minutes", minutes, "--seed", seed, "--run", run)["steps"]
                print(f"{name}, seed {seed}, {minutes:.1f} min, {steps:,} steps: {measure(run)}", flush=True)


if __name__ == "__main__":
    main()
