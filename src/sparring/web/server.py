"""Runs an aiohttp application on a background thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, cast

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_TOO_MANY = b"HTTP/1.1 503 Too Many Connections\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
# aiohttp would log a malformed request with its address, which may hold a token. The client gets a 400 anyway.
_SILENT_LOG = logging.Logger("aiohttp", logging.CRITICAL)


class ServerThread:
    """Serves `app` on the socket `listener` until `close`, which closes the socket too. It logs no request.

    aiohttp has no limit on connections, so one beyond `max_connections` gets a 503 here. One that sends no request
    within `first_request_timeout_s` is closed. `runner_options` go to `web.AppRunner`.
    """

    def __init__(
        self,
        app: web.Application,
        listener: socket.socket,
        *,
        max_connections: int,
        first_request_timeout_s: float,
        **runner_options: Any,
    ) -> None:
        self._max_connections, self._first_request_timeout_s = max_connections, first_request_timeout_s
        self._awaiting_request: set[web.RequestHandler] = set()
        app.middlewares.insert(0, self._note_request)
        runner = web.AppRunner(app, access_log=None, logger=_SILENT_LOG, auto_decompress=False, **runner_options)
        self.loop = asyncio.new_event_loop()
        # Each connection can have a thread, so that one slow `asyncio.to_thread` never delays another.
        self.loop.set_default_executor(ThreadPoolExecutor(max_connections))
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(runner, listener), name="web", daemon=True)
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """Stops listening, runs the application's `on_shutdown`, and waits for the thread to end."""
        if self.is_alive():
            self.loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _run(self, runner: web.AppRunner, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self.loop) as loop_runner:
            loop_runner.run(self._serve(runner, listener))

    async def _serve(self, runner: web.AppRunner, listener: socket.socket) -> None:
        await runner.setup()
        server = cast(web.Server, runner.server)
        accept = partial(self._accept, server)
        listening = await self.loop.create_server(lambda: _NewConnection(accept), sock=listener, backlog=1024)
        await self._stop.wait()
        listening.close()
        transports = [connection.transport for connection in server.connections]
        await runner.cleanup()
        for transport in transports:
            if transport and transport.get_write_buffer_size():  # it would stay open until the client had read it all
                transport.abort()

    def _accept(self, server: web.Server, transport: asyncio.Transport) -> None:
        if len(server.connections) >= self._max_connections:
            transport.write(_TOO_MANY)
            transport.close()
            return
        connection = server()
        transport.set_protocol(connection)
        connection.connection_made(transport)
        self._awaiting_request.add(connection)
        self.loop.call_later(self._first_request_timeout_s, self._close_if_silent, connection)

    def _close_if_silent(self, connection: web.RequestHandler) -> None:
        if connection in self._awaiting_request:
            self._awaiting_request.remove(connection)
            connection.force_close()

    @web.middleware
    async def _note_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._awaiting_request.discard(request.protocol)
        return await handler(request)


class _NewConnection(asyncio.Protocol):
    """Hands its transport to `accept`. A protocol factory runs too early to count connections that arrive together."""

    def __init__(self, accept: Callable[[asyncio.Transport], None]) -> None:
        self._accept = accept

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._accept(cast(asyncio.Transport, transport))
