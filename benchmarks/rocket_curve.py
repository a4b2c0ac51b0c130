"""Trains `rocket` for 30 minutes, then plays snapshots from along the run against `scripted`.

python -m benchmarks.rocket_curve RUN    # a run that exists is only measured
"""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.measuring import metrics, score_text, sparring
from sparring.league.store import Kind, LeagueStore

MINUTES = (1, 2, 5, 10, 15, 20)
MATCHES = 400


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run.absolute()
    if not run.exists():
        sparring("train", "rocket", "--minutes", 30, "--run", run)
    rows = metrics(run)
    with closing(LeagueStore.open(run / "league.sqlite")) as store:
        snapshots = [member for member in store.members() if member.kind == Kind.SNAPSHOT and not member.retired]
    minutes = np.interp(
        [s.steps for s in snapshots], [row["steps"] for row in rows], [row["seconds"] / 60 for row in rows]
    )
    for index in dict.fromkeys([*(np.abs(minutes - wanted).argmin() for wanted in MINUTES), len(snapshots) - 1]):
        result = sparring("match", f"{run}@{snapshots[index].name}", "scripted", "--matches", MATCHES)
        print(f"{minutes[index]:4.1f} min, {snapshots[index].steps:,} steps: {score_text(result)}", flush=True)


if __name__ == "__main__":
    main()
