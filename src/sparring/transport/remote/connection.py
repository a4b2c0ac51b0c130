"""A connection to Redis whose messages never show the password, and a loop that retries after Redis errors."""

import logging
import os
import random
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sparring.core.errors import SparringError
from sparring.transport.remote.protocol import Keys

log = logging.getLogger(__name__)

USERNAME_VARIABLE, PASSWORD_VARIABLE = "SPARRING_REDIS_USERNAME", "SPARRING_REDIS_PASSWORD"
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 5.0
_WARN_EVERY_S = 30
_SOCKET_TIMEOUT_S = 60  # without any progress
_PIECE_BYTES = 1 << 16
_EXAMPLE = "redis://[USER:PASSWORD@]HOST:PORT/DATABASE, or rediss:// for TLS"
_TLS_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_cert_reqs", "ssl_check_hostname"}


class UnreachableError(SparringError):
    """Redis did not answer. Unlike a refused login, this may be temporary."""


class _PlainSocket(redis.Connection):
    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        """Sends in pieces, because Python's timeout applies to a whole `sendall`, even one that is making progress."""
        views = [memoryview(item) for item in command]
        pieces = [view[start : start + _PIECE_BYTES] for view in views for start in range(0, len(view), _PIECE_BYTES)]
        super().send_packed_command(pieces, check_health)


class _TlsSocket(_PlainSocket, redis.SSLConnection):
    pass


def _tcp_options() -> dict[int, int]:
    """Limits the send buffer. Otherwise the system buffers megabytes, and sending them uses up the reply's timeout."""
    if sys.platform != "win32":
        with suppress(AttributeError, OSError), socket.socket() as trial:  # not every system has it
            trial.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2 * _PIECE_BYTES)
            return {socket.TCP_NOTSENT_LOWAT: 2 * _PIECE_BYTES}
    return {}


class Connection:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            options: dict[str, Any] = dict(redis.connection.parse_url(url))
            sound = parts.scheme in ("redis", "rediss") and parts.hostname and re.fullmatch(r"/?\d*", parts.path)
        except ValueError:
            sound = False
        if not sound or parts.fragment:  # the message omits the URL, which may hold a password anywhere
            raise SparringError(f"the Redis URL is not like {_EXAMPLE}; percent-encode any / ? # in the password")
        known = {"host", "port", "db", "username", "password", "connection_class"}
        if set(options) - known - (_TLS_OPTIONS if parts.scheme == "rediss" else set()):
            raise SparringError(
                f"the Redis URL has an unknown option; rediss:// takes {', '.join(sorted(_TLS_OPTIONS))}"
            )
        self.username: str | None = options.setdefault("username", os.environ.get(USERNAME_VARIABLE))
        options.setdefault("password", os.environ.get(PASSWORD_VARIABLE))
        self.keys = Keys(options.get("db", 0))
        self.address = (parts.hostname, options.get("port", 6379))
        self.is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._scheme, self._place = parts.scheme, f"{parts.netloc.rpartition('@')[2]}/{self.keys.database}"
        self.label = f"{self._scheme}://{self._place}"
        options["connection_class"] = _TlsSocket if parts.scheme == "rediss" else _PlainSocket
        pool = redis.ConnectionPool(
            **options,
            protocol=2,
            socket_timeout=_SOCKET_TIMEOUT_S,
            socket_connect_timeout=5,
            socket_keepalive=True,
            socket_keepalive_options=_tcp_options(),
            socket_read_size=1 << 20,  # large, because each read must take the GIL again
            retry=Retry(NoBackoff(), 0),
        )
        self.redis: Any = redis.Redis.from_pool(pool)

    def url_for(self, username: str, password: str) -> str:
        return f"{self._scheme}://{quote(username)}:{quote(password)}@{self._place}"

    def explain(self, error: redis.RedisError) -> SparringError:
        """Turns a Redis error into one for the user. Redis's text about a login is left out, as it may quote it."""
        text = str(error)
        if isinstance(error, redis.AuthenticationError) or text.startswith(("WRONGPASS", "NOAUTH", "AUTH ")):
            return SparringError(
                f"{self.label} refused the login: the user name or password is wrong, missing or revoked; "
                f"give them in the URL, or in {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}"
            )
        ray = "if it is a Ray head, whose default port is the same, start that with --port 6380"
        if isinstance(error, redis.InvalidResponse):
            return SparringError(f"what answers at {self.label} is not Redis; {ray}")
        if "closed by server" in text or "reset by peer" in text:  # Ray may hang up before it has answered
            return UnreachableError(f"cannot reach {self.label}: {text} If this persists, it is not Redis; {ray}")
        if isinstance(error, redis.ConnectionError | redis.TimeoutError) and "CERTIFICATE_VERIFY_FAILED" not in text:
            return UnreachableError(f"cannot reach {self.label}: {text}")
        hint = "; name its certificate authority with ?ssl_ca_certs=FILE" if "CERTIFICATE_VERIFY_FAILED" in text else ""
        return SparringError(f"cannot use {self.label}: {text}{hint}")

    def close(self) -> None:
        self.redis.close()


@contextmanager
def connected(url: str) -> Iterator[Connection]:
    """Opens a connection for the block, and turns Redis errors into `SparringError`."""
    with closing(Connection(url)) as connection:
        try:
            yield connection
        except redis.RedisError as error:
            raise connection.explain(error) from None


class RepeatedWarning:
    """Logs a problem at once, again every `_WARN_EVERY_S` while it lasts, and once when it is over."""

    def __init__(self) -> None:
        self._warned_at: float | None = None

    def warn(self, message: str) -> None:
        if self._warned_at is None or time.monotonic() > self._warned_at + _WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning("%s", message)

    def resolve(self, message: str) -> None:
        if self._warned_at is not None:
            self._warned_at = None
            log.warning("%s", message)


class RetryLoop:
    """Calls `step` repeatedly in a thread. It retries after Redis errors, and keeps any other for `raise_failure`."""

    def __init__(self, step: Callable[[], None], connection: Connection, purpose: str) -> None:
        self._step = step
        self._connection = connection
        self._purpose = purpose
        self._failure: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(2)

    def _run(self) -> None:
        pause_s, warning = FIRST_RETRY_S, RepeatedWarning()
        while not self._stop.is_set():
            try:
                self._step()
            except redis.RedisError as error:
                warning.warn(f"{self._purpose}: {self._connection.explain(error)} (trying again)")
                self._stop.wait(pause_s * random.uniform(0.5, 1))  # so that workers do not all come back at once
                pause_s = min(2 * pause_s, LONGEST_RETRY_S)
            except Exception as error:
                self._failure = error
                return
            else:
                pause_s = FIRST_RETRY_S
                warning.resolve(f"{self._purpose}: connected again")
