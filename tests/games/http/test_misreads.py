"""What a client sends is honoured or refused by name, and is played once."""

import http.client
import json
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from sparring.core.game import Status
from sparring.games.http import server
from sparring.games.http.bodies import Refusal
from sparring.games.http.protocol import read_declaration, read_step
from tests.driving import ROOT, wait_until
from tests.games.http.driving import FakeTrainer, request

SPEC = {"observations": {"x": 2, "map": [1, 2, 1]}, "actions": {"a": 3}, "teams": [0, 1]}
TABLE = {"name": "http", "observations": {"x": 1}, "actions": {"a": 100}, "teams": [0, 1]}


def read(x=(0, 0), pixels=(0, 0), legal=(0,), reward=0, **more):
    seat = {"observation": {"x": x, "map": pixels}, "legal": {"a": legal}, "reward": reward}
    return read_step(read_declaration(json.dumps(SPEC)).spec, json.dumps({"match": 1, "seats": [seat, None], **more}))


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"pixels": [0.2, 0.9]}, "map is .*not from 0 to 1"),
        ({"pixels": [0.5, 1.0000001]}, "not from 0 to 1"),
        ({"pixels": [True, False]}, "map is"),
        ({"legal": [0, 0, 1]}, r"legal\.a is .*looks like a mask"),
        ({"legal": [1.0, 1.0, 1.0]}, "looks like a mask"),
        ({"legal": [0, 1, 0, 0]}, "looks like a mask"),
        ({"legal": [False] * 3}, "not all false"),
        ({"legal": [True, 0, 2]}, "at least one choice"),
        ({"legal": [1.5]}, "at least one choice"),
        ({"x": ["1", "2"]}, "x is"),
        ({"reward": True}, "reward is True"),
        ({"reward": "1_0"}, "reward is '1_0'"),
        ({"ranks": [True, False]}, "ranks is"),
        ({"status": False}, "status is False"),
        ({"status": ""}, "status is ''"),
        ({"step": -1}, "step is -1"),
        ({"step": True}, "step is True"),
    ],
)
def test_what_would_be_misread_is_refused(given, says):
    with pytest.raises(Refusal, match=says):
        read(**given)


def test_what_has_one_meaning_is_honoured():
    seen = read(x=[True, 0.5], pixels=[0.9, 254.6]).observations[0]
    assert (seen["x"].tolist(), seen["map"].ravel().tolist()) == ([1, 0.5], [1, 255])
    assert read(pixels=[0.0, 1.0]).observations[0]["map"].ravel().tolist() == [0, 1]
    for legal, mask in (([False, False, True], [0, 0, 1]), ([1, 0], [1, 1, 0]), ([2, 0, 2.0], [1, 0, 1])):
        assert read(legal=legal).masks[0]["a"].tolist() == mask


def new_trainer(**settings):
    """Each action is the count of steps so far."""
    trainer = FakeTrainer(TABLE | settings, lambda step: {"a": np.full(step.acting.shape, len(trainer.steps))}, slots=2)
    return trainer


@pytest.fixture
def trainer():
    with new_trainer() as started:
        yield started


def body(x=0, rewards=(0, 0), **more):
    return {"match": "m", "seats": [{"observation": {"x": [x]}, "reward": rewards[0]}, {"reward": rewards[1]}], **more}


def post(trainer, *arguments, **more):
    """The first seat's action, or the status of a refusal."""
    status, reply = trainer.call("POST", "/step", body(*arguments, **more))
    return (reply["actions"][0] or {}).get("a") if status == 200 else status


def paid(trainer):
    return sum(step.rewards[:, 0].sum() for step in trainer.steps)


def test_equal_totals_are_a_draw_however_they_were_paid(trainer):
    post(trainer, rewards=(0.1, 0.3))
    post(trainer, rewards=(0.2, 0), status="terminated")
    assert trainer.steps[-1].ranks.tolist() == [[0, 0]]


def test_a_numbered_step_is_played_once_and_in_order(trainer):
    assert [post(trainer, step=0), post(trainer, step=0)] == [1, 1]
    assert [post(trainer, rewards=(5, 0), step=1) for _ in range(2)] == [2, 2]
    assert [post(trainer, step=number) for number in (0, 1, 3, None)] == [409] * 4
    assert [post(trainer, rewards=(2, 0), step=2, status="terminated") for _ in range(2)] == [None, None]
    assert [post(trainer, step=3), post(trainer, step=1, match="unknown")] == [410, 410]
    assert (paid(trainer), trainer.statuses) == (7, [Status.RUNNING, Status.RUNNING, Status.TERMINATED])
    assert post(trainer, step=0) == 4


