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
from sparring.training.sweeps.job import Job, require_folders, run_job

log = logging.getLogger(__name__)
_POLL_S = 0.2
_PROBE_S = 120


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
    """Ray runs a job again if its node dies, and the job then resumes its run."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except ConnectionError as error:
        raise SparringError(f"cannot reach a Ray cluster at {address}; see docs/many-machines.md ({error})") from None
    pending: dict[Any, Job] = {}
    try:
        bad = _bad_nodes(ray, jobs[0]) if jobs else []
        selector = {"ray.io/node-id": f"!in({','.join(bad)})"} if bad else {}
        task: Any = ray.remote(run_job)
        task = task.options(num_cpus=cores, retry_exceptions=True, label_selector=selector)
        pending = {task.remote(job): job for job in jobs}
        while pending and not stop.is_set():
            for call in ray.wait(list(pending), timeout=_POLL_S)[0]:
                try:
                    outcome = ray.get(call)
                except ray.exceptions.RayError as error:
                    outcome = Outcome(error=_last_line(error))
                yield pending.pop(call), outcome
    finally:
        for call in pending:
            ray.cancel(call)  # it raises `KeyboardInterrupt` there
        with suppress(ray.exceptions.RayError):
            ray.wait(list(pending), num_returns=len(pending), timeout=60)
        ray.shutdown()


def _bad_nodes(ray: Any, job: Job) -> list[str]:
    """A node that fails at once is always free, so it would take every waiting job and fail it."""
    nodes = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
    probe = ray.remote(num_cpus=0)(require_folders)
    calls = {node: probe.options(label_selector={"ray.io/node-id": node}).remote(job) for node in nodes}
    ray.wait(list(calls.values()), num_returns=len(calls), timeout=_PROBE_S)
    bad = []
    for node, call in calls.items():
        try:
            ray.get(call, timeout=0)
        except ray.exceptions.RayError as error:
            bad.append(node)
            log.warning("the node %s gets no runs: %s", nodes[node], _last_line(error))
    if len(bad) == len(nodes):
        raise SparringError("no node of the Ray cluster can take a run")
    return bad


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]
