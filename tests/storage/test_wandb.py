"""Weights & Biases, offline: what it would upload is read back from its own log."""

import json
import os
import struct

import psutil
import pytest

import sparring
from sparring.storage.folder import RunFolder
from sparring.storage.metrics import MetricsLog
from tests.dashboard.driving import write_run
from tests.driving import DOORS, has_ended, metrics_of, train_inline, wait_until

KEY = "0123456789abcdef" * 2 + "01234567"
_BLOCK = 32_768


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    settings = {"MODE": "offline", "ERROR_REPORTING": "false", "API_KEY": KEY}
    for name, value in (settings | dict.fromkeys(("CACHE_DIR", "CONFIG_DIR", "DATA_DIR"), tmp_path / "home")).items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))


def records_in(path):
    """A LevelDB log after a header of 7 bytes: pieces that each have a checksum, a length and a kind."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, pieces = path.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := -place % _BLOCK) < 7:
            place += left
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pieces, place = pieces + data[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):  # whole, or the last
            yield Record.FromString(pieces)
            pieces = b""


def sessions_of(run):
    return [list(records_in(path)) for path in sorted(run.glob("logs/wandb/offline-run-*/*.wandb"))]


def values_of(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_it_gets_the_metrics_and_the_config_as_one_run_across_a_resume(tmp_path):
    run = tmp_path / "run"
    train_inline(DOORS, run, 1000, {"wandb": "team/project", "metrics_every_s": 0.001})
    sparring.resume(run, steps=600, quiet=True)
    sessions = sessions_of(run)
    records = [record for session in sessions for record in session]
    names = {(own.run.entity, own.run.project, own.run.run_id) for own in records if own.HasField("run")}
    assert (len(sessions), [name[:2] for name in names]) == (2, [("team", "project")])
    history = [values_of(own.history.item) for own in records if own.HasField("history")]
    expected = [{name: value for name, value in row.items() if name != "format"} for row in metrics_of(run)]
    assert len(expected) > 5
    assert [{name: value for name, value in row.items() if name[0] != "_"} for row in history] == expected
    assert any(values_of(own.config.update).get("ppo", {}).get("batch_steps") == 256 for own in records)
    assert not [path for path in run.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert not [own for own in psutil.Process().children(recursive=True) if "wandb" in " ".join(own.cmdline())]


def test_its_processes_end_with_a_killed_trainer_and_no_secret_is_sent(tmp_path):
    run = write_run(tmp_path / "run", config='password = "s3cret"\nserver = "https://me:s3cret@host/"')
    (run / "logs").mkdir()
    log = MetricsLog(RunFolder(run), 0, wandb="project", run_id="abc")
    log.write(5, {"game/n": 1})
    relay = log._wandb._relay
    helpers = wait_until(lambda: list(run.glob("logs/wandb/*/*.wandb")) and psutil.Process(relay.pid).children())
    relay.stdin.close()  # all that a killed trainer does
    assert relay.wait(90) == 0
    wait_until(lambda: all(map(has_ended, helpers)))
    (records,) = sessions_of(run)
    assert [values_of(own.history.item)["game/n"] for own in records if own.HasField("history")] == [1]
    assert any(values_of(own.config.update).get("server") == "https://host/" for own in records)
    assert not [path for path in run.glob("logs/**/*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_its_failure_is_told_once_and_training_goes_on(tmp_path, monkeypatch):
    (tmp_path / "wandb.py").write_text("import os\nraise OSError('bad key ' + os.environ['WANDB_API_KEY'])", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    run = tmp_path / "run"
    assert train_inline(DOORS, run, 1000, {"wandb": "project"}).steps >= 1000
    assert (run / "logs" / "trainer.log").read_text("utf-8").count("Weights & Biases failed") == 1
    assert (run / "logs" / "wandb.log").read_text("utf-8").strip() == "OSError: bad key ..."
