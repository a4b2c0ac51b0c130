"""A small web server on the standard library's, for one person's browser."""

import errno
import json
import logging
import os
import select
import socket
import socketserver
import threading
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from sparring.core.errors import SparringError
from sparring.web.login import Login
from sparring.web.messages import Refusal, Request, Response, Route, json_response, static_file
from sparring.web.origins import protective_headers, require_own_origin
from sparring.web.tokens import is_loopback

MAX_CONNECTIONS = 64
MAX_BODY_BYTES = 16_384
IDLE_TIMEOUT_S = 30
_log = logging.getLogger(__name__)


class WebServer:
    """Serves `routes`, keyed like "GET /api/runs", and the package's files under /static/, while its block lasts.

    Each connection has a thread. Port 0 takes a free one. Beyond loopback it answers only those who have `link`.
    """

    def __init__(self, routes: Mapping[str, Route], *, host: str = "127.0.0.1", port: int = 0) -> None:
        if not 0 <= port <= 65_535:
            raise SparringError(f"--port is {port}; it must be from 0 to 65535")
        try:
            self._listener = _Listener(host, port, routes)
        except (OSError, UnicodeError, TypeError) as error:
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                raise SparringError(f"port {port} is taken; choose another with --port, or 0 for a free one") from None
            reason = getattr(error, "strerror", None) or error
            raise SparringError(f"cannot listen on {host}:{port}: {reason}; check --host and --port") from None
        self.port: int = self._listener.server_address[1]
        shown = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{self.port}/"
        login = self._listener.login
        self.link = f"{self.url}?token={login.token}" if login else self.url  # for the terminal, and for no log

    def __enter__(self) -> "WebServer":
        threading.Thread(target=self._listener.serve_forever, args=(0.2,), name="web", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()
        for connection in list(self._listener.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would let two servers share the port
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, routes: Mapping[str, Route]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.routes = routes
        self.connections: set[socket.socket] = set()
        self.names = {"localhost", host.lower()} - {""}
        if host in ("", "0.0.0.0", "::"):
            self.names |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
        super().__init__((host, port), _Handler)
        address, port = self.socket.getsockname()[:2]
        self.login = None if is_loopback(address) else Login(port)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        if len(self.connections) >= MAX_CONNECTIONS:
            with suppress(OSError):
                request.sendall(b"HTTP/1.1 503 Too many connections\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return False
        self.connections.add(request)
        return True

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    timeout = IDLE_TIMEOUT_S
    disable_nagle_algorithm = True  # a key press should not wait for the packet before it

    def handle(self) -> None:
        with suppress(OSError):  # the browser went away
            super().handle()

    def version_string(self) -> str:
        return "sparring"

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        try:
            response = self._answer()
        except SparringError as error:
            self.close_connection = True  # a body may lie unread
            status = error.status if isinstance(error, Refusal) else HTTPStatus.BAD_REQUEST
            response = json_response({"error": str(error)}, status)
        except (ConnectionError, TimeoutError):
            raise
        except Exception:
            _log.exception("cannot answer %r", self.path.partition("?")[0])  # the rest may hold the token
            self.close_connection = True
            response = json_response({"error": "the server failed; see its output"}, HTTPStatus.INTERNAL_SERVER_ERROR)
        self._send(response)

    do_POST = do_GET

    def _answer(self) -> Response:
        path, _, rest = self.path.partition("?")
        key, query, login = f"{self.command} {path}", dict(parse_qsl(rest)), self.server.login
        require_own_origin(self.headers, self.server.names, is_front_page=key == "GET /")
        if login is None:
            return self._route(path, query)
        login.require(query, self.headers)
        response = self._route(path, query)
        return (
            replace(response, headers={**response.headers, "Set-Cookie": login.cookie})
            if "token" in query
            else response
        )

    def _route(self, path: str, query: Mapping[str, str]) -> Response:
        key = f"{self.command} {path}"
        if key in self.server.routes:
            body = self._read_body() if self.command == "POST" else None
            return self.server.routes[key](Request(query, body))
        if key.startswith("GET /static/"):
            return static_file(path.removeprefix("/static/"))
        if key == "GET /favicon.ico":
            return static_file("icon.svg")
        raise Refusal(HTTPStatus.NOT_FOUND, "there is nothing at this address")

    def _read_body(self) -> Any:
        if self.headers.get_content_type() != "application/json":  # which no form of another site can send
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit()):
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "send a Content-Length")
        if len(length) > 9 or int(length) > MAX_BODY_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a body may have {MAX_BODY_BYTES} bytes at most")
        try:
            return json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            raise SparringError("the body is not JSON") from None

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        headers = {**protective_headers(self.headers), "Content-Type": response.content_type, **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        if isinstance(response.body, bytes):
            self.send_header("Content-Length", str(len(response.body)))
        else:
            self.close_connection = True
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        if isinstance(response.body, bytes):
            self.wfile.write(response.body)
        else:
            self._stream(response.body)

    def _stream(self, pieces: Generator[bytes, None, None]) -> None:
        with closing(pieces):
            for piece in pieces:
                if piece:
                    self.wfile.write(piece)
                elif select.select([self.connection], [], [], 0)[0]:  # a listener says nothing but goodbye
                    return
