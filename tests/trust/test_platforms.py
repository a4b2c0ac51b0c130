"""The branches for macOS and Windows, as far as Linux can take them."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sparring import SparringError
from sparring.core import files
from sparring.storage.checkpoints import save_checkpoint
from sparring.storage.folder import RunFolder
from tests.driving import has_ended, wait_until

OWNER = "import os, subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1], sys.argv[2], str(os.getpid())])"
STUCK_CHILD = """
import os, sys, time
from sparring.workers.process_setup import exit_with_parent
sys.platform = sys.argv[1]
exit_with_parent(int(sys.argv[2]))
print(os.getpid(), flush=True)
time.sleep(100)
"""


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_a_child_that_is_stuck_ends_with_its_killed_owner(platform):
    with subprocess.Popen([sys.executable, "-c", OWNER, STUCK_CHILD, platform], stdout=subprocess.PIPE) as owner:
        child = psutil.Process(int(owner.stdout.readline()))
        owner.kill()
    wait_until(lambda: has_ended(child), 30)


@pytest.fixture
def held_open(monkeypatch):
    """Windows's rule for files that a reader has open: by name, the number of tries that it refuses."""
    refusals = {}

    def refusing(method):
        def call(path, *target):
            name = (*target, path)[0].name
            if refusals.get(name, 0) > 0:
                refusals[name] -= 1
                raise PermissionError(13, "Access is denied")
            return method(path, *target)

        return call

    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    monkeypatch.setattr(files, "sys", type("Windows", (), {"platform": "win32"}))
    monkeypatch.setattr(files, "_SHARING_WAITS_S", (0,) * 5)
    return refusals


def test_on_windows_a_write_waits_for_a_reader_but_not_for_ever(tmp_path, held_open):
    held_open["status.json"] = 3
    files.write_atomically(tmp_path / "status.json", b"first")
    held_open["status.json"] = 100
    with pytest.raises(SparringError, match="Access is denied"):
        files.write_atomically(tmp_path / "status.json", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_on_windows_a_checkpoint_that_is_being_read_is_pruned_the_next_time(own_run, held_open):
    oldest = min((own_run / "checkpoints").iterdir())
    held_open[oldest.name], data = 1, oldest.read_bytes()
    shutil.copy(oldest, oldest.with_stem("00000100"))  # so that the others are old
    save_checkpoint(RunFolder(own_run), data, keep=2)
    assert oldest.exists()
    save_checkpoint(RunFolder(own_run), data, keep=2)
    assert not oldest.exists()
