"""Runs a sweep's jobs on this machine's cores, or on a Ray cluster. Each function yields them as they end."""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from sparring.core.errors import SparringError
from sparring.training.sweeps.folder import Outcome
from sparring.training.sweeps.job import Job, run_job

_POLL_S = 0.2


def run_here(jobs: list[Job], at_once: int, stop: threading.Event) -> Iterator[tuple[Job, Outcome | None]]:
    ending = threading.Event()
    with ThreadPoolExecutor(at_once) as pool:
        try:
            pending = {pool.submit(lambda job: None if ending.is_set() else run_job(job, ending), j): j for j in jobs}
            while pending and not stop.is_set():
                for future in wait(pending, _POLL_S).done:
                    yield pending.pop(future), future.result()
        finally:
            ending.set()


def run_on_ray(
    jobs: list[Job], cores: int, address: str, stop: threading.Event
) -> Iterator[tuple[Job, Outcome | None]]:
    """Ray runs a job again if its node dies or cannot run it, and the job then resumes its run."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except ConnectionError as error:
        raise SparringError(f"cannot reach a Ray cluster at {address}; see docs/many-machines.md ({error})") from None
    task: Any = ray.remote(num_cpus=cores, retry_exceptions=True, scheduling_strategy="SPREAD")(run_job)
    pending = {task.remote(job): job for job in jobs}
    try:
        while pending and not stop.is_set():
            for call in ray.wait(list(pending), timeout=_POLL_S)[0]:
                try:
                    outcome = ray.get(call)
                except ray.exceptions.RayError as error:
                    outcome = Outcome(error=str(error).strip().splitlines()[-1])
                yield pending.pop(call), outcome
    finally:
        for call in pending:
            ray.cancel(call)  # it raises `KeyboardInterrupt` there
        with suppress(ray.exceptions.RayError):
            ray.wait(list(pending), num_returns=len(pending), timeout=60)
        ray.shutdown()
