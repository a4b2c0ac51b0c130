"""Places workers on a Ray cluster, and starts again any that dies. Experience still travels through Redis."""

import dataclasses
import logging
import os
import threading
import time
from collections import Counter
from typing import Any

from sparring.config.loading import apply_overrides
from sparring.core.errors import SparringError
from sparring.core.masking import masked, redact_output
from sparring.core.secret_args import variables_in
from sparring.games.http.options import environment_for
from sparring.transport.remote.connection import PASSWORD_VARIABLE, USERNAME_VARIABLE, connected
from sparring.workers.worker import WorkerOptions, work, worker_name

log = logging.getLogger(__name__)
RETRY_S = 60  # how long a bad node gets no worker
_MAX_EARLY_DEATHS = 3  # early deaths in a row, after which a node counts as bad
_START_HEAD = "ray start --head --port 6380"  # Ray's default port is Redis's


def run_cluster(options: WorkerOptions, workers: int, address: str, stop: threading.Event) -> list[str]:
    """Runs workers until `stop` is set, and returns their names. Ray also ends them if this process dies."""
    if not 1 <= workers <= 1000 or (options.actors is not None and options.actors < 1):
        raise SparringError("--workers must be from 1 to 1000, and --actors at least 1")
    with connected(options.url) as connection:
        base = worker_name(options.name, connection)
        connection.redis.xlen(connection.keys.reports(base))
        # A contributor's login is valid for one name only.
        shared = connection.username == connection.keys.user(base)
        if address.lower() == "{}:{}".format(*connection.address):
            raise SparringError(f"--address {address} is Redis; give Ray a port of its own with `{_START_HEAD}`")
    names = [base if shared else f"{base[:35]}-{number + 1}" for number in range(workers)]
    wanted = {USERNAME_VARIABLE, PASSWORD_VARIABLE, *variables_in(options.settings)}
    variables = {name: os.environ[name] for name in wanted if name in os.environ}
    variables |= environment_for(apply_overrides({}, options.settings).get("game", {}))
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    try:
        ray.init(address=address, logging_level=logging.WARNING)
    except ConnectionError as error:
        raise SparringError(
            f"cannot reach a Ray cluster at {address}; start one with `{_START_HEAD}` ({error})"
        ) from None
    try:
        cores = options.actors or 1
        scheduler = _WorkerScheduler(
            [dataclasses.replace(options, name=name, actors=cores) for name in names], cores, variables
        )
        log.info("asked Ray for %d workers of %d cores; they start as cores become free", workers, cores)
        while not stop.wait(0.5):
            scheduler.supervise()
    finally:
        ray.shutdown()
    return names


def work_on_node(options: WorkerOptions, variables: dict[str, str]) -> str:
    """Runs a worker on a Ray node. It returns only if the worker fails, and gives the reason."""
    os.environ.update(variables)
    redact_output(stdout=True)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        work(options, threading.Event())
    except Exception as error:
        return masked(str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}")
    return "it stopped"


def _actor_class() -> type:
    class Placed:
        """Ray sends a local class by value, so even a node where sparring fails to import can identify itself."""

        def node(self) -> tuple[str, str]:
            import ray

            return ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address()

        def call(self, function: Any, *arguments: Any) -> Any:
            return function(*arguments)

    return Placed


@dataclasses.dataclass
class _Worker:
    options: WorkerOptions
    actor: Any = None
    call: Any = None  # the pending remote call: first `node`, then `work_on_node`
    avoids: frozenset[str] = frozenset()
    node: str | None = None
    host: str = ""
    began: float = 0


class _WorkerScheduler:
    """Places workers on nodes, and moves one that fails. It raises only when workers have failed on every node."""

    def __init__(self, options: list[WorkerOptions], cores: int, variables: dict[str, str]) -> None:
        import ray

        self._ray: Any = ray
        self._class = self._ray.remote(num_cpus=cores)(_actor_class())
        self._workers = [_Worker(own) for own in options]
        self._cores, self._variables = cores, variables
        self._bad_until: dict[str, float] = {}
        self._deaths = Counter[str]()

    def supervise(self) -> None:
        bad = self._bad_nodes()
        for worker in self._workers:
            if worker.actor is None or (worker.node is None and worker.avoids != bad):
                self._place(worker, bad)
        calls = {worker.call: worker for worker in self._workers}
        for call in self._ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            worker = calls[call]
            try:
                answer = self._ray.get(call)
            except self._ray.exceptions.RayTaskError as error:
                self._failed(worker, str(error).strip().splitlines()[-1], died=False)
            except self._ray.exceptions.RayError:
                self._failed(worker, "its process or its node died", died=True)
            else:
                if worker.node is None:
                    (worker.node, worker.host), worker.began = answer, time.monotonic()
                    worker.call = worker.actor.call.remote(work_on_node, worker.options, self._variables)
                else:
                    self._failed(worker, answer, died=False)

    def _place(self, worker: _Worker, bad: frozenset[str]) -> None:
        if worker.actor is not None:
            self._ray.kill(worker.actor)
        selector = {"ray.io/node-id": f"!in({','.join(bad)})"} if bad else {}
        worker.actor, worker.avoids = self._class.options(label_selector=selector).remote(), bad
        worker.call = worker.actor.node.remote()

    def _failed(self, worker: _Worker, reason: str, *, died: bool) -> None:
        node, now = worker.node, time.monotonic()
        message = f"worker {worker.options.name} failed{f' on {worker.host}' if node else ''}: {reason}"
        self._ray.kill(worker.actor)
        worker.actor = worker.node = None
        if node is not None:
            self._deaths[node] = self._deaths[node] + 1 if now < worker.began + RETRY_S else 0
            if not died or self._deaths[node] >= _MAX_EARLY_DEATHS:
                self._bad_until[node] = now + RETRY_S
                if not any(other.node for other in self._workers) and self._usable_nodes() <= self._bad_nodes():
                    raise SparringError(message)
                message += f" (that node gets no new worker for {RETRY_S} s)"
        log.warning("%s", message)

    def _bad_nodes(self) -> frozenset[str]:
        return frozenset(node for node, until in self._bad_until.items() if time.monotonic() < until)

    def _usable_nodes(self) -> set[str]:
        nodes = self._ray.nodes()
        return {node["NodeID"] for node in nodes if node["Alive"] and node["Resources"].get("CPU", 0) >= self._cores}
