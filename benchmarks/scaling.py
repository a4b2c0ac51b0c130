"""CPU time and memory at ten times the matches, the league and the run's length. It fails if they outgrow the work.

    python -m benchmarks.scaling [CASE...]

Each command runs in a process of its own, after a tiny one of its kind, so that imports hide nothing. Memory is the
peak above what the process held before. Large leagues and long histories are made up, around a real run of Kuhn poker.
In a ratio, a figure under 0.02 s or 5 MB counts as that much.
"""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import metrics, set_flags, sparring
from sparring.core.report import Result
from sparring.league.store import Kind, LeagueStore
from sparring.storage.folder import RunFolder, player_file

GROWTH = 10
SLACK = 1.25  # CPU time varies by that much on a shared machine
TRIVIAL_S, TRIVIAL_MB = 0.02, 5  # smaller figures are noise
RESULTS_A_SNAPSHOT = 200
BATCH = 512
SEED_SETTINGS = {"single_process": "true", "ppo.batch_steps": BATCH, "league.past": 0.2, "league.capacity": 2000}


def train_rocket(folder, matches, updates=4):
    """The batch grows with the matches, as it must if their steps are to stay fresh."""
    batch = 48 * matches
    settings = {"single_process": "true", "acting.matches": matches, "ppo.batch_steps": batch}
    return ["train", "rocket", "--steps", updates * batch, "--run", folder, *set_flags(settings)]


def play_matches(folder, matches):
    return ["match", "random", "scripted", "--game", "rocket", "--matches", matches, "--set=game.match_s=2"]


def made_up_results(players, count):
    """Each meets some 20 of those before it, however large the league, and is 10 Elo above the last."""
    rng = np.random.default_rng(0)
    first = rng.integers(1, players, count)
    second = np.maximum(first - rng.geometric(0.2, count), 0)
    return first, second, rng.random(count) < 1 / (1 + 10 ** ((second - first) / 40))


def on_run(verb, folder, *, snapshots=20, rows=100, results=None, updates=1):
    """A command on a copy of the seed run, which has been given that league and that history."""
    run = RunFolder(Path(shutil.copytree(folder.parent / "seed", folder)))
    last = metrics(folder)[-1]
    run.metrics.write_text("".join(json.dumps(last | {"steps": last["steps"] * n // rows}) + "\n" for n in range(rows)))
    with contextlib.closing(LeagueStore.open(run.database)) as store:
        for number in range(sum(member.kind == Kind.SNAPSHOT for member in store.members()), snapshots):
            os.link(player_file(run.league, "v0"), player_file(run.league, f"v{number}"))
            store.add_player(f"v{number}", Kind.SNAPSHOT, last["steps"])
        names, mode = ["random", *(f"v{number}" for number in range(snapshots))], store.modes()[0]
        columns = made_up_results(len(names), results or RESULTS_A_SNAPSHOT * snapshots)
        played = enumerate(zip(*(column.tolist() for column in columns), strict=True))
        store.add_results(Result(f"m{n}", mode, names[a], names[b], 0, float(won)) for n, (a, b, won) in played)
    return [verb, folder, *(["--steps", updates * BATCH] if verb == "resume" else [])]


def with_league(verb, folder, snapshots):
    return on_run(verb, folder, snapshots=snapshots, updates=50)


def with_history(verb, folder, rows):
    return on_run(verb, folder, rows=rows, results=2 * rows)


# What makes each case's command, its tiny size, and its ordinary one.
CASES = {
    "train: matches at once": (train_rocket, 4, 64),
    "match: matches": (play_matches, 2, 200),
    "league: snapshots": (partial(with_league, "league"), 5, 100),
    "resume for 50 updates: snapshots": (partial(with_league, "resume"), 5, 100),
    "train: updates": (lambda folder, updates: train_rocket(folder, 8, updates), 2, 30),
    "status: rows of history": (partial(with_history, "status"), 500, 10_000),
    "league: rows of history": (partial(with_history, "league"), 500, 10_000),
    "resume: rows of history": (partial(with_history, "resume"), 500, 10_000),
}


def measure(warm_up, arguments):
    """CPU seconds and megabytes. It runs in a fresh process."""
    from sparring.cli.main import main as run_command

    def run(arguments):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
            if run_command([*map(str, arguments), "--json"]):
                raise RuntimeError(errors.getvalue())

    def follow_memory():
        while not done.wait(0.01):
            resident.append(process.memory_info().rss)
        spent_following.append(time.thread_time())

    run(warm_up)
    process, done, spent_following = psutil.Process(), threading.Event(), []
    resident, follower, began = [process.memory_info().rss], threading.Thread(target=follow_memory), time.process_time()
    follower.start()
    try:
        run(arguments)
    finally:
        done.set()
        follower.join()
    return time.process_time() - began - spent_following[0], (max(resident) - resident[0]) / 1e6


def measure_size(folder, make, tiny, size):
    commands = make(folder / "tiny", tiny), make(folder / "sized", size)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        figures = pool.submit(measure, *commands).result()
    for name in ("tiny", "sized"):
        shutil.rmtree(folder / name, ignore_errors=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"a part of one of: {'; '.join(CASES)}")
    wanted = parser.parse_args().cases or [""]
    if not (names := [name for name in CASES if any(part in name for part in wanted)]):
        parser.error("no case has that in its name")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    outgrown = []
    print("| Command: what grows | From | CPU seconds | Times | MB | Times |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sparring(
            "train", "openspiel:kuhn_poker", "--steps", 4 * BATCH, "--run", folder / "seed", *set_flags(SEED_SETTINGS)
        )
        for name in names:
            make, tiny, size = CASES[name]
            (small_s, small_mb), (large_s, large_mb) = (measure_size(folder, make, tiny, size * n) for n in (1, GROWTH))
            slower = max(large_s, TRIVIAL_S) / max(small_s, TRIVIAL_S)
            larger = max(large_mb, TRIVIAL_MB) / max(small_mb, TRIVIAL_MB)
            seconds, megabytes = f"{small_s:.2f} to {large_s:.2f}", f"{small_mb:.0f} to {large_mb:.0f}"
            print(f"| {name} | {size:,} | {seconds} | {slower:.1f} | {megabytes} | {larger:.1f} |", flush=True)
            if max(slower, larger) > GROWTH * SLACK:
                outgrown.append(name)
    if outgrown:
        sys.exit(f"faster than the work: {'; '.join(outgrown)}")


if __name__ == "__main__":
    main()
