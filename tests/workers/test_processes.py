"""Real actor processes, and real signals."""

import json
import os
import pty
import signal
import threading
import time

import numpy as np
import pytest

import sparring
from sparring import SparringError
from sparring.models.policy import as_arrays
from sparring.transport.parameter_store import ParameterStore
from sparring.transport.wire import ReportRules, WeightsHeader, decode_report, pack
from sparring.workers.assignment import Assignment
from sparring.workers.pool import ActorPool
from tests.driving import (
    DOORS,
    SMALL,
    SMALL_FLAGS,
    children_of,
    configure,
    has_ended,
    metrics_of,
    new_agent,
    plan_of,
    steps_of,
    wait_until,
)

BUSY = [*SMALL_FLAGS, "--set=actors=2", "--set=metrics_every_s=0.1", "--set=checkpoint_every_s=0.2"]


class FirstActions:
    """Takes one trajectory batch from each actor, then has no more room for it."""

    def __init__(self, rules):
        self.rules, self.by_thread = rules, {}

    def deliver(self, sender, data):
        for trajectories in decode_report(data, self.rules).batches.values():
            self.by_thread[threading.get_ident()] = tuple(
                trajectories.actions["move"][:10].tolist()
            )  # more may be there

    def wait_for_room(self, timeout_s):
        return threading.get_ident() not in self.by_thread or time.sleep(timeout_s)


class Threads:
    """A game that reports how many threads torch has in the process that plays it."""

    spec = sparring.simple_spec(observation=sparring.Vector(1), action=sparring.Categorical(2))

    def reset(self, seed):
        return sparring.Turn({0: np.zeros(1)})

    def step(self, actions):
        import torch

        return sparring.Turn(terminated=True, stats={"threads": torch.get_num_threads()})


def test_actors_have_seeds_of_their_own_which_the_runs_seed_repeats(tmp_path):
    config, spec = configure("tests.toys:Marching", {"acting.matches": 4})
    parameters, weights = ParameterStore(), as_arrays(new_agent(config, spec).policies["default"].acting_state())
    parameters.publish(
        {
            "plan": plan_of(spec).model_dump_json().encode(),
            "weights/x": pack(WeightsHeader(learner="latest/default", version=0), weights),
        }
    )
    assignment = Assignment(session="s", config=config, spec=spec, players=tmp_path, actors=4, seed=(7, 1))

    def sequences():
        destination = FirstActions(ReportRules("s", spec, {"latest/default": spec.views["default"]}, 0, 32))
        with ActorPool(assignment, destination, parameters, tmp_path):
            wait_until(lambda: len(destination.by_thread) == 4)
        return set(destination.by_thread.values())

    first = sequences()
    assert len(first) == 4
    assert sequences() == first


def test_an_actor_has_one_torch_thread(tmp_path):
    run = sparring.train(
        "tests.workers.test_processes:Threads", run=tmp_path, steps=300, settings=SMALL | {"actors": 1}, quiet=True
    )
    assert {row["game/threads"] for row in metrics_of(run) if "game/threads" in row} == {1}


def test_dead_and_hung_actors_are_replaced_and_ctrl_c_saves(tmp_path, launch):
    process = launch(
        "train",
        DOORS,
        "--run",
        tmp_path,
        "--json",
        *BUSY,
        "--set=acting.timeout_s=2",
        "--set=game.args.fault=chatty",
        start_new_session=True,
    )
    wait_until(lambda: steps_of(tmp_path) > 3000)
    assert sparring.status(tmp_path).training
    killed, frozen = children_of(process)
    killed.kill()
    frozen.suspend()
    wait_until(lambda: has_ended(killed) and has_ended(frozen))
    steps = steps_of(tmp_path)
    wait_until(lambda: steps_of(tmp_path) > steps + 3000)
    children = children_of(process)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    out, err = process.communicate()
    assert process.returncode == 0
    assert "Traceback" not in err
    assert "replacing actor" in err
    assert len(children) == 2
    assert all(map(has_ended, children))
    assert not sparring.status(tmp_path).training
    assert sparring.match(tmp_path, "random", matches=300).low > 0.75
    assert (
        0
        < sparring.resume(tmp_path, steps=1, settings={"single_process": True}, quiet=True).steps
        - json.loads(out)["steps"]
        < 300
    )


def test_after_kill_9_no_child_is_left_and_the_run_resumes(tmp_path, launch):
    rng, saved = np.random.default_rng(0), 0
    for command in (
        ["train", DOORS, "--run", tmp_path, *BUSY],
        ["resume", tmp_path, "--set=checkpoint_every_s=1e-9"],
        ["resume", tmp_path],
    ):
        process = launch(*command)
        wait_until(lambda least=saved + 5000: steps_of(tmp_path) > least)
        children = children_of(process)
        children[0].suspend()  # one that cannot see its pipe close
        time.sleep(0.5 + rng.random() / 2)
        process.kill()
        process.wait()
        wait_until(lambda children=children: all(map(has_ended, children)), 10)
        saved = steps_of(tmp_path)
    resumed = sparring.resume(tmp_path, steps=1, settings={"single_process": True}, quiet=True)
    assert saved - 300 <= resumed.steps <= saved + 600
    assert sparring.match(tmp_path, "random", matches=300).low > 0.75


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", "every match fails: .*the doors are stuck"),
        ("exit", "code 9"),
        ("blind", "observations/observation .* not finite"),
    ],
)
def test_a_game_that_keeps_failing_stops_the_run_with_its_reason(tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr("sparring.workers.pool.MAX_EARLY_FAILURES", 2)
    with pytest.raises(SparringError, match=f"failed 2 times in a row: .*{message}"):
        sparring.train(DOORS, run=tmp_path, steps=1000, settings={"actors": 1, "game.args.fault": fault}, quiet=True)


def test_a_terminal_gets_a_live_panel(tmp_path, launch):
    screen, terminal = pty.openpty()
    flags = [*SMALL_FLAGS, "--set=single_process=true", "--set=metrics_every_s=0.1", "--steps=8000"]
    launch(
        "train", DOORS, "--run", tmp_path, *flags, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    )
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError):  # the end of a terminal's output
        while True:
            shown += file.read(65536)
    for part in ("100%", "left", "steps/s", "policy loss", "Reward a step", "vs scripted", "\u2501"):
        assert part in shown.decode()
