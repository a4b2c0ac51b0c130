"""Places workers on a Ray cluster, and has Ray start again any that dies. Experience still travels through Redis."""

import dataclasses
import logging
import os
import threading
import time
from typing import Any

from sparring.core.errors import SparringError
from sparring.training.worker import WorkerOptions, work, worker_name
from sparring.transport.remote.connection import PASSWORD_VARIABLE, USERNAME_VARIABLE, connected

log = logging.getLogger(__name__)
RETRY_S = 60


class _Placed:
    def work(self, options: WorkerOptions, login: dict[str, str]) -> str:
        """Returns only for a mistake that starting again would not mend."""
        os.environ.update(login)
        logging.basicConfig(level=logging.INFO, format="%(message)s")
        try:
            work(options, threading.Event())
        except SparringError as error:
            return str(error)
        return "it stopped"


def run_cluster(options: WorkerOptions, workers: int, address: str, stop: threading.Event) -> list[str]:
    """The workers belong to this process, and Ray ends them when it ends. Returns their names."""
    if not 1 <= workers <= 1000 or (options.actors or 1) < 1:
        raise SparringError("--workers must be from 1 to 1000, and --actors at least 1")
    with connected(options.url) as connection:
        base = worker_name(options.name, connection)
        connection.redis.xlen(connection.keys.reports(base))
        # A contributor's login is good for one name only.
        shared = connection.username == connection.keys.user(base)
    names = [base if shared else f"{base[:35]}-{number + 1}" for number in range(workers)]
    login = {name: os.environ[name] for name in (USERNAME_VARIABLE, PASSWORD_VARIABLE) if name in os.environ}
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except ConnectionError as error:
        raise SparringError(
            f"cannot reach a Ray cluster at {address}; start one with `ray start --head` ({error})"
        ) from None
    try:
        actors = options.actors or 1
        placed: Any = ray.remote(num_cpus=actors, max_restarts=-1, max_task_retries=-1)(_Placed)
        handles = [placed.remote() for _ in names]
        orders = [
            (handle, dataclasses.replace(options, name=name, actors=actors))
            for handle, name in zip(handles, names, strict=True)
        ]
        log.info("asked Ray for %d workers of %d cores; they start as cores become free", workers, actors)
        _keep_working(orders, login, stop)
    finally:
        ray.shutdown()
    return names


def _keep_working(orders: list[tuple[Any, WorkerOptions]], login: dict[str, str], stop: threading.Event) -> None:
    """One bad node must not stop the rest, so a worker that gives up is tried again, unless all have at once."""
    import ray

    calls: dict[Any, int] = {}
    due = dict.fromkeys(range(len(orders)), 0.0)
    while not stop.wait(0.5):
        for number in [number for number, moment in due.items() if moment <= time.monotonic()]:
            handle, options = orders[number]
            calls[handle.work.remote(options, login)] = number
            del due[number]
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            number = calls.pop(call)
            message = f"worker {orders[number][1].name} gave up: {ray.get(call)}"
            if not calls:
                raise SparringError(message)
            log.warning("%s (trying again in %d s)", message, RETRY_S)
            due[number] = time.monotonic() + RETRY_S
