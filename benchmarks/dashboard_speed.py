"""How soon a huge run opens in Chromium, and what an open dashboard costs a run that is training."""

import argparse
import compileall
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from scipy import stats

from benchmarks.dashboard_runs import make_run
from benchmarks.measuring import ROOT, command
from sparring.workers.actor_count import usable_cores
from tests.browser import started_chromium, watched_page

ROWS_A_TURN = 4
_CHARTS = "[...document.querySelectorAll('.chart')]"
_IS_OPEN = f"""() => document.querySelector('.matrix') && {_CHARTS}.every(
    (card) => card.getBoundingClientRect().top > innerHeight || card.chart.plot?.status)"""
_ALL_DRAWN = f"() => {_CHARTS}.every((card) => card.chart.plot?.status)"
_ALL_SCORES = "() => !document.querySelector('#scores').textContent.includes('Still reading')"


@contextmanager
def running(*arguments):
    process = subprocess.Popen(command(*arguments), cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        yield process
    finally:
        process.terminate()
        process.communicate()


def url_of(dashboard):
    return re.search(r"http://\S+", dashboard.stderr.readline().decode()).group()


def drop_from_cache(folder):
    """Drops the run's files from the system's cache, as a restart would. Only Linux offers it."""
    for path in (folder.metrics, folder.database) if hasattr(os, "posix_fadvise") else ():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def opening_seconds(browser, folder):
    """The time from starting the command, with the browser already running, to each stage."""
    with watched_page(browser) as page:
        began, reached = time.perf_counter(), {}
        with running("dashboard", folder.path, "--port", 0) as dashboard:
            url = url_of(dashboard)
            reached["listening"] = time.perf_counter() - began
            page.goto(url, wait_until="commit")
            for stage, test in (("first screen", _IS_OPEN), ("every chart", _ALL_DRAWN), ("every score", _ALL_SCORES)):
                page.wait_for_function(test, polling=20)
                reached[stage] = time.perf_counter() - began
            page.goto("about:blank")
    return reached


def new_rows(path):
    """Waits for each row of a run that is training."""
    while not path.exists():
        time.sleep(0.1)
    with path.open("rb") as file:
        line = b""
        while True:
            line += file.readline()
            if line.endswith(b"\n"):
                yield json.loads(line)
                line = b""
            else:
                time.sleep(0.1)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def signal_all(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)


def cost_to_training(browser, game, run, beside, turns):
    """One run trains throughout. The server and the browser are suspended and resumed in turn, so drift cancels out."""
    with running("train", game, "--run", run), watched_page(browser) as page:
        rows = new_rows(run / "metrics.jsonl")
        next(rows)
        with running("dashboard", run, beside.path, "--port", 0) as dashboard:
            page.goto(url_of(dashboard))
            page.wait_for_selector("#learning .chart")
            page.wait_for_function(_ALL_SCORES)
            page.locator("#learning").evaluate("(group) => group.scrollIntoView()")  # a screen full of charts
            browsers = [own for own in psutil.Process().children(recursive=True) if "chrom" in own.name()]
            server = psutil.Process(dashboard.pid)
            caught_up = time.monotonic() + 3
            while time.monotonic() < caught_up:
                last = next(rows)
            speeds, open_s = {True: [], False: []}, 0
            used = [-cpu_seconds([server]), -cpu_seconds(browsers)]
            try:
                for turn in range(2 * turns):
                    is_open = turn % 4 in (0, 3)
                    signal_all([server, *browsers], psutil.Process.resume if is_open else psutil.Process.suspend)
                    first, last = last, [next(rows) for _ in range(ROWS_A_TURN)][-1]
                    seconds = last["seconds"] - first["seconds"]
                    speeds[is_open].append((last["steps"] - first["steps"]) / seconds)
                    open_s += seconds * is_open
                used = [used[0] + cpu_seconds([server]), used[1] + cpu_seconds(browsers)]
            finally:
                signal_all([server, *browsers], psutil.Process.resume)
            page.goto("about:blank")
    losses = [1 - shown / alone for shown, alone in zip(speeds[True], speeds[False], strict=True)]
    margin = stats.t.ppf(0.975, turns - 1) * stats.sem(losses)
    print(f"{game}: {statistics.mean(speeds[False]):,.0f} steps/s alone, {statistics.mean(speeds[True]):,.0f} watched")
    print(f"  cost {statistics.mean(losses):.1%} ± {margin:.1%} (95%, {turns} pairs of turns)")
    machine_s = open_s * usable_cores()
    print(f"  of the machine's CPU time: server {used[0] / machine_s:.2%}, browser {used[1] / machine_s:.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--versions", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5, help="how many times the page is opened")
    parser.add_argument("--turns", type=int, default=6, help="pairs of 10 s turns, page on and off; 0 skips training")
    parser.add_argument("--game", default="rocket")
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)  # as installing does
    with tempfile.TemporaryDirectory() as scratch, started_chromium() as browser:
        huge = make_run(Path(scratch) / "huge", arguments.rows, arguments.versions)
        print(f"{arguments.rows:,} rows ({huge.metrics.stat().st_size / 1e9:.2f} GB), {arguments.versions:,} versions")
        timings = []
        for _ in range(arguments.repeats):
            drop_from_cache(huge)
            timings.append(opening_seconds(browser, huge))
        for stage in timings[0] if timings else ():
            seconds = [reached[stage] for reached in timings]
            print(f"  {stage:14} median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s", flush=True)
        if arguments.turns:
            cost_to_training(browser, arguments.game, Path(scratch) / "live", huge, arguments.turns)


if __name__ == "__main__":
    main()
