"""What a route is given, and what it gives back."""

import functools
import json
import math
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError

_STATIC = Path(__file__).parent / "static"
# Not `mimetypes`, which on Windows asks the registry and may call JavaScript plain text.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
}


class Refusal(SparringError):
    """A request that is not answered. Any other `SparringError` from a route counts as a bad request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Request:
    query: Mapping[str, str] = field(default_factory=dict)
    body: Any = None  # of a POST, parsed from JSON

    def text(self, name: str) -> str:
        if name not in self.query:
            raise SparringError(f"the address needs ?{name}=")
        return self.query[name]

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self.query:
            return default
        try:
            value = float(self.text(name))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SparringError(f"{name} must be a number")
        return value


@dataclass(frozen=True)
class Response:
    body: bytes | Generator[bytes, None, None]  # a generator is sent piece by piece, and closed when the client leaves
    content_type: str = "application/octet-stream"
    status: HTTPStatus = HTTPStatus.OK
    headers: Mapping[str, str] = field(default_factory=dict)


Route = Callable[[Request], Response]


def json_response(value: Any, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(_as_json(value), "application/json", status)


def event_stream(events: Iterable[Any]) -> Response:
    """Server-sent events, each one JSON value. Give None at least once a second, so that a client's leaving shows."""

    def pieces() -> Generator[bytes, None, None]:
        try:
            yield b"retry: 1000\n\n"
            for event in events:
                yield b"" if event is None else b"data: " + _as_json(event) + b"\n\n"
        finally:
            if isinstance(events, Generator):
                events.close()

    return Response(pieces(), "text/event-stream")


def static_file(name: str) -> Response:
    """A file of the package's `static/`. The name is looked up in a list, and never joined to a path."""
    path = _static_files().get(name)
    if path is None:
        raise Refusal(HTTPStatus.NOT_FOUND, "there is no such file")
    return Response(path.read_bytes(), _TYPES[path.suffix])


@functools.cache
def _static_files() -> dict[str, Path]:
    return {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}


def _as_json(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
