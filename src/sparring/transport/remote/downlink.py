"""A worker's download side: keeps a local parameter store equal to the trainer's, and caches opponents' files."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sparring.core.errors import BadMessageError, SparringError
from sparring.core.files import write_atomically
from sparring.league.plan import Plan
from sparring.storage.folder import POLICY_SUFFIX, player_file
from sparring.transport.parameter_store import PLAN, WEIGHTS, ParameterStore
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import (
    HEARTBEAT_FIELD,
    HEARTBEAT_TTL_S,
    PLAYERS,
    PROTOCOL,
    RUN,
    SERIAL,
    Heartbeat,
    PlayerFiles,
    ProtocolVersion,
    RunDescription,
    decompress_message,
    digest_of,
)
from sparring.transport.wire import parse

LARGEST_CACHE_BYTES = 2 << 30
LARGEST_DOWNLOAD_BYTES = 512 << 20
_WAIT_MS = 1000


def default_cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(base) / "sparring"


class PlayerCache:
    """A worker's copies of frozen opponents' files. Each is named by its digest, so it is downloaded once."""

    def __init__(self, folder: Path, vet: Callable[[bytes], None] = lambda data: None) -> None:
        """`vet` raises for a file that this worker is not allowed to load."""
        self.folder = folder
        self._vet = vet
        self._checked: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def has(self, digest: str) -> bool:
        path = player_file(self.folder, digest)
        if digest not in self._checked:
            with suppress(FileNotFoundError):
                if digest_of(data := path.read_bytes()) == digest:
                    self._vet(data)
                    self._checked.add(digest)
        return digest in self._checked and path.exists()

    def add(self, digest: str, data: bytes, needed: set[str]) -> None:
        """Stores a file. If the cache is too large, it deletes the oldest files that are not `needed`."""
        if digest_of(data) != digest:
            raise BadMessageError("an opponent's file is not the one that was announced")
        self._vet(data)
        write_atomically(player_file(self.folder, digest), data, durable=False)
        self._checked.add(digest)
        with suppress(FileNotFoundError):  # another worker may be pruning too
            files = sorted((p.stat().st_mtime, p.stat().st_size, p) for p in self.folder.glob(f"h*{POLICY_SUFFIX}"))
            excess = sum(size for _, size, _ in files) - LARGEST_CACHE_BYTES
            for _, size, path in files:
                if excess > 0 and path.stem not in needed:
                    path.unlink()
                    excess -= size


@dataclass(frozen=True)
class Session:
    """One start of a trainer. The config does not change within a session."""

    run: RunDescription
    parameters: ParameterStore


class Downlink:
    def __init__(self, connection: Connection, cache: PlayerCache, *, evaluate_only: bool) -> None:
        self.session: Session | None = None
        self.downloads = 0  # counts weights and opponents' files
        self._connection = connection
        self._redis, self._keys = connection.redis, connection.keys
        self._cache = cache
        self._evaluate_only = evaluate_only
        self._heard_at = -float("inf")
        self._is_downloading = False
        self._heartbeat_id = b"0"
        self._serials: dict[str, str] = {}
        self._plan: Plan | None = None
        self._digests: dict[str, str] = {}
        self._missing: list[str] = []  # digests of files to download, most needed first

    def trainer_is_online(self) -> bool:
        """Whether a heartbeat arrived recently. Time spent downloading does not count as silence."""
        return self._is_downloading or time.monotonic() < self._heard_at + HEARTBEAT_TTL_S

    def turn(self) -> None:
        # After a timeout or an error, read from the start, because a restarted Redis numbers its entries anew.
        after, self._heartbeat_id = self._heartbeat_id, b"0"
        found = self._redis.xread({self._keys.heartbeat: after}, block=None if self._missing else _WAIT_MS)
        self._is_downloading = bool(found) or self.trainer_is_online()
        try:
            for _, entries in found:
                heartbeat_id, fields = entries[-1]
                self._follow(fields.get(HEARTBEAT_FIELD, b""))
                self._heartbeat_id, self._heard_at = heartbeat_id, time.monotonic()
            if self._missing:  # one file a call, so that new weights never wait for a whole league
                began = time.monotonic()
                self._fetch_player(self._missing.pop(0))
                self._heard_at += time.monotonic() - began
        finally:
            self._is_downloading = False

    def _follow(self, text: bytes) -> None:
        protocol = parse(text, ProtocolVersion).protocol
        if protocol != PROTOCOL:
            raise SparringError(
                f"the run at {self._connection.label} speaks protocol {protocol}, and this worker speaks {PROTOCOL}; "
                "install the version of sparring that the run's owner has"
            )
        heartbeat = parse(text, Heartbeat)
        session = self.session if self.session and self.session.run.session == heartbeat.session else None
        topics = [
            topic
            for topic, serial in heartbeat.serials.items()
            if self._serials.get(topic) != serial and not (self._evaluate_only and topic.startswith(WEIGHTS))
        ]
        if not topics:
            return
        values = self._redis.hmget(self._keys.parameters, topics + [SERIAL + topic for topic in topics])
        serials = [(serial or b"").decode(errors="replace") for serial in values[len(topics) :]]
        if None in values or not all(serial.startswith(heartbeat.session) for serial in serials):
            return  # since this heartbeat, Redis was wiped or another trainer has started
        messages = {
            topic: decompress_message(value, LARGEST_DOWNLOAD_BYTES)
            for topic, value in zip(topics, values, strict=False)
        }
        if session is None and not {RUN, PLAN, PLAYERS} <= messages.keys():
            return
        session = session or Session(parse(messages[RUN], RunDescription), ParameterStore())
        if PLAYERS in messages:
            self._digests = parse(messages[PLAYERS], PlayerFiles).digests
        if PLAN in messages:
            self._plan = parse(messages[PLAN], Plan)
        weights = {topic: message for topic, message in messages.items() if topic.startswith(WEIGHTS)}
        self.downloads += len(weights)
        session.parameters.publish(weights | (self._playable_plan() if {PLAN, PLAYERS} & messages.keys() else {}))
        self._serials.update(zip(topics, serials, strict=True))
        self.session = session

    def _fetch_player(self, digest: str) -> None:
        packed = self._redis.get(self._keys.player(digest))
        if packed is not None and self.session:  # a file that is gone will not be in the next plan
            self._cache.add(digest, decompress_message(packed, LARGEST_DOWNLOAD_BYTES), set(self._digests.values()))
            self.downloads += 1
            self.session.parameters.publish(self._playable_plan())

    def _playable_plan(self) -> dict[str, bytes]:
        """The plan without the opponents whose files are not cached yet. It queues those files for download."""
        assert self._plan is not None
        no_training = {"pools": {}, "trainees": (), "teacher": ""}
        plan = self._plan.model_copy(update=no_training) if self._evaluate_only else self._plan
        stored = {name: self._digests[name] for name in plan.players() if name in self._digests}
        absent = {name: digest for name, digest in stored.items() if not self._cache.has(digest)}
        self._missing = list(dict.fromkeys(absent.values()))
        return {PLAN: plan.without(set(absent)).model_copy(update={"files": stored}).model_dump_json().encode()}
