"""Doom on a system that allows no network namespace, which is itself inside one with no route out."""

import shutil
import signal

import pytest

from tests.driving import ROOT, wait_until
from tests.games.doom.driving import engines_in
from tests.games.doom.test_faults import network_of
from tests.servers import IP, Network

_FORBID = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'  # a limit of the new user namespace alone
FORBIDDING = ["unshare", "--user", "--map-root-user", "sh", "-c", _FORBID, "sh"]
MATCH = ["match", "random", "random", "--game=doom", "--matches=2", "--set=game.match_s=1"]


@pytest.fixture
def host(needs_namespaces):
    with Network("host") as network:
        yield network.on("host")


@pytest.fixture
def demo(tmp_path):
    for suffix in (".json", ".lmp"):
        copy = shutil.copy(ROOT / "tests" / "released" / f"demo-1{suffix}", tmp_path)
    return copy


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130  # so it was still playing


@pytest.mark.parametrize("command", [MATCH, ["train", "doom", "--steps=1", "--run=run"]], ids=["match", "train"])
def test_it_is_refused_before_an_engine_starts_or_a_file_is_made(host, launch, scratch, tmp_path, command):
    process = launch(*command, prefix=[*host, *FORBIDDING], cwd=tmp_path)
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 2 and "set game.fence=false" in line
    assert list(tmp_path.rglob("*")) == [scratch]


def test_it_plays_once_the_user_has_said_that_open_ports_are_fine(host, launch, scratch):
    process = launch(*MATCH, "--set=game.fence=false", prefix=[*host, *FORBIDDING])
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_it_plays_where_there_is_nothing_but_loopback_anyway(needs_namespaces, launch, scratch):
    alone = ["unshare", "--net", "sh", "-c", f'{IP} link set lo up && exec "$@"', "sh"]
    process = launch(*MATCH, prefix=[*alone, *FORBIDDING])
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_a_demos_engine_is_isolated_too(host, launch, scratch, demo):
    process = launch("tool", "doom", "video", demo, "--size=160x120", prefix=host)
    engine = wait_until(lambda: engines_in(scratch))[0][0]
    assert network_of(engine) != network_of(process)
    interrupt(process)


def test_a_demos_engine_opens_no_port_so_it_needs_no_namespace(host, launch, scratch, demo):
    process = launch("tool", "doom", "video", demo, "--size=160x120", prefix=[*host, *FORBIDDING])
    engine = wait_until(lambda: engines_in(scratch))[0][0]
    wait_until(lambda: list(scratch.rglob("video.mp4")))
    with open(f"/proc/{engine.pid}/net/udp") as sockets:
        assert len(sockets.readlines()) == 1  # the heading
    interrupt(process)
