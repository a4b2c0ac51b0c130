"""Kills one engine and freezes another in the middle of a run, ends the trainer, and counts what is left.

python -m benchmarks.doom_faults
"""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import command, metrics
from tests.driving import steps_of, wait_until
from tests.games.doom.driving import engines_in, leftovers, shared_memory

SETTINGS = ["--set=acting.matches=4", "--set=league.evaluation=0"]  # so that every engine is in play


def total(run, name):
    return int(sum(row[name] for row in metrics(run)))


def trial(scratch, ending):
    run, before = scratch / "run", shared_memory()
    train = command("train", "doom", "--run", run, *SETTINGS)
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(train, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as trainer:
        try:
            wait_until(lambda: steps_of(run) > 4000)
            groups = engines_in(scratch)
            groups[0][1].kill()
            groups[-1][0].suspend()
            wait_until(lambda: not groups[-1][0].is_running())
            steps = steps_of(run)
            wait_until(lambda: steps_of(run) > steps + 4000)
            now = engines_in(scratch)
        finally:
            trainer.send_signal(ending)
    ended = time.monotonic()
    wait_until(lambda: not leftovers(scratch, before))
    print(
        f"{total(run, 'play/aborted')} matches aborted and {total(run, 'play/matches')} finished, "
        f"{metrics(run)[-1]['play/actors_replaced']:.0f} actors replaced; "
        f"{sum(group in now for group in groups)} of {len(groups)} pairs of engines kept, {len(now)} in play; "
        f"nothing left {time.monotonic() - ended:.1f} s after the trainer ended by {ending.name}",
        flush=True,
    )


if __name__ == "__main__":
    for ending in (signal.SIGINT, signal.SIGKILL):
        with tempfile.TemporaryDirectory() as folder:
            trial(Path(folder), ending)
