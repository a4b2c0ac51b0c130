import asyncio
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import pytest
from aiohttp import web
from websockets.sync.client import connect

from sparring.web import pages
from sparring.web.pages import MAX_BODY_BYTES, PageServer, read_json, static_route, stream_events
from tests.dashboard.driving import ask
from tests.driving import wait_until
from tests.servers import UPGRADE

JSON = {"Content_Type": "application/json"}
TUNNEL = {"Host": "localhost:9999", "Origin": "http://localhost:9999", "Sec_Fetch_Site": "same-origin"}
LARGE_BYTES = 32 << 20  # more than the kernel buffers for a socket


async def echo_body(request):
    return web.json_response(await read_json(request))


async def large_body(request):
    return web.Response(body=bytes(LARGE_BYTES))


async def large_stream(request):
    async def events():
        while True:
            yield "x" * 100_000

    return await stream_events(request, events())


ROUTES = [
    static_route("/", "watch.html"),
    web.post("/echo", echo_body),
    web.get("/body", large_body),
    web.get("/stream", large_stream),
]
STREAM = b"GET /stream HTTP/1.1\r\nHost: localhost\r\n" + UPGRADE


@pytest.fixture(scope="module")
def echo():
    with PageServer(ROUTES) as server:
        yield server


def sending(server, data=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(data)
    return connection


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def read_until_closed(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while data := connection.recv(1 << 20):
            received += data
    return received


def has_a_free_connection(server):
    with suppress(ConnectionError):
        return ask(server, "/").status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        (TUNNEL, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "rebound.example@localhost"}, 403),
        ({"Host": "[oops"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 403),
    ],
)
def test_only_its_own_origin_is_answered(echo, headers, status):
    response = ask(echo, "/echo", "POST", "[1]", **JSON, **headers)
    assert response.status == status
    assert not [name for name in response.headers if name.lower().startswith("access-control")]
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_another_site_may_link_to_the_front_page_but_not_embed_it(echo):
    assert ask(echo, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert ask(echo, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe").status == 403


def test_a_body_must_be_small_json(echo):
    assert ask(echo, "/echo", "POST", '{"a": 1}', **JSON).text == '{"a": 1}'
    assert ask(echo, "/echo", "POST", "[1]", Content_Type="text/plain").status == 415
    assert ask(echo, "/echo", "POST", **JSON, Content_Length=str(MAX_BODY_BYTES + 1)).status == 413
    assert ask(echo, "/echo", "POST", iter([b" " * MAX_BODY_BYTES, b"[1]"]), **JSON).status == 413  # sent in chunks
    assert ask(echo, "/echo", "POST", **JSON, Content_Length="-1").status == 400
    assert ask(echo, "/echo", "POST", "[" * 10_000, **JSON).status == 400


def test_connections_are_bounded_and_come_free_again(monkeypatch):
    monkeypatch.setattr(pages, "MAX_CONNECTIONS", 2)
    with PageServer(ROUTES) as server:
        with ExitStack() as stack:
            all_connected = threading.Event()
            server._thread.loop.call_soon_threadsafe(all_connected.wait, 60)  # so they are accepted together
            *_, third = [stack.enter_context(sending(server)) for _ in range(3)]
            all_connected.set()
            assert b" 503 " in third.recv(100)
        wait_until(lambda: has_a_free_connection(server))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"GET / HTTP/1.1\r\nHo",
        b"POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n[",
        get("/"),
        get("/body"),
        STREAM,
    ],
    ids=["silent", "slow headers", "slow body", "idle", "unread response", "unread stream"],
)
def test_a_client_that_stalls_loses_its_connection(monkeypatch, caplog, data):
    monkeypatch.setattr(pages, "MAX_CONNECTIONS", 1)
    monkeypatch.setattr(pages, "TIMEOUT_S", 0.3)
    with PageServer(ROUTES) as server, sending(server, data) as stalled:
        wait_until(lambda: has_a_free_connection(server))
        assert len(read_until_closed(stalled)) < LARGE_BYTES
    assert not caplog.text


def test_an_event_stream_ends_when_its_listener_leaves():
    ended = threading.Event()

    async def events():
        try:
            yield {"a": "two\nlines"}
            await asyncio.Event().wait()
        finally:
            ended.set()

    async def handler(request):
        return await stream_events(request, events())

    with PageServer([web.get("/", handler)]) as server:
        with connect(server.url.replace("http", "ws"), proxy=None) as stream:
            assert stream.recv(60) == '{"a":"two\\nlines"}'
        assert ended.wait(60)


def test_stopping_closes_every_connection_and_frees_the_port(caplog):
    threads = set(threading.enumerate())
    with ExitStack() as stack:
        with PageServer(ROUTES) as server:
            clients = [stack.enter_context(sending(server, data)) for data in (get("/"), get("/body"), STREAM)]
            assert [client.recv(12) for client in clients] == [b"HTTP/1.1 200", b"HTTP/1.1 200", b"HTTP/1.1 101"]
        assert set(threading.enumerate()) <= threads
        assert all(len(read_until_closed(client)) < LARGE_BYTES for client in clients)
    with PageServer(ROUTES, port=server.port) as again:
        assert ask(again, "/").status == 200
    assert not caplog.text


def test_a_malformed_request_is_not_logged(echo, caplog):
    with sending(echo, b"GET /?token=sesame \x00 HTTP/9\r\n\r\n") as client:
        assert b" 400 " in read_until_closed(client)[:20]
    assert "sesame" not in caplog.text


def test_only_a_server_imports_aiohttp_and_a_replays_page_needs_no_torch():
    program = (
        "import sys, sparring.cli.main, sparring.config.loading, sparring.viewer.watch, sparring.web.tokens;"
        "assert 'aiohttp' not in sys.modules; import sparring.viewer.routes; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
