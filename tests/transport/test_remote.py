"""Both ends of the link, driven step by step over a real Redis."""

import dataclasses
import pickle
import subprocess
import threading
from dataclasses import replace

import numpy as np
import pytest
import redis
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from sparring import SparringError
from sparring.config.settings import RemoteSettings
from sparring.core.errors import BadMessageError
from sparring.core.report import Report, Result
from sparring.core.trajectories import TrajectoryBatch
from sparring.league.plan import EvaluationPairing, Plan
from sparring.training.hosting import check_redis
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.parameter_store import ParameterStore
from sparring.transport.remote import access
from sparring.transport.remote.connection import Connection
from sparring.transport.remote.downlink import Downlink, PlayerCache
from sparring.transport.remote.intake import Intake
from sparring.transport.remote.protocol import RunDescription, compress_message, decompress_message
from sparring.transport.remote.publisher import Publisher
from sparring.transport.remote.uplink import Uplink
from sparring.transport.wire import ReportRules, encode_report
from sparring.workers.worker import accept
from tests.algorithms.test_ppo import sums_of
from tests.driving import DOORS, configure, plan_of, played_trajectories
from tests.servers import RedisServer

CONFIG, AGENT, TRAJECTORIES = played_trajectories(
    "tests.toys:Everything", {"policy.memory": 2, "acting.segment_steps": 16}
)
SPEC, LEARNER = AGENT.spec, "latest/default"
RULES = ReportRules("s", SPEC, {LEARNER: SPEC.views["default"]}, memory_size=2, segment_steps=16)
SETTINGS = RemoteSettings(stream_cap=8, largest_upload_mb=1)
STREAM = "sparring:0:in:ana"


def report_of(trajectories=TRAJECTORIES, results=()):
    return encode_report(Report("s", {LEARNER: trajectories}, {LEARNER: 0}, list(results)))


def entry(packed, token="t", protocol=3):
    return {"header": f'{{"protocol": {protocol}, "token": "{token}"}}', "0": packed}


def ends_of(server, batch_steps=10**9):
    queue = ExperienceQueue(RULES, {LEARNER: 0}, batch_steps, max_lag=2)
    connection = Connection(server.url())
    connection.is_loopback = False  # so that it compresses
    return Uplink(connection, "ana", SETTINGS, 1, lambda: True), Intake(connection, queue, SETTINGS), queue


def publisher_of(server, folder, database=0, run_id="run", session="s"):
    parameters = ParameterStore()
    parameters.publish({"plan": plan_of(SPEC, {"v1": 1, "v2": 2}).model_dump_json().encode(), "weights/a": b"first"})
    run = RunDescription(session=session, config={}, spec={})
    return Publisher(
        Connection(server.url(database)), run_id, run, parameters, folder, folder / "contributors.json"
    ), parameters


def downlink_of(url, folder, evaluate_only=False):
    return Downlink(Connection(url), PlayerCache(folder / "cache"), evaluate_only=evaluate_only)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for name in ("publisher.HEARTBEAT_EVERY_S", "intake._SCAN_EVERY_S", "uplink._LONGEST_POLL_S"):
        monkeypatch.setattr(f"sparring.transport.remote.{name}", 0)
    monkeypatch.setattr("sparring.transport.remote.downlink._WAIT_MS", 1)


def test_segments_of_1_5_and_16_steps_give_the_loss_that_they_do_locally(server):
    settings = {"policy.memory": 2}
    batches = [
        played_trajectories("tests.toys:Everything", settings | {"acting.segment_steps": n}, polls=150)[2]
        for n in (1, 5, 16)
    ]
    assert [trajectories.lengths.max() for trajectories in batches] == [1, 5, 16]
    uplink, intake, queue = ends_of(server, sum(trajectories.steps for trajectories in batches))
    for trajectories in batches:
        uplink.deliver("", report_of(trajectories))
        uplink.turn()
        intake.turn()
    policy = AGENT.policies["default"]
    assert sums_of(policy, queue.take_batch(0)[1]) == sums_of(policy, TrajectoryBatch.join(batches))


