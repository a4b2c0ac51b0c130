"""The trainer's receiving side: moves reports from each worker's Redis stream to the experience queue."""

import logging
import time
from collections import OrderedDict

from sparring.config.settings import RemoteSettings
from sparring.core.errors import BadMessageError
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import (
    HEADER,
    MAX_REPORTS,
    PROTOCOL,
    EntryHeader,
    ProtocolVersion,
    decompress_message,
    is_worker_name,
)
from sparring.transport.wire import parse

log = logging.getLogger(__name__)

MAX_WORKERS = 1000
_WAIT_S = 0.2
_SCAN_EVERY_S = 0.5
_REMEMBERED_TOKENS = 10_000
_LOGGED_REFUSALS = 3  # for each sender; `status` counts the rest


class Intake:
    def __init__(self, connection: Connection, queue: ExperienceQueue, settings: RemoteSettings) -> None:
        self._redis, self._keys = connection.redis, connection.keys
        self._queue = queue
        self._settings = settings
        self._streams: dict[bytes, str] = {}  # key: sender
        self._scanned_at = 0.0
        self._tokens: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._refusals: dict[str, int] = {}

    def turn(self) -> None:
        if time.monotonic() > self._scanned_at + _SCAN_EVERY_S:
            self._scan_streams()
        if not self._streams:
            time.sleep(_WAIT_S)
        elif self._queue.wait_for_room(_WAIT_S):
            # Read one entry of each stream, so that no worker crowds out the others. Entries are deleted once read, so
            # reading always starts at 0, and a restart of Redis needs no special handling.
            found = self._redis.xread(dict.fromkeys(self._streams, 0), count=1, block=int(1000 * _WAIT_S))
            deletions = self._redis.pipeline(transaction=False)
            for key, ((entry_id, _),) in found:
                deletions.xdel(key, entry_id)
            deletions.execute()
            for key, ((_, fields),) in found:
                self.take(self._streams[key], fields)

    def take(self, sender: str, fields: dict[bytes, bytes]) -> None:
        try:
            reports = self._unpack(sender, fields)
        except BadMessageError as error:
            self._queue.reject(sender, str(error))
            self._log_refusal(sender, str(error))
            return
        for report in reports:
            try:
                self._queue.deliver(sender, report)
            except BadMessageError as error:
                self._log_refusal(sender, str(error))

    def _unpack(self, sender: str, fields: dict[bytes, bytes]) -> list[bytes]:
        if HEADER not in fields or len(fields[HEADER]) > 1000 or len(fields) > MAX_REPORTS + 1:
            raise BadMessageError("the entry is not one of sparring's")
        protocol = parse(fields[HEADER], ProtocolVersion).protocol
        if protocol != PROTOCOL:
            raise BadMessageError(f"it speaks protocol {protocol}, and this trainer speaks {PROTOCOL}")
        token = (sender, parse(fields[HEADER], EntryHeader).token)
        if token in self._tokens:
            return []
        self._tokens[token] = None
        if len(self._tokens) > _REMEMBERED_TOKENS:
            self._tokens.popitem(last=False)
        reports, room = [], self._settings.largest_upload_bytes
        for name, packed in fields.items():
            if name != HEADER:
                reports.append(decompress_message(packed, room))
                room -= len(reports[-1])
        return reports

    def _scan_streams(self) -> None:
        """Finds the workers' streams, and deletes any that is over the limits that a worker keeps to."""
        prefix = self._keys.reports("")
        keys = sorted(set(self._redis.scan_iter(prefix + "*", count=1000, _type="stream")))
        named = {key: key[len(prefix) :].decode(errors="replace") for key in keys}
        self._streams = dict([(key, name) for key, name in named.items() if is_worker_name(name)][:MAX_WORKERS])
        queries = self._redis.pipeline(transaction=False)
        for key in self._streams:
            queries.xlen(key)
            queries.memory_usage(key, samples=0)
        answers, cap = queries.execute(raise_on_error=False), self._settings.stream_cap
        for (key, name), length, size in zip(self._streams.items(), answers[::2], answers[1::2], strict=True):
            if isinstance(length, Exception):
                raise length
            size = size if isinstance(size, int) else 0  # a managed server may not allow MEMORY
            # The factor 2 allows for Redis's allocator, which rounds sizes up.
            if length > cap or size > 2 * max(1, length) * self._settings.largest_upload_bytes:
                self._redis.delete(key)
                reason = f"its stream held {length:,} entries and {size:,} bytes, which is over the limit"
                self._queue.reject(name, reason)
                self._log_refusal(name, reason)
        self._scanned_at = time.monotonic()

    def _log_refusal(self, sender: str, reason: str) -> None:
        self._refusals[sender] = self._refusals.get(sender, 0) + 1
        if self._refusals[sender] <= _LOGGED_REFUSALS:
            log.warning("refused a report from %s: %s", sender, reason)
