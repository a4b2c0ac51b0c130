"""A terminal that closes, a folder that moves or is copied, and a kill at the very start."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

import sparring
from sparring import SparringError
from sparring.training.state import Progress
from tests.driving import (
    DOORS,
    ROOT,
    SMALL,
    SMALL_FLAGS,
    contents,
    metrics_of,
    query,
    steps_of,
    train_inline,
    wait_until,
)

SELDOM = [*SMALL_FLAGS, "--set=single_process=true", "--set=checkpoint_every_s=1e6", "--set=metrics_every_s=0.1"]
KILLED_AT = """
import os, sys
from sparring.cli.main import main
replace = os.replace
os.replace = lambda old, new: os._exit(9) if str(new).endswith(sys.argv[1]) else replace(old, new)
main(sys.argv[2:])
"""


def saved_steps(run):
    return max(sparring.status(run).checkpoints.values())


@pytest.fixture
def at_update(monkeypatch):
    """What to do after the update of each number."""
    actions, count_update = {}, Progress.count_update

    def counted(pace, steps):
        count_update(pace, steps)
        actions.pop(pace._state.updates, lambda: None)()

    monkeypatch.setattr(Progress, "count_update", counted)
    return actions


def test_closing_the_terminal_saves_the_last_update(tmp_path, launch):
    window, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    arguments = ["train", DOORS, "--run", tmp_path, *SELDOM, "--set=game.args.fault=chatty"]
    process = launch(*arguments, prefix=["setsid", "--ctty"], **streams)
    os.close(terminal)
    wait_until(lambda: os.read(window, 1 << 20) and steps_of(tmp_path) > 1000)
    os.close(window)
    for _ in range(3):  # the shell passes it on too
        process.send_signal(signal.SIGHUP)
    assert process.wait() == 0
    assert saved_steps(tmp_path) == metrics_of(tmp_path)[-1]["steps"] > 1000


def test_under_nohup_and_with_nobody_reading_its_output_a_run_goes_on(tmp_path, launch):
    process = launch("train", DOORS, "--run", tmp_path, *SELDOM, prefix=["nohup"])
    process.stderr.close()
    steps = wait_until(lambda: process.poll() is not None or steps_of(tmp_path))
    process.send_signal(signal.SIGHUP)
    wait_until(lambda: process.poll() is not None or steps_of(tmp_path) > steps + 5000)
    assert process.poll() is None


@pytest.mark.parametrize("single_process", [True, False])
def test_a_live_run_goes_on_where_it_was_moved_and_spares_a_new_one_in_its_place(tmp_path, at_update, single_process):
    old, new, usurper = tmp_path / "old", tmp_path / "new", {}
    train_inline(DOORS, tmp_path / "other", 1)

    def move():
        old.rename(new)
        (tmp_path / "other").rename(old)
        usurper.update(contents(old))

    at_update[6] = move
    settings = {"single_process": single_process, "actors": 1, "checkpoint_every_s": 1e6, "replays.keep": 0}
    settings |= {"mirror": str(tmp_path / "mirror"), "league.snapshot_every": 3}
    status = sparring.train(DOORS, run=old, steps=5000, settings=SMALL | settings, quiet=True)
    assert status.run == str(new)
    assert 5000 <= status.steps == saved_steps(new) == saved_steps(tmp_path / "mirror") < 6000
    assert [stage.name for stage in status.stages] == ["stage1"]
    assert contents(old) == usurper
    snapshots = query(new, "SELECT name FROM players WHERE kind = 'snapshot'")
    assert {name for (name,) in snapshots} == {path.stem for path in (new / "league").iterdir()}


def test_when_its_folder_is_deleted_a_run_saves_its_last_update_beside_it(tmp_path, at_update):
    run, moved = tmp_path / "run", tmp_path / "on another disk"
    at_update[6] = lambda: (shutil.copytree(run, moved), shutil.rmtree(run), run.mkdir())
    with pytest.raises(SparringError, match=r"saved in .*run-rescued"):
        train_inline(DOORS, run, 5000)
    assert not contents(run)
    shutil.copytree(tmp_path / "run-rescued" / "checkpoints", moved / "checkpoints", dirs_exist_ok=True)
    for folder in (tmp_path / "run-rescued", moved):
        assert sparring.resume(folder, steps=1, quiet=True).updates == 7


def test_an_error_of_any_kind_saves_the_last_update(tmp_path, at_update):
    at_update[6] = lambda: {}["missing"]
    with pytest.raises(KeyError):
        train_inline(DOORS, tmp_path, 5000)
    assert sparring.resume(tmp_path, steps=1, quiet=True).updates == 7


def test_a_copy_of_a_run_cannot_join_its_originals_redis(own_run, tmp_path, server, at_update):
    copy, errors = tmp_path / "copy", []

    def resume_a_copy():
        wait_until(lambda: server.client().keys("*beacon*"))
        with pytest.raises(SparringError, match="another run is training") as caught:
            sparring.resume(shutil.copytree(own_run, copy), steps=1, redis=server.url(), quiet=True)
        errors.append(caught)

    at_update[sparring.status(own_run).updates + 1] = resume_a_copy
    sparring.resume(own_run, steps=1, redis=server.url(), quiet=True)
    assert errors


@pytest.mark.parametrize("file", [".starting", "config.toml"])
def test_after_a_kill_during_its_first_writes_the_same_command_starts_the_run(tmp_path, doors_run, cli, file):
    command = ["train", DOORS, "--run", str(tmp_path), "--steps=1", f"--init={doors_run}", *SELDOM]
    assert subprocess.run([sys.executable, "-c", KILLED_AT, file, *command], cwd=ROOT).returncode == 9
    assert list(tmp_path.glob(".*.partial"))
    (tmp_path / "notes.txt").touch()
    assert "not an empty folder" in cli(*command, code=2)
    (tmp_path / "notes.txt").unlink()
    assert cli(*command, "--json")["updates"] == 1
    assert not list(tmp_path.glob(".*.partial"))
