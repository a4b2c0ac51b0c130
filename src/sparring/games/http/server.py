"""An HTTP server on a thread of its own. It reads and checks requests there, and hands them over in batches."""

import asyncio
import math
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Generic, TypeVar

import orjson
from aiohttp import web

from sparring.core.errors import SparringError
from sparring.games.http.bodies import Refusal, text_of
from sparring.games.http.options import TOKEN_VARIABLE, ServerOptions, url_of
from sparring.web.server import ServerThread
from sparring.web.tokens import is_same_token

READ_TIMEOUT_S = 5.0  # for a connection's first headers, and for each body
ANSWER_TIMEOUT_S = 30.0
IDLE_CONNECTION_S = 75.0
SPARE_CONNECTIONS = 256  # beside two for each match
GATHER_S = 0.005  # a batch waits this long for matches that have yet to call, since a pass costs the same for one

MessageT = TypeVar("MessageT")
Reply = dict[str, Any] | str | Refusal


@dataclass
class Call(Generic[MessageT]):
    """A request that waits for its reply."""

    message: MessageT
    reply: "asyncio.Future[Reply]"
    arrived_s: float = field(default_factory=time.perf_counter)
    delivered_s: float = math.inf  # when its reply left; never, if it timed out or its client had hung up

    @property
    def is_open(self) -> bool:
        return not self.reply.done()


