"""Full and read-only disks: one message, and nothing lost."""

import logging
import re
import shutil

import pytest

import sparring
from sparring.models.agent import Agent
from sparring.storage.folder import RunFolder
from sparring.training.state import Progress
from tests.disks import fill
from tests.driving import DOORS, SMALL_FLAGS, contents, metrics_of, query

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
EAGER = ["--set=metrics_every_s=1e-9", "--set=league.snapshot_every=2", "--set=league.target_width=1"]


@pytest.fixture
def disk(mounts, tmp_path):
    return mounts.in_memory(tmp_path / "disk", megabytes=4)


@pytest.fixture
def after_updates(monkeypatch):
    """The steps that the trainer has learned from, after each update; and what to do at each."""
    steps, actions, count_update = [], [], Progress.count_update

    def counted(pace, more):
        count_update(pace, more)
        steps.append(pace._state.steps)
        for action in actions:
            action()

    monkeypatch.setattr(Progress, "count_update", counted)
    return steps, actions


def saved_steps(run):
    newest = max((run / "checkpoints").iterdir())
    return Agent.from_bytes(newest.read_bytes(), "checkpoint")[1].notes["steps"]


def only_message(error):
    assert "Traceback" not in error
    (message,) = (line for line in error.splitlines() if line.startswith("sparring:"))
    return message


def move_onto(disk, path):
    path.symlink_to(shutil.move(path, disk))


@pytest.mark.parametrize("part", ["", "league", "league.sqlite", "metrics.jsonl", "tensorboard"])
def test_when_the_disk_fills_the_run_saves_its_last_update_and_resumes(own_run, disk, cli, after_updates, part):
    """`part` alone lies on the disk that fills, so that it is the write that fails."""
    rows, snapshots = metrics_of(own_run), contents(own_run / "league")
    ((matches,),) = query(own_run, "SELECT count(*) FROM results")
    steps, actions = after_updates
    move_onto(disk, own_run / part)
    actions.append(lambda: fill(disk))
    message = only_message(cli("resume", own_run, "--steps=1e5", *EAGER, code=2))
    assert "the disk is full" in message
    assert str(own_run / part) in message
    assert saved_steps(own_run) == steps[-1]
    assert not list(disk.rglob("*.partial"))

    actions.clear()
    fill(disk).unlink()
    assert sparring.resume(own_run, steps=1, quiet=True).steps > steps[-2]
    assert metrics_of(own_run)[: len(rows)] == rows
    assert snapshots.items() <= contents(own_run / "league").items()
    assert query(own_run, "PRAGMA integrity_check") == [("ok",)]
    assert query(own_run, "SELECT count(*) FROM results")[0][0] >= matches


def test_old_checkpoints_make_room_for_a_new_one_but_the_last_never_does(own_run, disk, cli):
    newest = max((own_run / "checkpoints").iterdir())
    for number in (11, 12):
        shutil.copy(newest, newest.with_stem(f"{number:08d}"))
    move_onto(disk, own_run / "checkpoints")
    fill(disk)
    assert cli("resume", own_run, "--steps=1", "--json")["steps"] == saved_steps(own_run)
    *older, newest = sorted((own_run / "checkpoints").iterdir())
    for path in older:
        path.unlink()
    fill(disk)
    before = newest.read_bytes()
    assert "the disk is full" in only_message(cli("resume", own_run, "--steps=1", code=2))
    assert list(contents(own_run / "checkpoints").values()) == [before]


def test_logs_and_replays_that_find_no_room_stop_nothing(own_run, disk, after_updates, capfd, caplog):
    for part in ("logs", "replays"):
        move_onto(disk, own_run / part)
    replays = contents(disk / "replays")
    fill(disk)
    steps, actions = after_updates
    actions.append(lambda: logging.getLogger("sparring").info("more than a page" * 1000))
    assert sparring.resume(own_run, steps=500, quiet=True).steps == steps[-1]
    assert not capfd.readouterr().err
    assert "the disk is full" in caplog.text
    assert contents(disk / "replays") == replays != {}


def test_a_mirror_that_fills_keeps_its_last_copy_and_stops_nothing(own_run, disk, caplog):
    sparring.resume(own_run, steps=1, settings={"mirror": str(disk / "copy")}, quiet=True)
    before = contents(disk / "copy")
    fill(disk)
    sparring.resume(own_run, steps=1, quiet=True)
    assert "the mirror is behind" in caplog.text
    assert contents(disk / "copy") == before


def writing_commands(run, out):
    return [
        ["train", DOORS, "--run", out / "new", "--steps=1", "--set=single_process=true", *SMALL_FLAGS],
        ["export", run, "--format=onnx", "--out", out / "model.onnx", "--force"],
        ["record", run, "random", "--matches=10", "--out", out / "recording"],
        ["clone", run.parent / "recording", "--epochs=1", "--out", out / "clone"],
        ["match", run, "random", "--matches=2", "--replays", out / "stored"],
        ["watch", run, "random", "--width=320", "--seconds=1", "--out", out / "match.mp4"],
    ]


def test_a_command_that_finds_no_room_leaves_the_old_file_and_can_be_given_again(own_run, disk, cli):
    cli("record", own_run, "random", "--matches=10", "--out", own_run.parent / "recording")
    (disk / "model.onnx").write_bytes(b"an earlier export")
    ballast = fill(disk)
    for command in writing_commands(own_run, disk):
        assert "the disk is full" in only_message(cli(*command, code=2))
    ballast.unlink()
    assert [data for data in contents(disk).values() if data] == [b"an earlier export"]
    for command in writing_commands(own_run, disk):
        cli(*command)


def test_a_read_only_run_can_be_read_played_and_started_from_but_not_resumed(own_run, mounts, tmp_path, cli):
    reading = [["status", own_run], ["league", own_run], ["match", own_run, f"{own_run}@best", "--matches=20"]]
    results = [cli(*command, "--json") for command in reading]
    cli("record", own_run, "random", "--matches=10", "--out", own_run.parent / "recording")
    mounts.read_only(own_run)
    assert [cli(*command, "--json") for command in reading] == results
    cli(*writing_commands(own_run, tmp_path)[0], "--init", own_run)
    for command in [["resume", own_run, "--steps=1"], *writing_commands(own_run, own_run)]:
        assert re.search("make it writable|choose another --out", only_message(cli(*command, code=2)))


def test_someone_who_may_only_read_sees_that_a_run_is_training(own_run, mounts):
    with RunFolder(own_run).locked():
        mounts.read_only(own_run)
        assert sparring.status(own_run).training
    assert not sparring.status(own_run).training


def test_reading_a_run_writes_nothing_in_it(own_run, cli):
    (own_run / ".lock").unlink(missing_ok=True)
    before = contents(own_run)
    for command in (["status", own_run], ["league", own_run], ["match", f"{own_run}@best", "random", "--matches=2"]):
        cli(*command)
    assert contents(own_run) == before
