"""The trainer's way out: keeps Redis a copy of its board, its league's files and its list of contributors."""

import hashlib
import threading
import time
from pathlib import Path

from sparring.core.errors import BadMessageError, SparringError
from sparring.games.registry import without_local_keys
from sparring.models.cleaning import shareable_file
from sparring.storage.folder import POLICY_SUFFIX
from sparring.transport.parameter_store import PLAN, Board, Seen
from sparring.transport.remote.access import Contributors
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.layout import (
    BEACON_TTL_S,
    BEAT_S,
    PLAYERS,
    PROTOCOL,
    RUN,
    SERIAL,
    Beacon,
    PlayerFiles,
    RunDescription,
)
from sparring.transport.remote.packing import shrink
from sparring.transport.wire import parse


def digest_of(data: bytes) -> str:
    return "h" + hashlib.sha256(data).hexdigest()[:32]


def require_free(connection: Connection, run_id: str) -> None:
    """Refuse a database in which another run is training."""
    for _, fields in connection.redis.xrevrange(connection.keys.beacon, count=1):
        try:
            if parse(fields.get(b"beacon", b""), Beacon).run_id == run_id:
                return
        except BadMessageError:
            pass
        raise SparringError(f"another run is training in {connection.label}; end the URL with another database number")


class Publisher:
    def __init__(
        self, connection: Connection, run_id: str, run: RunDescription, board: Board, league: Path, contributors: Path
    ) -> None:
        self._connection = connection
        self._redis, self._keys = connection.redis, connection.keys
        self._run_id, self._run = run_id, run
        self._board = board
        self._league = league
        self._contributors = contributors
        self._seen: Seen = {}
        self._serials: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._posts = 0
        self._in_step = False  # whether Redis is known to hold all that was sent
        self._checked_at = 0.0
        self._beacon: Beacon | None = None  # the last that was sent
        self._beacon_at = 0.0
        self._beacon_lock = threading.RLock()  # so that an old one never follows a new one

    def turn(self) -> None:
        """After any error, and after Redis is wiped, the next turn sends everything again."""
        was_in_step, self._in_step = self._in_step, False
        if not was_in_step or time.monotonic() > self._checked_at + BEAT_S:
            self._checked_at = time.monotonic()
            Contributors.read(self._contributors).apply(self._connection)
            (serial,) = self._redis.hmget(self._keys.board, [SERIAL + RUN])
            was_in_step = was_in_step and serial == self._serials[RUN].encode()
        messages = {}
        if not was_in_step:
            self.withdraw()
            Contributors.read(self._contributors).remove_others(self._connection)
            self._seen, self._serials, self._digests = {}, {}, {}
            messages[RUN] = self._run.model_dump_json(exclude_none=True).encode()
        messages |= self._board.news(self._seen, BEAT_S, critics=False)
        if PLAN in messages and (self._send_players() or not was_in_step):
            messages[PLAYERS] = PlayerFiles(digests=self._digests).model_dump_json().encode()
        self._post(messages)
        self._in_step = True

    def beat(self) -> None:
        """For a thread of its own: a slow upload must not make workers think that the trainer has gone."""
        time.sleep(BEAT_S)
        with self._beacon_lock:
            if self._beacon and time.monotonic() > self._beacon_at + 2 * BEAT_S:
                self._send_beacon(self._beacon)

    def withdraw(self) -> None:
        """Remove all that a trainer has put there, unless it is another run's that is still training."""
        with self._beacon_lock:
            self._beacon = None
        require_free(self._connection, self._run_id)
        for key in self._redis.scan_iter(self._keys.readable + "*", count=1000):
            self._redis.delete(key)

    def _send_players(self) -> bool:
        """Whether the set of files has changed."""
        before, files = self._digests, {path.stem: path for path in self._league.glob(f"*{POLICY_SUFFIX}")}
        self._digests = {name: digest for name, digest in before.items() if name in files}
        for name in files.keys() - before.keys():
            try:
                data = shareable_file(files[name].read_bytes(), without_local_keys)
            except FileNotFoundError:  # retired just now
                continue
            self._digests[name] = digest_of(data)
            self._redis.set(self._keys.player(self._digests[name]), shrink(data))
        for digest in set(before.values()) - set(self._digests.values()):
            self._redis.delete(self._keys.player(digest))
        return self._digests != before

    def _post(self, messages: dict[str, bytes]) -> None:
        self._posts += 1
        serial = f"{self._run.session}-{self._posts}"
        fields: dict[str, bytes] = {}
        for topic, message in messages.items():
            self._serials[topic] = serial
            fields |= {topic: shrink(message), SERIAL + topic: serial.encode()}
        beacon = Beacon(protocol=PROTOCOL, run_id=self._run_id, session=self._run.session, serials=self._serials)
        if fields:
            self._redis.hset(self._keys.board, mapping=fields)
        self._send_beacon(beacon)

    def _send_beacon(self, beacon: Beacon) -> None:
        with self._beacon_lock:
            self._beacon = None  # after an error the database may be another run's
            commands = self._redis.pipeline()
            commands.xadd(self._keys.beacon, {"beacon": beacon.model_dump_json()}, maxlen=1, approximate=False)
            commands.expire(self._keys.beacon, BEACON_TTL_S)
            commands.execute()
            self._beacon, self._beacon_at = beacon, time.monotonic()
