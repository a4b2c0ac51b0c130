import json
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.config.loading import resolve_config
from sparring.core.game import Status
from sparring.games.http.bodies import Refusal
from sparring.games.http.protocol import read_declaration, read_step
from tests.driving import ROOT, wait_until
from tests.games.http.driving import FakeTrainer, is_alive, request
from tests.servers import free_port

SPEC = {"observations": {"x": 2, "map": [1, 2, 1]}, "actions": {"a": 3}, "continuous": {"b": 1}, "teams": [0, 1]}
SEEN = {"observation": {"x": [0.5, 1], "map": [[[7], [255]]]}}


def last_legal(step):
    mask = step.masks["default"]["a"]
    return {"a": 2 - mask[:, :, ::-1].argmax(2), "b": np.full((*step.acting.shape, 1), 0.25)}


@pytest.fixture
def trainer():
    with FakeTrainer({"name": "http", **SPEC}, last_legal, slots=2) as started:
        yield started


def step(trainer, *seats, match="m", **more):
    return trainer.call("POST", "/step", {"match": match, "seats": seats, **more})


def test_a_match_from_its_first_step_to_its_last(trainer):
    assert step(trainer, SEEN | {"legal": {"a": [0, 1]}}, None) == (200, {"actions": [{"a": 1, "b": [0.25]}, None]})
    flat = {"observation": {"x": [3, 4], "map": [1, 2]}, "reward": 2}
    assert step(trainer, {"reward": 5}, flat) == (200, {"actions": [None, {"a": 2, "b": [0.25]}]})
    assert step(trainer, None, {"reward": 1}, status="terminated") == (200, {"actions": [None, None]})
    first, second, last = trainer.steps
    assert first.observations["default"]["map"][0, 0].tolist() == [[[7], [255]]]
    assert second.observations["default"]["x"][0, 1].tolist() == [3, 4]
    assert [own.rewards[0, :, 0].tolist() for own in trainer.steps] == [[0, 0], [5, 2], [0, 1]]
    assert (last.status.tolist(), last.ranks.tolist()) == ([Status.TERMINATED], [[0, 1]])  # 5 against 3


def test_a_step_may_carry_a_scene(trainer):
    step(trainer, SEEN, None, scene="x.o")
    assert trainer.game.scene(0).text == "x.o"
    for scene in (["x"], "x" * 10_001):
        status, reply = step(trainer, SEEN, None, scene=scene)
        assert status == 400 and "a string of up to 10,000 characters" in reply["error"]
    step(trainer, SEEN, None)
    assert trainer.game.scene(0).text == ""


def test_ranks_truncation_and_aborts(trainer):
    for ending in ({"status": "truncated", "ranks": [9, 2.5]}, {"status": "aborted"}):
        step(trainer, SEEN, SEEN)
        step(trainer, SEEN, SEEN, **ending)
    assert trainer.statuses == [Status.RUNNING, Status.TRUNCATED, Status.RUNNING, Status.ABORTED]
    assert (trainer.steps[1].ranks.tolist(), trainer.steps[1].acting.any()) == ([[1, 0]], False)
    assert [int(own.matches[0]) for own in trainer.steps] == [0, 0, 1, 1]  # the oldest offer comes first


def test_matches_are_limited_and_silent_ones_expire():
    with FakeTrainer({"name": "http", **SPEC, "expiry_s": 2}, last_legal, slots=1) as trainer:
        assert [step(trainer, SEEN, None, match=match)[0] for match in (1, 2)] == [200, 429]
        while Status.ABORTED not in trainer.statuses:
            time.sleep(0.05)
            trainer.poll()
        assert step(trainer, SEEN, None, match=2)[0] == 200


def test_a_spec_is_accepted_in_any_order_and_another_is_not(trainer):
    reordered = SPEC | {"protocol": 1, "observations": {"map": [1, 2, 1], "x": [2]}}
    assert trainer.call("POST", "/spec", reordered) == (200, {"protocol": 1})
    assert trainer.call("POST", "/spec", SPEC | {"teams": [0]})[0] == 409


