"""The server of the dashboard and of `sparring watch`, and what their handlers share."""

import asyncio
import errno
import json
import logging
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, Self

from aiohttp import web

from sparring.core.errors import SparringError
from sparring.web.access import AccessControl
from sparring.web.server import Handler, ServerThread

MAX_CONNECTIONS = 64
MAX_BODY_BYTES = 16_384
TIMEOUT_S = 30  # for an idle connection, for a request to arrive, and for a browser to read a response
_STATIC = Path(__file__).parent / "static"
# `mimetypes` asks the registry on Windows, which may say that JavaScript is plain text.
_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_log = logging.getLogger(__name__)


class PageServer:
    """Serves `routes`, and the package's files under /static/, until its `with` block ends. Port 0 takes a free one.

    `link` is `url` with the token, if one is needed. It may be printed, but not logged or stored.
    """

    def __init__(self, routes: Iterable[web.RouteDef], *, host: str = "127.0.0.1", port: int = 0) -> None:
        listener = _listen(host, port)
        access = AccessControl(host, listener)
        self.port: int = listener.getsockname()[1]
        address = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{address}]' if ':' in address else address}:{self.port}/"
        self.link = f"{self.url}?token={access.token}" if access.token else self.url

        middlewares = [_send_in_time, _errors_as_json, access.check]
        app = web.Application(middlewares=middlewares, client_max_size=MAX_BODY_BYTES)
        app.on_response_prepare.append(access.add_headers)
        app.add_routes([*routes, *_static_routes()])
        self._thread = ServerThread(
            app,
            listener,
            max_connections=MAX_CONNECTIONS,
            first_request_timeout_s=TIMEOUT_S,
            keepalive_timeout=TIMEOUT_S,
            handler_cancellation=True,  # an event stream ends when its browser leaves
            shutdown_timeout=0.1,  # and never ends by itself, so a longer wait would only delay Ctrl-C
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.close()


def static_route(path: str, name: str) -> web.RouteDef:
    """Serves the package's file static/`name` at `path`."""
    file = _STATIC / name

    async def handler(request: web.Request) -> web.Response:
        body = await asyncio.to_thread(file.read_bytes)
        return web.Response(body=body, content_type=_CONTENT_TYPES[file.suffix], charset="utf-8")

    return web.get(path, handler)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()


async def read_json(request: web.Request) -> Any:
    if request.content_type != "application/json":  # a form on another site cannot send this type
        raise web.HTTPUnsupportedMediaType(text="send application/json")
    if (size := request.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
    async with _time_limit(request):
        body = await request.read()
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise SparringError("the body is not JSON") from None


async def stream_events(request: web.Request, events: AsyncGenerator[Any, None]) -> web.StreamResponse:
    """Sends each value as JSON over a WebSocket, and closes `events` when the browser leaves.

    Server-sent events would each hold one of the six connections that a browser allows for all its tabs.
    """
    response = web.WebSocketResponse(compress=False, max_msg_size=MAX_BODY_BYTES)
    await response.prepare(request)

    async def send() -> None:
        async with aclosing(events):
            async for event in events:
                async with _time_limit(request):
                    await response.send_str(json_bytes(event).decode())

    leaving = response.receive()  # a page sends nothing else
    tasks: list[asyncio.Task[Any]] = [asyncio.create_task(send()), asyncio.create_task(leaving)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
    return response


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise SparringError(f"--port is {port}; it must be from 0 to 65535")
    family, dual_stack = socket.AF_INET6 if ":" in host else socket.AF_INET, host == "::"
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=dual_stack)
    except (OSError, TypeError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SparringError(f"port {port} is taken; choose another with --port, or 0 for a free one") from None
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise SparringError(f"cannot listen on {host}:{port}: {reason}; check --host and --port") from None


def _static_routes() -> list[web.RouteDef]:
    """Each file has a route of its own, so no part of a request ever becomes a path."""
    names = [path.relative_to(_STATIC).as_posix() for path in _STATIC.rglob("*") if path.suffix in _CONTENT_TYPES]
    return [static_route("/favicon.ico", "icon.svg"), *(static_route(f"/static/{name}", name) for name in names)]


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The pages show the `error` of a response. A `SparringError` from a handler means a bad request."""
    try:
        return await handler(request)
    except web.HTTPError as error:
        return web.json_response({"error": error.text}, status=error.status)
    except SparringError as error:
        return web.json_response({"error": str(error)}, status=400)
    except ConnectionError:
        raise
    except Exception:
        _log.exception("cannot answer %r", request.path)  # the query may hold the token
        if request.writer.output_size:  # a stream has begun, so aiohttp can only close the connection
            raise
        return web.json_response({"error": "the server failed; see its output"}, status=500)


@web.middleware
async def _send_in_time(request: web.Request, handler: Handler) -> web.StreamResponse:
    """aiohttp would wait for ever for a client that does not read its response."""
    response = await handler(request)
    async with _time_limit(request):
        await response.prepare(request)
        await response.write_eof()
    return response


@asynccontextmanager
async def _time_limit(request: web.Request) -> AsyncIterator[None]:
    """Drops a client that stalls the block, so that it does not keep one of the connections."""
    try:
        async with asyncio.timeout(TIMEOUT_S):
            yield
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionResetError("the client is too slow") from None