def test_steps_with_no_number_may_be_alike_but_a_match_ends_once(trainer):
    assert [post(trainer, rewards=(1, 0)) for _ in range(3)] == [1, 2, 3]
    assert [post(trainer, rewards=(1, 0), status="terminated") for _ in range(2)] == [None, None]
    assert (paid(trainer), post(trainer)) == (4, 5)


@pytest.mark.parametrize("trouble", ["hung up", "timed out", "still waiting"])
def test_a_step_with_no_number_is_played_once_if_its_client_had_no_reply(trainer, monkeypatch, trouble):
    post(trainer)
    again = body(1, (5, 0))
    monkeypatch.setattr(server, "ANSWER_TIMEOUT_S", 0.3 if trouble == "timed out" else 30)
    with closing(http.client.HTTPConnection("127.0.0.1", trainer.port)) as first:
        first.request("POST", "/step", json.dumps(again))
        step = wait_until(lambda: polled if len((polled := trainer.game.poll(0.01)).matches) else None)
        if trouble == "hung up":
            first.close()
        elif trouble == "timed out":
            assert first.getresponse().status == 503
            monkeypatch.setattr(server, "ANSWER_TIMEOUT_S", 30)
        else:
            retry = trainer.submit("POST", "/step", again)
            wait_until(lambda: trainer.game.poll(0.01) and trainer.game._router._deferred)
        assert request(trainer.port, "HEAD", "/")[0] == 200  # by now the server has seen all that came before
        trainer.game.send(step.matches, {"default": {"a": np.full((1, 2), 42)}})
        if trouble != "still waiting":
            retry = trainer.submit("POST", "/step", again)
        wait_until(lambda: trainer.poll() or retry.done())
    assert (retry.result()[1]["actions"][0], len(trainer.steps)) == ({"a": 42}, 1)
    assert post(trainer, 1, (5, 0)) == 2  # it has had its reply now


def lose_the_match(trainer, how):
    if how == "expired":
        trainer.game._router._expiry_s = 0
        wait_until(lambda: time.sleep(0.01) or trainer.poll() or Status.ABORTED in trainer.statuses)
        trainer.game._router._expiry_s = 60
    else:
        trainer.game.abort(np.array([0]))


@pytest.mark.parametrize("how", ["expired", "dropped"])
def test_a_match_that_is_gone_does_not_go_on_as_a_new_one(trainer, how):
    post(trainer)
    lose_the_match(trainer, how)
    steps = len(trainer.steps)
    assert [post(trainer, 1, (5, 0)), post(trainer, 1, (5, 0)), post(trainer, status="terminated")] == [410] * 3
    assert "game.expiry_s" in trainer.call("POST", "/step", body(step=1))[1]["error"] and len(trainer.steps) == steps
    assert post(trainer) == steps + 1  # its id may serve again


def test_a_client_that_always_opens_alike_gets_its_id_back(trainer):
    post(trainer)
    lose_the_match(trainer, "expired")
    assert [post(trainer), post(trainer)] == [410, 3]


def test_the_example_client_survives_lost_replies_and_dropped_matches():
    table = {"name": "http", "observations": {"stones": 13}, "actions": {"take": 3}, "teams": [0, 1]}
    sent = []

    class Lossy(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(self.rfile.read(int(self.headers["Content-Length"])))
            status, reply = (410, {}) if len(sent) == 2 else request(trainer.port, "POST", self.path, sent[-1])
            text = json.dumps(reply).encode()
            if len(sent) != 3:  # that reply is lost, and the next is cut off
                self.wfile.write(b"HTTP/1.0 %d OK\r\nContent-Length: %d\r\n\r\n" % (status, len(text)))
                self.wfile.write(text[:3] if len(sent) == 4 else text)

    with (
        FakeTrainer(table, lambda step: {"take": np.zeros(step.acting.shape, int)}) as trainer,
        HTTPServer(("127.0.0.1", 0), Lossy) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        with subprocess.Popen([sys.executable, ROOT / "examples" / "http_client.py", str(proxy.server_port)]) as client:
            try:
                wait_until(lambda: trainer.poll() or Status.TERMINATED in trainer.statuses)
            finally:
                client.kill()
                trainer.game.close()
                proxy.shutdown()
    stones = [
        step.observations["default"]["stones"][step.acting].argmax() for step in trainer.steps if step.acting.any()
    ]
    assert sent[2] == sent[3] == sent[4] and stones == list(range(stones[0], 0, -1))
