"""The trainer's sending side: copies its parameter store, league files and list of contributors to Redis."""

import threading
import time
from pathlib import Path

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.registry import without_local_keys
from sparring.models.cleaning import shareable_file
from sparring.storage.folder import POLICY_SUFFIX
from sparring.transport.parameter_store import PLAN, ParameterStore, SeenSerials
from sparring.transport.remote.access import Contributors
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import (
    HEARTBEAT_EVERY_S,
    HEARTBEAT_FIELD,
    HEARTBEAT_TTL_S,
    PLAYERS,
    PROTOCOL,
    RUN,
    SERIAL,
    Heartbeat,
    PlayerFiles,
    RunDescription,
    compress_message,
    digest_of,
)
from sparring.transport.wire import parse


def require_free(connection: Connection, run_id: str) -> None:
    """Raises if another run is training in this database."""
    for _, fields in connection.redis.xrevrange(connection.keys.heartbeat, count=1):
        try:
            if parse(fields.get(HEARTBEAT_FIELD, b""), Heartbeat).run_id == run_id:
                return
        except BadMessageError:
            pass
        raise SparringError(f"another run is training in {connection.label}; end the URL with another database number")


class Publisher:
    def __init__(
        self,
        connection: Connection,
        run_id: str,
        run: RunDescription,
        parameters: ParameterStore,
        league: Path,
        contributors: Path,
    ) -> None:
        self._connection = connection
        self._redis, self._keys = connection.redis, connection.keys
        self._run_id, self._run = run_id, run
        self._parameters = parameters
        self._league = league
        self._contributors = contributors
        self._seen: SeenSerials = {}
        self._serials: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._posts = 0
        self._in_sync = False  # whether Redis is known to hold all that was sent
        self._checked_at = 0.0
        self._heartbeat: Heartbeat | None = None  # the last that was sent
        self._heartbeat_at = 0.0
        self._heartbeat_lock = threading.RLock()  # so that an old heartbeat is never sent after a newer one

    def turn(self) -> None:
        """Sends what has changed. After any error, and after Redis is wiped, it sends everything again."""
        was_in_sync, self._in_sync = self._in_sync, False
        if not was_in_sync or time.monotonic() > self._checked_at + HEARTBEAT_EVERY_S:
            self._checked_at = time.monotonic()
            Contributors.read(self._contributors).apply(self._connection)
            (serial,) = self._redis.hmget(self._keys.parameters, [SERIAL + RUN])
            was_in_sync = was_in_sync and serial == self._serials[RUN].encode()
        messages = {}
        if not was_in_sync:
            self.withdraw()
            Contributors.read(self._contributors).remove_others(self._connection)
            self._seen, self._serials, self._digests = {}, {}, {}
            messages[RUN] = self._run.model_dump_json().encode()
        messages |= self._parameters.poll(self._seen, HEARTBEAT_EVERY_S, critics=False)
        if PLAN in messages and (self._send_players() or not was_in_sync):
            messages[PLAYERS] = PlayerFiles(digests=self._digests).model_dump_json().encode()
        self._post(messages)
        self._in_sync = True

    def beat(self) -> None:
        """Runs in its own thread, so that a slow upload does not make workers think that the trainer has gone."""
        time.sleep(HEARTBEAT_EVERY_S)
        with self._heartbeat_lock:
            if self._heartbeat and time.monotonic() > self._heartbeat_at + 2 * HEARTBEAT_EVERY_S:
                self._send_heartbeat(self._heartbeat)

    def withdraw(self) -> None:
        """Deletes the keys that a trainer has published. It raises if another run is training there."""
        with self._heartbeat_lock:
            self._heartbeat = None
        require_free(self._connection, self._run_id)
        for key in self._redis.scan_iter(self._keys.readable + "*", count=1000):
            self._redis.delete(key)

    def _send_players(self) -> bool:
        """Uploads new league files, deletes retired ones, and returns whether anything changed."""
        before, files = self._digests, {path.stem: path for path in self._league.glob(f"*{POLICY_SUFFIX}")}
        self._digests = {name: digest for name, digest in before.items() if name in files}
        for name in files.keys() - before.keys():
            try:
                data = shareable_file(files[name].read_bytes(), without_local_keys)
            except FileNotFoundError:  # retired just now
                continue
            self._digests[name] = digest_of(data)
            self._redis.set(self._keys.player(self._digests[name]), compress_message(data))
        for digest in set(before.values()) - set(self._digests.values()):
            self._redis.delete(self._keys.player(digest))
        return self._digests != before

    def _post(self, messages: dict[str, bytes]) -> None:
        self._posts += 1
        serial = f"{self._run.session}-{self._posts}"
        fields: dict[str, bytes] = {}
        for topic, message in messages.items():
            self._serials[topic] = serial
            fields |= {topic: compress_message(message), SERIAL + topic: serial.encode()}
        heartbeat = Heartbeat(protocol=PROTOCOL, run_id=self._run_id, session=self._run.session, serials=self._serials)
        if fields:
            self._redis.hset(self._keys.parameters, mapping=fields)
        self._send_heartbeat(heartbeat)

    def _send_heartbeat(self, heartbeat: Heartbeat) -> None:
        with self._heartbeat_lock:
            self._heartbeat = None  # after an error the database may be another run's
            entry = {HEARTBEAT_FIELD: heartbeat.model_dump_json()}
            commands = self._redis.pipeline()
            commands.xadd(self._keys.heartbeat, entry, maxlen=1, approximate=False)
            commands.expire(self._keys.heartbeat, HEARTBEAT_TTL_S)
            commands.execute()
            self._heartbeat, self._heartbeat_at = heartbeat, time.monotonic()
