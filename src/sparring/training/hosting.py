"""Opens a run to workers through Redis."""

import dataclasses
import logging
from contextlib import suppress

import redis

from sparring.config.settings import Config
from sparring.core.errors import SparringError
from sparring.core.secret_args import hidden_keys, shared_fingerprint, shared_game
from sparring.core.spec import GameSpec
from sparring.games.fingerprints.check import StoredFingerprint
from sparring.games.registry import is_real_game, without_local_keys
from sparring.storage.folder import RunFolder
from sparring.training.worker_files import WorkerFiles
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.parameter_store import ParameterStore
from sparring.transport.remote.connection import Connection, RetryLoop, connected
from sparring.transport.remote.intake import Intake
from sparring.transport.remote.protocol import RunDescription
from sparring.transport.remote.publisher import Publisher, require_free
from sparring.workers.assignment import Assignment

log = logging.getLogger(__name__)


def check_redis(url: str, run_id: str) -> None:
    with connected(url) as connection:
        require_free(connection, run_id)  # which a contributor's login may not ask


def describe(session: str, config: Config, spec: GameSpec, fingerprint: StoredFingerprint = None) -> RunDescription:
    shared = config.for_workers()
    shared["game"] = shared_game(without_local_keys(shared["game"]))
    return RunDescription(
        session=session,
        config=shared,
        spec=dataclasses.asdict(spec),
        real_game=is_real_game(config.game),
        wants_replays=bool(config.replays.keep),
        fingerprint=shared_fingerprint(fingerprint),
    )


class Host:
    def __init__(
        self,
        url: str,
        run_id: str,
        assignment: Assignment,
        folder: RunFolder,
        queue: ExperienceQueue,
        parameters: ParameterStore,
        fingerprint: StoredFingerprint,
    ) -> None:
        self._connection = connection = Connection(url)
        self.files = WorkerFiles(folder, assignment.config, queue)
        run = describe(assignment.session, assignment.config, assignment.spec, fingerprint)
        run = run.model_copy(update={"recordings": self.files.wanted_recordings})
        if hidden := hidden_keys(run.config["game"]):
            log.warning(
                "workers are not sent %s; each gives its own with --set (see docs/secrets.md)", ", ".join(hidden)
            )
        self._publisher = Publisher(connection, run_id, run, parameters, folder.league, folder.contributors)
        self._loops = (
            RetryLoop(self._publisher.turn, connection, "sending weights"),
            RetryLoop(Intake(connection, queue, assignment.config.remote).turn, connection, "receiving experience"),
            RetryLoop(self._publisher.beat, connection, "telling workers that the run is there"),
        )

    def __enter__(self) -> "Host":
        for loop in self._loops:
            loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        for loop in self._loops:
            loop.stop()
        with suppress(redis.RedisError, SparringError):
            self._publisher.withdraw()
        self._connection.close()

    def supervise(self) -> None:
        for loop in self._loops:
            loop.raise_failure()
