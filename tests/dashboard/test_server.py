import json
import re
import signal
import socket
import threading
from contextlib import ExitStack
from urllib.parse import quote
from urllib.request import urlopen

import pytest

from sparring.web.messages import event_stream, json_response
from sparring.web.server import MAX_BODY_BYTES, WebServer
from tests.dashboard.made import ask, counted_rows, parts_of, serving, write_league, write_match, write_run
from tests.driving import ROOT, wait_until

JSON = {"Content_Type": "application/json"}


@pytest.fixture(scope="module")
def echo():
    with WebServer(
        {"POST /echo": lambda request: json_response(request.body), "GET /": lambda _: json_response(1)}
    ) as up:
        yield up


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        (
            {"Host": "localhost:9999", "Origin": "http://localhost:9999", "Sec_Fetch_Site": "same-origin"},
            200,
        ),  # a tunnel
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
    assert ask(echo, "/echo", "POST", '{"a": 1}', **JSON).text == '{"a":1}'
    assert ask(echo, "/echo", "POST", "[1]", Content_Type="text/plain").status == 415
    assert ask(echo, "/echo", "POST", **JSON, Content_Length=str(MAX_BODY_BYTES + 1)).status == 413
    assert ask(echo, "/echo", "POST", **JSON, Content_Length="-1").status == 411
    assert ask(echo, "/echo", "POST", "[" * 10_000, **JSON).status == 400


def test_connections_are_bounded_and_come_free_again(monkeypatch):
    monkeypatch.setattr("sparring.web.server.MAX_CONNECTIONS", 2)
    with WebServer({}) as server:
        with ExitStack() as stack:
            *_, third = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(3)]
            assert b" 503 " in third.recv(100)
        wait_until(lambda: not server._listener.connections)
        assert ask(server, "/static/base.css").status == 200


def test_an_event_stream_ends_when_its_listener_leaves():
    ended = threading.Event()

    def events():
        try:
            yield {"a": "two\nlines"}
            while not ended.wait(0.02):
                yield None
        finally:
            ended.set()

    with WebServer({"GET /": lambda _: event_stream(events())}) as server:
        with urlopen(server.url) as stream:
            assert next(line for line in stream if line.startswith(b"data")) == b'data: {"a":"two\\nlines"}\n'
        assert ended.wait(60)


def test_no_address_reads_outside_the_run(tmp_path):
    run, outside = write_run(tmp_path / "run"), tmp_path / "outside.replay"
    write_match(run / "replays" / "own.replay")
    write_match(outside)
    (run / "replays" / "link.replay").symlink_to(outside)
    names = ["../../outside.replay", str(outside), "link.replay", "../config.toml", "..\\..\\outside.replay", "a\0"]
    statics = ["../server.py", "../static/base.css", "%2e%2e/server.py", f"/{run}/config.toml", "", "page"]
    with serving(run) as server:
        assert ask(server, "/api/replay?run=0&name=own.replay").status == 200
        assert [replay["name"] for replay in parts_of(server)["replays"]] == ["own.replay"]
        assert {ask(server, f"/api/replay?run=0&name={quote(name)}").status for name in names} == {404}
        assert {ask(server, f"/static/{name}").status for name in statics} == {404}
        assert ask(server, "/config.toml").status == 404
        assert {ask(server, f"/api/run?run={place}").status for place in ("1", "-1", "0.5", "nan", "..", "")} == {
            400,
            404,
        }


def test_no_link_in_the_run_leads_outside_it(tmp_path):
    other = write_run(tmp_path / "other", counted_rows(1, 3), "private = 1", workers=["private"])
    write_league(other, 1, [("v0", "random", 1, 1)], mode="private")
    write_match(other / "replays" / "private.replay")
    run = tmp_path / "run"
    run.mkdir()
    for path in other.iterdir():
        (run / path.name).symlink_to(path)
    with serving(run) as server:
        parts = parts_of(server)
        assert "private" not in json.dumps(parts)
        assert len(parts["problems"]) == 4
        assert json.loads(ask(server, "/api/metrics?run=0").text)["columns"] == {}
        assert ask(server, "/api/replay?run=0&name=private.replay").status == 404


def test_mistakes_get_one_clear_line(cli, echo, tmp_path):
    run = write_run(tmp_path / "run")
    assert f"port {echo.port} is taken; choose another" in cli("dashboard", run, "--port", echo.port, code=2)
    assert "from 0 to 65535" in cli("dashboard", run, "--port", 70_000, code=2)
    assert "not a run folder" in cli("dashboard", run, tmp_path, code=2)
    assert "16 at most" in cli("dashboard", *(write_run(tmp_path / str(n)) for n in range(17)), code=2)


def test_the_command_serves_without_torch_until_it_is_stopped(launch, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    process = launch("dashboard", ROOT / "tests" / "released" / "format-1", "--port", 0, "--json")
    imports = []
    while not (found := re.search(r"http://127\.0\.0\.1:\d+/", line := process.stderr.readline())):
        assert line, imports
        imports.append(line.rpartition("|")[2].strip())
    with urlopen(f"{found.group()}api/run?run=0") as response:
        assert json.load(response)["status"]["value"]["steps"] > 0
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)) == (0, {"url": found.group()})
    assert "numpy" in imports
    assert "torch" not in imports
    assert "torch" not in err
