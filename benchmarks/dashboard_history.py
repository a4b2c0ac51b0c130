"""How large a made-up month's history is, what thinning it costs, and how soon it opens in Chromium."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.dashboard_runs import make_run
from benchmarks.dashboard_speed import drop_from_cache, opening_seconds
from sparring.storage.metrics import MetricsLog
from tests.browser import started_chromium

ROWS_A_DAY = 43_200  # one every 2 seconds


def report(browser, folder, label, repeats):
    size = folder.metrics.stat().st_size / 1e6
    timings = []
    for _ in range(repeats):
        drop_from_cache(folder)
        timings.append(opening_seconds(browser, folder))
    stages = ", ".join(f"{stage} {statistics.median(own[stage] for own in timings):.1f} s" for stage in timings[0])
    print(f"{label}: {size:,.1f} MB; {stages}", flush=True)


def train_on(folder, log, last):
    """Adds rows until the file is thinned, and then again until it is nearly as large as it got."""
    largest = dict.fromkeys(("metrics.jsonl", "tensorboard"), 0)
    steps, metrics, longest_s = last["steps"], {k: v for k, v in last.items() if k not in ("format", "steps")}, 0
    size, was_thinned = 0, False
    while not was_thinned or size < 0.99 * largest["metrics.jsonl"]:
        steps, metrics["seconds"] = steps + 24_576, metrics["seconds"] + 2
        began = time.process_time()
        log.write(steps, metrics)
        longest_s = max(longest_s, time.process_time() - began)
        before, size = size, folder.metrics.stat().st_size
        was_thinned |= size < before
        events = sum(path.stat().st_size for path in folder.tensorboard.iterdir())
        largest = {name: max(largest[name], now) for name, now in zip(largest, (size, events), strict=True)}
    sizes = ", ".join(f"{name} {size / 1e6:.1f} MB" for name, size in largest.items())
    print(f"at their largest: {sizes}; the slowest write, which thins, took {longest_s:.1f} s of CPU time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--repeats", type=int, default=3, help="how many times the page is opened")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, started_chromium() as browser:
        folder = make_run(Path(scratch) / "month", int(arguments.days * ROWS_A_DAY), versions=1000)
        report(browser, folder, "every row", arguments.repeats)
        began, steps = time.process_time(), folder.read_status()["steps"]
        log = MetricsLog(folder, steps)
        print(f"thinning it all at once: {time.process_time() - began:.0f} s of CPU time")
        report(browser, folder, "just thinned", arguments.repeats)
        rows = [json.loads(line) for line in folder.metrics.read_bytes().splitlines()]
        last = next(row for row in reversed(rows) if not any(name.startswith("validation/") for name in row))
        train_on(folder, log, last | {"steps": steps, "seconds": rows[-1]["seconds"]})
        report(browser, folder, "just before the next thinning", arguments.repeats)


if __name__ == "__main__":
    main()
