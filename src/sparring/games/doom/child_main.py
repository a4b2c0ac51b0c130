"""The child process that runs the engines of one match or one demo. A failing engine can crash its process."""

import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.games.doom.cleanup import record_engine_ids
from sparring.games.doom.network import NO_NAMESPACE, isolate_network
from sparring.games.doom.spawner import FAILURE_FILE


def main() -> None:
    # The engines inherit the standard streams, so the pipes are moved to other descriptors.
    commands, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        if not commands.readline():
            return
        job = json.loads(Path("job.json").read_bytes())
        # The engines run one at a time anyway, and use 50% more CPU when they wake each other across cores.
        if sys.platform == "linux" and job["core"] is not None:
            os.sched_setaffinity(0, {job["core"]})
            # Otherwise a woken engine preempts its caller, and then waits for the lock that the caller still holds.
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        # This must precede any import that starts threads. A demo's engine opens no port, so it may go without.
        if job["isolate"] and not isolate_network() and "demo" not in job:
            raise SparringError(NO_NAMESPACE)
        from sparring.games.doom import match_process, recording

        if "demo" in job:
            recording.render(job, replies)
        else:
            match_process.serve(job, commands, replies)
    except Exception as error:
        traceback.print_exc()
        Path(FAILURE_FILE).write_text(str(error) or type(error).__name__, "utf-8", "replace")
    finally:
        with suppress(OSError):
            record_engine_ids(Path(), os.getpid())
        os.killpg(0, signal.SIGKILL)  # closing an engine hangs if its peer is gone


if __name__ == "__main__":
    main()
