"""A worker's upload side. Actors queue reports and play on; they wait only when the trainer or the link is behind."""

import secrets
import threading
import time
from collections.abc import Callable

from sparring.config.settings import RemoteSettings
from sparring.core.errors import BadMessageError
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.protocol import HEADER, MAX_REPORTS, PROTOCOL, EntryHeader, compress_message

_WAIT_S = 0.2
_FIRST_POLL_S, _LONGEST_POLL_S = 0.005, 0.1  # between checks of a full stream


class Uplink:
    def __init__(
        self, connection: Connection, name: str, settings: RemoteSettings, actors: int, is_wanted: Callable[[], bool]
    ) -> None:
        """`is_wanted` says whether a trainer is there to read the reports."""
        self.waits = 0  # how often the stream was found full
        self.sent_bytes = 0
        self._connection = connection
        self._key = connection.keys.reports(name)
        self._settings = settings
        self._capacity = 2 * actors
        self._is_wanted = is_wanted
        self._reports: list[bytes] = []
        self._entry: dict[bytes, bytes] | None = None  # kept until Redis has confirmed it
        self._length: int | None = None  # the stream's length when last checked
        self._poll_s = _FIRST_POLL_S
        self._is_blocked = False
        self._changed = threading.Condition()

    def deliver(self, sender: str, data: bytes) -> None:
        if len(data) > self._settings.largest_upload_bytes:
            raise BadMessageError(
                f"a report of {len(data) / 1e6:.0f} MB is over the run's remote.largest_upload_mb; its owner can raise "
                "that, or lower acting.matches"
            )
        with self._changed:
            self._reports.append(data)
            self._changed.notify_all()

    def wait_for_room(self, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._is_blocked and len(self._reports) < self._capacity, timeout_s
            )

    def turn(self) -> None:
        redis, cap = self._connection.redis, self._settings.stream_cap
        length, self._length = self._length, None
        if not self._is_wanted():
            self._set_blocked(True)
            time.sleep(_WAIT_S)
            return
        if length is None or length >= cap:
            length = redis.xlen(self._key)
        if length >= cap:
            self.waits += not self._is_blocked
            self._set_blocked(True)
            time.sleep(self._poll_s)
            self._poll_s = min(2 * self._poll_s, _LONGEST_POLL_S)
            return
        self._set_blocked(False)
        self._poll_s = _FIRST_POLL_S
        self._entry = self._entry or self._next_entry()
        if self._entry:
            commands = redis.pipeline(transaction=False)
            # `maxlen` matters only if two machines share a name, and both saw room for one more entry.
            commands.xadd(self._key, self._entry, maxlen=cap, approximate=False)
            commands.xlen(self._key)
            self._length = commands.execute()[1]
            self.sent_bytes += sum(map(len, self._entry.values()))
            self._entry = None

    def _next_entry(self) -> dict[bytes, bytes] | None:
        """Packs the waiting reports into one entry, so that a long round trip does not limit the rate."""
        with self._changed:
            self._changed.wait_for(lambda: self._reports, _WAIT_S)
            taken: list[bytes] = []
            room = self._settings.largest_upload_bytes
            while self._reports and len(self._reports[0]) <= room and len(taken) < MAX_REPORTS:
                taken.append(self._reports.pop(0))
                room -= len(taken[-1])
            self._changed.notify_all()
        if not taken:
            return None
        header = EntryHeader(protocol=PROTOCOL, token=secrets.token_hex(8)).model_dump_json().encode()
        packed = (compress_message(report, worthwhile=not self._connection.is_loopback) for report in taken)
        return {HEADER: header} | {b"%d" % number: report for number, report in enumerate(packed)}

    def _set_blocked(self, is_blocked: bool) -> None:
        with self._changed:
            self._is_blocked = is_blocked
            self._changed.notify_all()
