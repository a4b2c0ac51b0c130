"""The program that holds the engines of one match, or of one demo. A failing engine can take its holder with it."""

import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.games.doom.children import FAILURE_FILE
from sparring.games.doom.fence import NO_FENCE, fence_in
from sparring.games.doom.janitor import note_engines


def main() -> None:
    # The engines inherit the standard streams, so the pipes move elsewhere.
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        if not orders.readline():
            return
        job = json.loads(Path("job.json").read_bytes())
        # The engines take turns anyway, and they cost half as much again when they wake each other across cores.
        if sys.platform == "linux" and job["core"] is not None:
            os.sched_setaffinity(0, {job["core"]})
            # Or each call's engine takes the core at once, only to wait for the lock that its caller still holds.
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        # Before any import that starts threads. A demo's lone engine opens no port, so it can do without.
        if job["fence"] and not fence_in() and "demo" not in job:
            raise SparringError(NO_FENCE)
        from sparring.games.doom import playback, table

        if "demo" in job:
            playback.render(job, answers)
        else:
            table.serve(job, orders, answers)
    except Exception as error:
        traceback.print_exc()
        Path(FAILURE_FILE).write_text(str(error) or type(error).__name__, "utf-8", "replace")
    finally:
        with suppress(OSError):
            note_engines(Path(), os.getpid())
        os.killpg(0, signal.SIGKILL)  # closing an engine whose peer is gone never returns


if __name__ == "__main__":
    main()