def test_each_kind_of_bad_upload_is_counted_against_its_sender_and_good_ones_still_arrive(server, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    bad = [
        (entry(b"p" + pickle.dumps(Trap())), "not one of sparring's"),
        ({"anything": pickle.dumps(Trap())}, "not one of sparring's"),
        (entry(b"p" + report_of()[:-10]), "cut off"),
        (entry(compress_message(report_of())[:-10]), "cut off"),
        (entry(b"p" + bytes(1_000_001)), "limit"),
        (entry(b"p" + np.random.default_rng(0).bytes(5_000_000)), "over the limit"),
        (entry(b"z" + zstandard.compress(bytes(200_000_000))), "limit"),
        (entry(b"z" + zstandard.ZstdCompressor(write_content_size=False).compress(report_of())), "limit"),
        (
            entry(compress_message(report_of(replace(TRAJECTORIES, log_probs=TRAJECTORIES.log_probs * np.nan)))),
            "not finite",
        ),
        (
            entry(
                compress_message(
                    report_of(replace(TRAJECTORIES, memory=np.zeros((TRAJECTORIES.segments, 3), np.float32)))
                )
            ),
            "memory is",
        ),
        (entry(compress_message(report_of()), protocol=2), "speaks protocol 2, and this trainer speaks 3"),
    ]
    uplink, intake, queue = ends_of(server)
    for number, (fields, reason) in enumerate(bad, 1):
        server.client().xadd(
            "sparring:0:in:eve", {k: v.replace('"t"', f'"{number}"') if k == "header" else v for k, v in fields.items()}
        )
        uplink.deliver("", report_of())
        uplink.turn()
        intake.turn()
        ana, eve = (queue.contributions()[name] for name in ("ana", "eve"))
        assert (ana.steps, ana.rejected, eve.steps, eve.rejected) == (number * TRAJECTORIES.steps, 0, 0, number)
        assert reason in eve.last_error
    assert not (tmp_path / "sprung").exists()


@given(st.binary(max_size=300), st.sampled_from([b"", b"p", b"z", b"z\x28\xb5\x2f\xfd"]))
def test_any_bytes_decompress_within_the_limit_or_are_refused(data, start):
    assert decompress_message(compress_message(data * 50), 15_000) == data * 50
    try:
        assert len(decompress_message(start + data, 100)) <= 100
    except BadMessageError as error:
        assert "the message" in str(error)


def test_only_what_shrinks_is_compressed():
    noise = np.random.default_rng(0).bytes(100_000)
    assert len(compress_message(noise)) == 100_001
    assert len(compress_message(bytes(100_000))) < 100


def test_an_upload_that_is_sent_again_counts_once(server):
    _, intake, queue = ends_of(server)
    result = Result("m", next(iter(SPEC.modes)), "v1", "random", 0, 1)
    for _ in range(2):
        server.client().xadd(STREAM, entry(compress_message(report_of(results=[result]))))
        intake.turn()
    assert (queue.contributions()["ana"].steps, queue.take_summary().results) == (
        TRAJECTORIES.steps,
        [replace(result, sender="ana")],
    )


def test_redis_never_holds_more_than_the_cap_and_nothing_is_dropped(server):
    uplink, intake, queue = ends_of(server)
    client, lengths, refused = server.client(), [], 0
    for _ in range(100):  # the learner is not reading
        if uplink.wait_for_room(0):
            uplink.deliver("", report_of())
        else:
            refused += 1
        uplink.turn()
        lengths.append(client.xlen(STREAM))
    assert (max(lengths), uplink.waits, refused) == (8, 1, 91)
    for _ in range(9):
        intake.turn()
        uplink.turn()
    assert queue.contributions()["ana"].steps == 9 * TRAJECTORIES.steps


def test_a_stream_that_is_filled_past_the_cap_is_emptied(server):
    _, intake, queue = ends_of(server)
    for number in range(9):
        server.client().xadd(STREAM, entry(compress_message(report_of()), number))
    intake.turn()
    assert (server.client().exists(STREAM), queue.contributions()["ana"].rejected) == (0, 1)


def test_actors_play_on_while_an_upload_is_held_open(server):
    uplink, _, _ = ends_of(server)
    client = server.client()
    client.client_pause(60_000, all=False)
    uplink.deliver("", report_of())
    upload = threading.Thread(target=uplink.turn)
    upload.start()
    while not client.info("clients")["blocked_clients"]:
        assert upload.is_alive()
    uplink.deliver("", report_of())
    assert uplink.wait_for_room(0)
    client.client_unpause()
    upload.join()
    assert client.xlen(STREAM) == 1


def test_each_version_and_each_opponent_is_downloaded_once(server, tmp_path):
    for name in ("v1", "v2", "v3"):
        (tmp_path / f"{name}.safetensors").write_bytes(name.encode())
    publisher, parameters = publisher_of(server, tmp_path)
    downlink, seen = downlink_of(server.url(), tmp_path), {}

    def poll():
        publisher.turn()
        downlink.turn()
        return downlink.session.parameters.poll(seen)

    first = poll()
    assert first["weights/a"] == b"first"
    assert Plan.model_validate_json(first["plan"]).pools["pool"].opponents == {"v2": 2}  # the likelier comes first
    plan = Plan.model_validate_json(poll()["plan"])
    assert plan.pools["pool"].opponents == {"v1": 1, "v2": 2}
    assert (tmp_path / "cache" / f"{plan.files['v1']}.safetensors").read_bytes() == b"v1"
    assert (poll(), poll(), downlink.downloads) == ({}, {}, 3)
    parameters.publish({"weights/a": b"second"})
    assert (poll(), downlink.downloads) == ({"weights/a": b"second"}, 4)

    restarted = downlink_of(server.url(), tmp_path)
    restarted.turn()
    assert restarted.downloads == 1  # the weights alone


def test_a_worker_that_only_evaluates_gets_no_weights_and_no_training_matches(server, tmp_path):
    publisher, parameters = publisher_of(server, tmp_path)
    contests = (EvaluationPairing(mode="m", first="random", second="scripted"),)
    parameters.publish({"plan": plan_of(SPEC, contests=contests).model_dump_json().encode()})
    publisher.turn()
    downlink = downlink_of(server.url(), tmp_path, evaluate_only=True)
    downlink.turn()
    ((topic, text),) = downlink.session.parameters.poll({}).items()
    assert (topic, Plan.model_validate_json(text).pools, Plan.model_validate_json(text).contests) == (
        "plan",
        {},
        contests,
    )


def test_runs_share_a_redis_by_database_and_never_a_database(server, tmp_path):
    for database in (0, 1):
        publisher_of(server, tmp_path, database, f"run{database}", f"s{database}")[0].turn()
    downlink = downlink_of(server.url(1), tmp_path)
    downlink.turn()
    assert downlink.session.run.session == "s1"
    check_redis(server.url(1), "run1")  # its own resume may
    with pytest.raises(SparringError, match="another run is training"):
        check_redis(server.url(1), "run0")


def test_a_contributor_can_read_weights_and_add_experience_and_nothing_else(server, tmp_path):
    owner, path = Connection(server.url(1)), tmp_path / "contributors.json"
    publisher = publisher_of(server, tmp_path, 1)[0]
    publisher_of(server, tmp_path, 0)[0].turn()
    url = owner.url_for("sparring-1-ana", access.grant(path, "ana", owner))
    server.kill()
    server.start()
    publisher.turn()  # gives the empty Redis its users again
    ana, keys = Connection(url).redis, owner.keys
    assert decompress_message(ana.hmget(keys.parameters, ["weights/a"])[0], 100) == b"first"
    assert ana.xadd(keys.reports("ana"), {"x": 1})
    forbidden = [
        ("HSET", keys.parameters, "weights/a", "x"),
        ("HSET", keys.parameters, "run", "x"),
        ("DEL", keys.parameters),
        ("SET", keys.player("h"), "x"),
        ("XADD", keys.heartbeat, "*", "beacon", "x"),
        ("XADD", keys.reports("bo"), "*", "x", 1),
        ("XADD", keys.reports("ana2"), "*", "x", 1),
        ("XREAD", "STREAMS", keys.reports("bo"), 0),
        ("HMGET", "sparring:0:out:board", "run"),
        ("SELECT", 0),
        ("FLUSHALL",),
        ("EVAL", "return 1", 0),
        ("CONFIG", "GET", "requirepass"),
        ("ACL", "LIST"),
    ]
    for command in forbidden:
        with pytest.raises(redis.exceptions.NoPermissionError):
            ana.execute_command(*command)
    with pytest.raises(SparringError, match="no permissions"):
        check_redis(url, "run")
    access.revoke(path, "ana", owner)
    publisher.turn()
    with pytest.raises(redis.ConnectionError):
        ana.xlen(keys.reports("ana"))


def test_the_contributors_of_an_earlier_run_get_no_access_to_the_next(server, tmp_path):
    for database in (1, 11):
        access.grant(tmp_path / f"earlier{database}.json", "ana", Connection(server.url(database)))
    publisher_of(server, tmp_path, 1)[0].turn()
    assert server.client().acl_users() == ["default", "sparring-11-ana"]


def test_the_contributor_command_adds_lists_and_revokes(server, tmp_path, cli):
    (tmp_path / "config.toml").touch()
    added = cli("contributor", "add", tmp_path, "ana", "--redis", server.url(), "--json")
    assert Connection(added["url"]).redis.ping()
    assert added["password"] not in (tmp_path / "contributors.json").read_text()
    assert "only as ana" in cli("worker", added["url"], "--name", "bo", code=2)
    assert "cannot be a worker's name" in cli("contributor", "add", tmp_path, "*", "--redis", server.url(), code=2)
    assert cli("contributor", "list", tmp_path, "--json") == {"contributors": ["ana"]}
    cli("contributor", "revoke", tmp_path, "ana", "--redis", server.url())
    assert cli("contributor", "list", tmp_path, "--json") == {"contributors": []}
    assert "revoked" in cli("worker", added["url"], code=2)


@pytest.mark.parametrize("command", [["worker"], ["train", DOORS, "--redis"]])
@pytest.mark.parametrize("login", [":hunter2@", "nobody:hunter2@", "", ":hun/ter2@"])
def test_a_wrong_login_gives_one_clear_line(server, cli, tmp_path, monkeypatch, command, login):
    monkeypatch.chdir(tmp_path)
    error = cli(*command, server.url(login=login), code=2)
    assert "password" in error
    assert error.count("\n") == 1
    assert "ter2" not in error
    assert not list(tmp_path.iterdir())


def test_the_login_may_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("SPARRING_REDIS_USERNAME", "default")
    monkeypatch.setenv("SPARRING_REDIS_PASSWORD", server.password)
    assert Connection(server.url(login="")).redis.acl_whoami() == "default"


def test_tls_works_and_checks_the_certificate(needs_redis, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    options = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with RedisServer(tmp_path, *options, tls=True) as server:
        assert Connection(f"{server.url()}?ssl_ca_certs={certificate}").redis.ping()
        with pytest.raises(SparringError, match="ssl_ca_certs"):
            check_redis(server.url(), "run")


def test_a_worker_of_another_protocol_is_told_why(server, cli, tmp_path):
    server.client().xadd("sparring:0:out:beacon", {"beacon": '{"protocol": 7, "whatever": []}'})
    assert "speaks protocol 7, and this worker speaks 3" in cli("worker", server.url(), "--cache", tmp_path, code=2)


def described(config, spec):
    return RunDescription(session="s", config=config.model_dump(mode="json"), spec=dataclasses.asdict(spec))


def test_a_worker_with_another_game_is_told_why():
    config, _ = configure(DOORS)
    with pytest.raises(
        SparringError, match=r"not the same game here .* views are .*size=4.* here and .*size=5.* there"
    ):
        accept(described(config, configure(DOORS, {"game.args.doors": 5})[1]), ("tests",))


def test_a_worker_imports_only_what_its_owner_allowed(tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    config, spec = configure(DOORS)
    for name in ("stranger:make", "pettingzoo:stranger", "rlgym:stranger:make"):
        for allowed in ((), ("strange",), ("stranger.games",), ("stranger:other",)):
            with pytest.raises(SparringError, match=f"add --allow {name}"):
                accept(described(config.model_copy(update={"game": {"name": name}}), spec), allowed)
    assert not (tmp_path / "stranger.py.ran").exists()
    with pytest.raises(SparringError, match="not allowed"):  # the module has it, but only by importing it
        accept(described(config.model_copy(update={"game": {"name": "tests.toys:simple_spec"}}), spec), ("tests",))
    for allowed in ("tests", "tests.toys", DOORS):
        assert accept(described(config, spec), (allowed,)) == (config, spec)
