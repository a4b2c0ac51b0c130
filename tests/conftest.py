import gc
import json
import logging
import os
import shutil

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import fsspec
import pytest
import torch
from hypothesis import settings

from sparring.cli.main import main
from sparring.training.final_rating import _MIN_DECISIONS
from tests.browser import browser, page  # noqa: F401
from tests.disks import Mounts
from tests.driving import DOORS, ROOT, start_cli, train_inline
from tests.own_code import own_module  # noqa: F401
from tests.servers import MINIO, Network, RedisServer, S3Server

torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests have imported


@pytest.fixture(scope="session", autouse=True)
def temporary_folders_in_memory(tmp_path_factory):
    """The tests make thousands of commits that each wait for the disk. Outside CI their files stay, to be looked at."""
    if os.environ.get("CI") and Mounts.can_be_made():
        with Mounts() as made:
            made.in_memory(tmp_path_factory.getbasetemp(), megabytes=4096)
            yield
    else:
        yield


@pytest.fixture(scope="session", autouse=True)
def no_fingerprints():
    """Each costs a process, and most tests play a toy game. The fixture `own_module` of own_code.py puts them back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparring.games.fingerprints.check.outputs_of", lambda *_: {})
        yield


@pytest.fixture(scope="session", autouse=True)
def short_final_rating():
    """It would take longer than most runs here. The fixture `full_final_rating` puts it back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparring.training.final_rating._MIN_DECISIONS", 500)
        yield


@pytest.fixture
def full_final_rating(monkeypatch):
    monkeypatch.setattr("sparring.training.final_rating._MIN_DECISIONS", _MIN_DECISIONS)


@pytest.fixture(scope="session")
def doors_run(tmp_path_factory):
    """A finished run that tests may read, but not change."""
    return train_inline(DOORS, tmp_path_factory.mktemp("doors") / "run", 10_000).run


@pytest.fixture
def caplog(caplog):
    """Only sparring's messages: a library may log whenever an earlier test's objects are collected.

    Its debug lines are left out too, since importing rlbot's bots turns them on for the whole process.
    """

    def own(record):
        return record.name.partition(".")[0] == "sparring" and record.levelno > logging.DEBUG

    caplog.handler.addFilter(own)
    yield caplog
    caplog.handler.removeFilter(own)


@pytest.fixture
def own_run(doors_run, tmp_path):
    """A copy of that run to change, under an awkward name."""
    return shutil.copytree(doors_run, tmp_path / "r\u00e9 un@1")


def require(available, what):
    """In CI nothing may be skipped for want of a tool."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def samples():
    """The folder of outside samples, which is kept beside the project."""
    folder = ROOT.parent / "shared" / "data"
    require(folder.is_dir(), "the outside samples in ../shared/data")
    return folder


@pytest.fixture
def needs_redis():
    require(shutil.which("redis-server"), "redis-server; run `make setup`")


@pytest.fixture
def needs_namespaces():
    require(Network.can_be_made(), "network namespaces: Linux, iproute2 and root")


@pytest.fixture
def mounts():
    require(Mounts.can_be_made(), "a mount namespace: Linux and root")
    with Mounts() as made:
        yield made


@pytest.fixture
def server(needs_redis, tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as started:
        yield started


@pytest.fixture
def needs_minio():
    require(MINIO, "MinIO; run `make setup` where micromamba is installed")


@pytest.fixture
def s3(needs_minio, tmp_path_factory, monkeypatch):
    with S3Server(tmp_path_factory.mktemp("s3")) as started:
        monkeypatch.setitem(fsspec.config.conf, "s3", started.options)
        yield started


@pytest.fixture
def cli(capfd):
    """Runs a command in this process. It returns the JSON if there is some, and else the text."""

    def run(*arguments, code=0):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert status == code, err
        if code and not out:
            return err
        return json.loads(out) if "--json" in arguments else out

    return run


@pytest.fixture
def launch():
    """Starts a command in a process of its own, and ends it with the test."""
    started = []

    def start(*arguments, **more):
        started.append(start_cli(*arguments, **more))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
