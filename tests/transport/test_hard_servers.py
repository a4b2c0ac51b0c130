"""Slow links, managed servers, and names in other scripts."""

import socket
import threading
import time
import unicodedata
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest

import sparring
from sparring.config.settings import RemoteSettings
from sparring.storage.folder import RunFolder
from sparring.training.hosting import Host
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.parameter_store import ParameterStore
from sparring.transport.remote import access
from sparring.transport.remote.connection import Connection, RetryLoop
from sparring.transport.remote.intake import Intake
from sparring.transport.remote.protocol import compress_message
from sparring.transport.remote.uplink import Uplink
from sparring.workers.assignment import Assignment
from sparring.workers.worker import worker_name
from tests.driving import DOORS, configure, plan_of, train_inline, wait_until
from tests.servers import RedisServer
from tests.transport.test_remote import (
    LEARNER,
    RULES,
    SETTINGS,
    TRAJECTORIES,
    downlink_of,
    ends_of,
    entry,
    publisher_of,
    report_of,
)

NOISE = np.random.default_rng(0).bytes(8_000_000)
BYTES_PER_S = 2_000_000  # so NOISE takes 4 s


@contextmanager
def slow_link(server):
    """Gives a URL that leads to the server at that rate, for each connection."""

    def carry(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                time.sleep(len(data) / BYTES_PER_S)
                target.sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection((server.host, server.port))
                for source, target in (ends, ends[::-1]):
                    stack.callback(end, source)
                    threading.Thread(target=carry, args=(source, target), daemon=True).start()

    def end(own):
        with own, suppress(OSError):
            own.shutdown(socket.SHUT_RDWR)

    with ExitStack() as stack:
        stack.callback(end, listener := socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        threading.Thread(target=serve, daemon=True).start()
        yield server.url().replace(f":{server.port}/", f":{listener.getsockname()[1]}/")


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr("sparring.transport.remote.connection._SOCKET_TIMEOUT_S", 1.5)
    for module in ("downlink", "publisher"):
        monkeypatch.setattr(f"sparring.transport.remote.{module}.HEARTBEAT_TTL_S", 2)
    monkeypatch.setattr("sparring.transport.remote.publisher.HEARTBEAT_EVERY_S", 0.1)


def test_an_upload_may_take_longer_than_the_timeout_while_it_moves(server, short_timeouts):
    with slow_link(server) as url:
        uplink = Uplink(Connection(url), "ana", RemoteSettings(), 1, lambda: True)
        uplink.deliver("", NOISE)
        uplink.turn()
    ((_, fields),) = server.client().xrange("sparring:0:in:ana")
    assert fields[b"0"][1:] == NOISE


@pytest.mark.parametrize("slow_end", ["trainer", "worker"])
def test_the_trainer_is_online_for_as_long_as_its_weights_take_to_arrive(server, short_timeouts, tmp_path, slow_end):
    (config, spec), parameters, seen = configure(DOORS), ParameterStore(), {}
    parameters.publish({"plan": plan_of(spec).model_dump_json().encode()})
    assignment = Assignment(session="s", config=config, spec=spec, players=tmp_path, actors=0, seed=(0,))
    with slow_link(server) as url, ExitStack() as stack:
        urls = dict.fromkeys(("trainer", "worker"), server.url()) | {slow_end: url}
        queue = ExperienceQueue(RULES, {LEARNER: 0}, 100, max_lag=2)
        stack.enter_context(Host(urls["trainer"], "run", assignment, RunFolder(tmp_path), queue, parameters, None))
        downlink = downlink_of(urls["worker"], tmp_path)
        (receiving := RetryLoop(downlink.turn, Connection(server.url()), "receiving")).start()
        stack.callback(receiving.stop)
        wait_until(lambda: downlink.session and downlink.trainer_is_online())
        parameters.publish({"weights/a": NOISE})
        while downlink.session.parameters.poll(seen, 0.05).get("weights/a") != NOISE:
            assert downlink.trainer_is_online()


@pytest.fixture(params=["renamed", "forbidden"])
def managed(needs_redis, tmp_path, request):
    """Providers take the commands away in either way."""
    renamed = [word for name in ("ACL", "MEMORY", "CONFIG") for word in ("--rename-command", name, "")]
    with RedisServer(tmp_path, *(renamed if request.param == "renamed" else ())) as server:
        if request.param == "forbidden":
            server.client().execute_command("ACL SETUSER default -acl -memory -config")
        yield server


def test_a_server_without_acl_commands_carries_a_run_and_refuses_only_contributors(managed, tmp_path, cli):
    run = train_inline(DOORS, tmp_path / "run", 1, redis=managed.url()).run
    publisher_of(managed, tmp_path)[0].turn()
    (downlink := downlink_of(managed.url(), tmp_path)).turn()
    assert downlink.session.parameters.poll({})["weights/a"] == b"first"
    uplink, intake, queue = ends_of(managed)
    uplink.deliver("", report_of())
    uplink.turn()
    intake.turn()
    assert queue.contributions()["ana"].steps == TRAJECTORIES.steps

    assert "withholds the ACL commands" in cli("contributor", "add", run, "ana", "--redis", managed.url(), code=2)
    managed.client().flushall()
    RunFolder(tmp_path / "run").contributors.write_text(
        access.Contributors(digests={"ana": "0" * 64}).model_dump_json()
    )
    with pytest.raises(sparring.SparringError, match="withholds the ACL commands"):
        sparring.resume(run, minutes=0.5, redis=managed.url(), quiet=True)


@pytest.mark.parametrize("name", ["Zoë", "李雷", "अनु", "Łukasz_2"])
def test_a_contributor_is_named_in_any_script_however_it_is_typed(server, tmp_path, cli, name):
    (tmp_path / "config.toml").touch()
    typed = unicodedata.normalize("NFD", name)
    theirs = Connection(cli("contributor", "add", tmp_path, typed, "--redis", server.url(), "--json")["url"])
    assert worker_name(None, theirs) == worker_name(typed, theirs) == name
    theirs.redis.xadd(theirs.keys.reports(name), entry(compress_message(report_of())))
    queue = ExperienceQueue(RULES, {LEARNER: 0}, 10**9, max_lag=2)
    Intake(Connection(server.url()), queue, SETTINGS).turn()
    assert queue.contributions()[name].steps == TRAJECTORIES.steps
    cli("contributor", "revoke", tmp_path, typed, "--redis", server.url())
    assert server.client().acl_users() == ["default"]


@pytest.mark.parametrize("name", ["", "a b", "a*", "a[b]", "a/b", "..", "a\u202eb", "a\u00a0b", "é" * 41, "local"])
def test_a_name_that_is_unsafe_in_access_rules_paths_or_terminals_is_refused(name):
    with pytest.raises(sparring.SparringError, match="cannot be a worker's name"):
        worker_name(name, Connection("redis://127.0.0.1:1"))


def test_a_host_named_in_another_script_names_its_worker(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Büro PC")
    assert worker_name(None, Connection("redis://127.0.0.1:1")) == "BüroPC"