class Server(Generic[MessageT]):
    def __init__(self, options: ServerOptions, readers: Mapping[str, Callable[[str], MessageT]]) -> None:
        """`readers` has routes such as "POST /step". Each reads a body or raises `Refusal`, on the server's thread."""
        self._options = options
        listener = _listen(options.host, options.port)
        self.port: int = listener.getsockname()[1]
        self.url = url_of(options.host, self.port)
        self._token = options.required_token(self.port)
        self._arrival = threading.Condition()
        self._calls: list[Call[MessageT]] = []
        self._wanted = 1
        self._answers: list[tuple[Call[MessageT], Reply]] = []
        self._open: set[asyncio.Future[Reply]] = set()
        self._thread = ServerThread(
            self._application(readers),
            listener,
            max_connections=2 * options.max_matches + SPARE_CONNECTIONS,
            first_request_timeout_s=READ_TIMEOUT_S,
            keepalive_timeout=IDLE_CONNECTION_S,
            shutdown_timeout=0.5,
        )

    def take(self, timeout_s: float, expected: int = 1) -> list[Call[MessageT]]:
        """Waits `timeout_s` at most for the first call, and then a moment for `expected` in all."""
        if not self._thread.is_alive():
            raise SparringError(f"the server at {self.url} has stopped")
        with self._arrival:
            for self._wanted, wait_s in ((1, timeout_s), (expected, min(timeout_s, GATHER_S))):
                if not self._arrival.wait_for(lambda: len(self._calls) >= self._wanted, wait_s):
                    break
            calls, self._calls = self._calls, []
        return calls

    def answer(self, call: Call[MessageT], reply: Reply) -> None:
        """It is sent at the next `flush`."""
        self._answers.append((call, reply))

    def flush(self) -> None:
        answers, self._answers = self._answers, []
        if answers:
            self._thread.loop.call_soon_threadsafe(_resolve, answers)

    def close(self) -> None:
        if self._thread.is_alive():
            self.flush()
            self._thread.close()

    def _application(self, readers: Mapping[str, Callable[[str], MessageT]]) -> web.Application:
        app = web.Application(client_max_size=self._options.max_body_kb * 1024 + 1)
        app.router.add_route("HEAD", "/", self._handler(None, ""))
        for route, reader in readers.items():
            method, path = route.split()
            app.router.add_route(method, path, self._handler(reader, ""))
        app.router.add_route("*", "/{rest:.*}", self._handler(None, ", ".join(readers)))
        app.on_shutdown.append(self._refuse_open_calls)
        return app

    async def _refuse_open_calls(self, app: web.Application) -> None:
        for reply in self._open:
            _settle(reply, Refusal("the server is stopping", HTTPStatus.SERVICE_UNAVAILABLE))

    def _handler(
        self, reader: Callable[[str], MessageT] | None, routes: str
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        """With no reader it says that the server is alive, or else which `routes` there are."""

        async def handle(request: web.Request) -> web.Response:
            if reader is None:
                unknown = Refusal(f"there is no such route; use {routes}", HTTPStatus.NOT_FOUND)
                return _response(unknown if routes else "")
            try:
                self._admit(request)
                return _response(await self._ask(request, reader(text_of(await self._read(request)))))
            except Refusal as refusal:
                return _response(refusal)

        return handle

    def _admit(self, request: web.Request) -> None:
        if self._token:
            shown = request.query.get("token") or request.headers.get("Authorization", "").partition(" ")[2]
            if not is_same_token(shown, self._token):
                text = (
                    "the token is missing or wrong; send `Authorization: Bearer TOKEN`, or add ?token=TOKEN. "
                    f"It is the server's {TOKEN_VARIABLE}, or else the one that it printed"
                )
                raise Refusal(text, HTTPStatus.UNAUTHORIZED)
        elif "Origin" in request.headers:  # any page that the owner opens could otherwise call loopback
            raise Refusal(f"a web page may call only with a token; set {TOKEN_VARIABLE}", HTTPStatus.FORBIDDEN)

    async def _read(self, request: web.Request) -> bytes:
        limit_kb = self._options.max_body_kb
        try:
            if (request.content_length or 0) <= limit_kb * 1024:
                async with asyncio.timeout(READ_TIMEOUT_S):
                    return await request.read()
        except TimeoutError:
            raise Refusal(f"the body took over {READ_TIMEOUT_S:g} s to arrive", HTTPStatus.REQUEST_TIMEOUT) from None
        except (ConnectionError, web.RequestPayloadError):
            raise Refusal("the body is cut off") from None
        except web.HTTPRequestEntityTooLarge:
            pass
        raise Refusal(f"the body is over {limit_kb} KiB; send less, or raise game.max_body_kb", HTTPStatus(413))

    async def _ask(self, request: web.Request, message: MessageT) -> Reply:
        call = Call(message, asyncio.get_running_loop().create_future())
        with self._arrival:
            self._calls.append(call)
            if len(self._calls) == self._wanted:
                self._arrival.notify()
        self._open.add(call.reply)
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                reply = await call.reply
            if request.transport is not None and not request.transport.is_closing():
                call.delivered_s = time.perf_counter()
            return reply
        except TimeoutError:
            with self._arrival:  # nobody may be taking calls, and they must not pile up
                self._calls = [other for other in self._calls if other is not call]
            return Refusal(f"no player was free for {ANSWER_TIMEOUT_S:g} s", HTTPStatus.SERVICE_UNAVAILABLE)
        finally:
            self._open.discard(call.reply)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address[:2], family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        is_unknown = isinstance(error, socket.gaierror | UnicodeError)
        reason = "there is no such host" if is_unknown else str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SparringError(f"cannot listen on {url_of(host, port)}: {reason}; change game.host or game.port") from None


def _resolve(answers: list[tuple[Call[MessageT], Reply]]) -> None:
    for call, reply in answers:
        _settle(call.reply, reply)


def _settle(future: "asyncio.Future[Reply]", reply: Reply) -> None:
    with suppress(asyncio.InvalidStateError):  # it has timed out
        future.set_result(reply)


def _response(reply: Reply) -> web.Response:
    if isinstance(reply, str):
        return web.Response(text=reply)
    if not isinstance(reply, Refusal):
        return web.Response(body=orjson.dumps(reply), content_type="application/json")
    response = web.json_response({"error": str(reply)}, status=reply.status)
    if reply.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        response.headers["Retry-After"] = "1"
    if reply.status in (HTTPStatus.REQUEST_TIMEOUT, 413):  # the rest of the body is still to come
        response.force_close()
    return response
