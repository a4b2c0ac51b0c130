"""Stores and rates simulated results, in leagues of 100 to 10,000 versions, and checks the intervals against the truth.

python -m benchmarks.ratings
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from sparring.core.report import Result
from sparring.league.ratings import Record, fit_ratings
from sparring.league.standings import standings
from sparring.league.store import LeagueStore


def simulate(rng, players, results):
    """Versions improve unevenly, and mostly meet their neighbours. Player 0 is the anchor."""
    truth = np.concatenate([[0], np.cumsum(rng.normal(2000 / players, 20, players - 1))])
    first = rng.integers(1, players, results)
    second = np.maximum(first - rng.geometric(max(0.2, 20 / max(players, 50)), results), 0)
    return truth, first, second, rng.random(results) < 1 / (1 + 10 ** ((truth[second] - truth[first]) / 400))


def coverage(rng, players, results):
    truth, first, second, won = simulate(rng, players, results)
    pairs, which = np.unique(first * players + second, return_inverse=True)
    counts = zip(pairs, np.bincount(which, won).astype(int), np.bincount(which, ~won).astype(int), strict=True)
    ratings = fit_ratings([Record(str(p // players), str(p % players), w, 0, n) for p, w, n in counts], "0")
    return (np.abs(ratings.elo - truth[[int(name) for name in ratings.names]]) <= ratings.margins)[1:].mean()


def time_league(rng, players):
    _, first, second, won = simulate(rng, players, 100 * players)
    rows = enumerate(zip(first.tolist(), second.tolist(), won.tolist(), strict=True))
    results = [Result(f"m{n}", "duel", str(a), str(b), 0, float(w)) for n, (a, b, w) in rows]
    with tempfile.TemporaryDirectory() as folder, closing(LeagueStore.open(Path(folder) / "league.sqlite")) as store:
        store.create_tables()
        began = time.process_time()
        store.add_results(results)
        stored = time.process_time()
        table = standings(store.records("duel"), [str(n) for n in range(players)], "0")
        print(f"stored in {stored - began:.2f} s; {len(table.players)} rated in {time.process_time() - stored:.3f} s")


def main():
    rng = np.random.default_rng(0)
    for players in (100, 1000, 10_000):
        time_league(rng, players)
    for players, count, leagues in ((10, 300, 1000), (100, 10_000, 200)):
        covered = np.mean([coverage(rng, players, count) for _ in range(leagues)])
        print(
            f"{leagues} leagues of {players} players and {count:,} results: {covered:.1%} of intervals hold the truth"
        )


if __name__ == "__main__":
    main()