@pytest.mark.parametrize(
    ("path", "body", "says"),
    [
        ("/spec", {}, "the spec is empty"),
        ("/spec", SPEC | {"protocol": 2}, "protocol is 2"),
        ("/spec", SPEC | {"team": [0]}, "did you mean teams?"),
        ("/spec", SPEC | {"teams": [0, 2]}, "no gap"),
        ("/spec", SPEC | {"observations": {"x": [999, 999, 3]}}, "at most 100,000"),
        ("/step", {"seats": [None, None]}, "match is missing"),
        ("/step", {"match": 1, "seats": [None]}, "a list of 2"),
        ("/step", {"match": 1, "seats": [None, None], "status": "done"}, "one of running, terminated"),
        ("/step", {"match": 1, "seats": [SEEN, None], "status": "truncated"}, "seats[1].observation is missing"),
        ("/step", {"match": 1, "seats": [{"rewad": 1}, None]}, "did you mean reward?"),
        ("/step", {"match": 1, "seats": [{"reward": ["a" * 400_000, *[0] * 200_000]}, None]}, "must be a number"),
        ("/step", {"match": 1, "seats": [{"observation": {"x": [1, None], "map": [1, 2]}}, None]}, "shape [2]"),
        ("/step", {"match": 1, "seats": [{"reward": 1e30}, None]}, "seats[0].reward"),
        ("/step", {"match": 1, "seats": [SEEN | {"legal": {"a": []}}, None]}, "at least one choice from 0 to 2"),
        ("/step", {"match": 1, "seats": [SEEN | {"legal": {"a": [True, False]}}, None]}, "choice from 0 to 2"),
        ("/step", {"match": 1, "seats": [{"observation": {"x": [1], "map": [1, 2]}}, None]}, "shape [2]"),
        ("/step", {"match": 1, "seats": [{"observation": {"x": [1, 2], "map": [1, 256]}}, None]}, "0 to 255"),
    ],
)
def test_a_mistake_is_named(trainer, path, body, says):
    status, reply = trainer.call("POST", path, body)
    assert (status, says in reply["error"], trainer.steps) == (400, True, []), reply


KEYS = st.sampled_from([*SPEC, "match", "seats", "status", "ranks", "observation", "legal", "reward", "x", "map", "a"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(KEYS, JUNK, st.integers(0, 2))
def test_any_body_is_read_or_refused(key, junk, depth):
    spec, turn = read_declaration(json.dumps(SPEC)).spec, {"match": 1, "seats": [SEEN, None]}
    seat = SEEN | ({key: junk} if depth == 1 else {"observation": SEEN["observation"] | {key: junk}})
    with suppress(Refusal):
        read = read_step(spec, json.dumps(turn | ({"seats": [seat, None]} if depth else {key: junk})))
        assert np.isfinite(read.rewards).all()
    with suppress(Refusal):
        assert read_declaration(json.dumps(SPEC | {key: junk})).spec.seats >= 1


def test_an_undeclared_game_says_what_it_needs(cli):
    assert "no client has declared" in cli("check", "http", code=2)


def test_the_example_client_declares_its_game_and_trains_it(launch, tmp_path):
    port, run = free_port(), tmp_path / "run"
    settings = {"game.port": port, "ppo.batch_steps": 128, "ppo.learning_rate": 0.01, "league.evaluation": 0}
    settings["game.max_matches"] = 8
    flags = [f"--set={key}={value}" for key, value in (settings | {"policy.layers": [32]}).items()]
    trainer = launch("train", "http", "--run", run, "--steps", 3000, *flags)
    with ExitStack() as stack:
        for _ in range(4):  # their calls share forward passes
            command = [sys.executable, ROOT / "examples" / "http_client.py", str(port)]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        assert trainer.wait(280) == 0, trainer.stderr.read()
    stored = tomllib.loads((run / "config.toml").read_text())
    assert (stored["game"]["observations"], stored["game"]["teams"]) == ({"stones": [13]}, [0, 1])
    assert resolve_config(stored)[0].game == stored["game"]

    server = launch("serve", run, "--greedy", "--json")
    wait_until(lambda: is_alive(port))
    for stones in (2, 3, 5, 6):  # the winning move leaves a multiple of 4
        seat = {"observation": {"stones": np.eye(13)[stones].tolist()}, "legal": {"take": list(range(min(stones, 3)))}}
        reply = request(port, "POST", "/step", {"match": 1, "seats": [seat, None]})[1]
        assert reply["actions"][0]["take"] + 1 == stones % 4
    request(port, "POST", "/step", {"match": 1, "seats": [None, None], "status": "terminated"})
    server.send_signal(signal.SIGINT)
    assert json.loads(server.communicate()[0]) == {"matches": 1, "aborted": 0}
