import socket

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.games.http import server
from sparring.games.registry import make_game
from tests.games.http.driving import FakeTrainer, is_alive, setups

TABLE = {"name": "http", "observations": {"x": 1}, "actions": {"a": 2}, "max_body_kb": 4}
STEP = {"match": 1, "seats": [{"observation": {"x": [0]}}]}
ANSWER = (200, {"actions": [{"a": 1}]})


def ones(step):
    return {"a": np.ones(step.acting.shape, int)}


@pytest.fixture
def trainer():
    with FakeTrainer(TABLE, ones) as started:
        yield started


def sending(trainer, data):
    connection = socket.create_connection(("127.0.0.1", trainer.port), timeout=90)
    connection.sendall(data)
    return connection


def all_of(connection):
    with connection, connection.makefile("rb") as file:
        return file.read()


def test_slow_clients_time_out_while_others_are_answered(trainer, monkeypatch):
    monkeypatch.setattr(server, "READ_TIMEOUT_S", 2)
    slow_body = sending(trainer, b'POST /step HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"match"')
    slow_headers, silent = sending(trainer, b"POST /step HTTP/1.1\r\nHo"), sending(trainer, b"")
    assert trainer.call("POST", "/step", STEP) == ANSWER
    with slow_body:
        assert slow_body.recv(100).startswith(b"HTTP/1.1 408")
    assert all_of(slow_headers) == all_of(silent) == b""
    assert trainer.call("POST", "/step", STEP) == ANSWER


def test_an_oversized_body_is_refused_whether_it_is_announced_or_not(trainer):
    with sending(trainer, b"POST /step HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999999\r\n\r\n") as announced:
        assert announced.recv(100).startswith(b"HTTP/1.1 413")
    status, reply = trainer.call("POST", "/step", iter([b" " * 1000] * 5))
    assert (status, "game.max_body_kb" in reply["error"]) == (413, True)
    assert trainer.call("POST", "/step", STEP) == ANSWER


def test_what_is_not_http_or_no_route_is_refused(trainer):
    assert b" 400 " in all_of(sending(trainer, b"\x16\x03\x01 hello\r\n\r\n"))[:20]
    assert trainer.call("GET", "/step") == (404, {"error": "there is no such route; use POST /spec, POST /step"})


def test_a_client_that_hangs_up_disturbs_nobody(trainer):
    body = b'{"match": 2, "seats": [{"observation": {"x": [0]}}]}'
    for sent in (body, body[:9]):
        sending(trainer, b"POST /step HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (len(body), sent)).close()
    assert [trainer.call("POST", "/step", STEP | {"match": match}) for match in (1, 2)] == [ANSWER] * 2


def test_connections_beyond_the_limit_are_turned_away(monkeypatch):
    monkeypatch.setattr(server, "SPARE_CONNECTIONS", 0)
    monkeypatch.setattr(server, "READ_TIMEOUT_S", 90)
    with FakeTrainer(TABLE | {"max_matches": 1}, ones) as trainer:
        held = []
        for _ in range(2):
            held.append(sending(trainer, b"HEAD / HTTP/1.1\r\nHost: a\r\n\r\n"))
            assert held[-1].recv(1000).startswith(b"HTTP/1.1 200")
        assert all_of(sending(trainer, b"")).startswith(b"HTTP/1.1 503")
        for connection in held:
            connection.close()


def test_a_call_that_nobody_takes_times_out(trainer, monkeypatch):
    monkeypatch.setattr(server, "ANSWER_TIMEOUT_S", 0.05)
    assert trainer.submit("POST", "/step", STEP).result()[0] == 503
    assert trainer.poll() or not trainer.steps


def test_a_token_is_required_once_it_is_set(monkeypatch, caplog):
    monkeypatch.setenv("SPARRING_HTTP_TOKEN", "open-sesame")
    with FakeTrainer(TABLE, ones) as trainer:
        for headers in ({}, {"Authorization": "Bearer open"}, {"Authorization": "Bearer \xe9"}):
            assert trainer.call("POST", "/step", STEP, headers)[0] == 401
        assert trainer.call("POST", "/step", STEP, {"Authorization": "Bearer open-sesame"}) == ANSWER
        assert trainer.call("POST", "/step?token=open-sesame", STEP) == ANSWER
        assert is_alive(trainer.port)
        all_of(sending(trainer, b"POST /step?token=open-sesame \x00 HTTP/9\r\n\r\n"))
    assert "sesame" not in caplog.text


def test_a_web_page_is_refused_without_a_token(trainer):
    assert trainer.call("POST", "/step", STEP, {"Origin": "null"})[0] == 403


def test_the_port_is_held_from_start_to_close_and_a_taken_one_is_named(trainer):
    second = make_game(TABLE | {"port": trainer.port}, 1)
    with pytest.raises(SparringError, match=f"cannot listen on http://127.0.0.1:{trainer.port}: .*in use; change"):
        second.start(np.arange(1), setups(second, [0]))
    trainer.game.close()
    assert not is_alive(trainer.port)
    second.start(np.arange(1), setups(second, [0]))
    assert is_alive(trainer.port)
    second.close()
