"""No command replaces a file that it did not write for that same run, unless --force is given."""

import errno
import os

import pytest

from sparring.core.errors import SparringError
from sparring.core.files import output_file, write_output
from sparring.training import imitation
from tests.driving import DOORS, ROOT
from tests.viewer.driving import WALK

RECORDING = ROOT / "tests" / "released" / "recording-1.safetensors"
RUN = ROOT / "tests" / "released" / "format-1"
COMMANDS = {
    "export": ("a.onnx", ["export", RUN, "--format=onnx"], b"sparring"),
    "record": ("a.safetensors", ["record", "scripted", "random", f"--game={DOORS}"], b"sparring.recording"),
    "clone": ("a.safetensors", ["clone", RECORDING, "--epochs=1"], b"policy/default"),
    "watch": ("a.gif", ["watch", "random", "random", f"--game={WALK}", "--seconds=0.1", "--width=160"], b"GIF89a"),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_is_replaced_only_with_force(tmp_path, cli, command):
    name, arguments, mark = COMMANDS[command]
    (out := tmp_path / name).write_text("mine")
    assert "add --force" in cli(*arguments, "--out", out, code=2)
    assert out.read_text() == "mine"
    cli(*arguments, "--out", out, "--force")
    assert mark in out.read_bytes() and list(tmp_path.iterdir()) == [out]


def test_an_export_is_refused_before_its_player_is_loaded(tmp_path, cli):
    (out := tmp_path / "a.onnx").symlink_to("on-a-disk-that-is-unplugged")
    assert "exists already" in cli("export", "nobody", "--format=onnx", "--out", out, code=2)


def test_not_even_force_replaces_what_is_no_file(tmp_path, cli):
    os.mkfifo(out := tmp_path / "pipe")
    assert "a folder or a device" in cli("clone", RECORDING, "--out", out, "--force", code=2)


def test_a_file_that_appears_during_the_work_stays_and_so_does_the_result(tmp_path, cli, monkeypatch):
    out, clone_policy = tmp_path / "a.safetensors", imitation.clone_policy
    monkeypatch.setattr(imitation, "clone_policy", lambda *given: out.write_text("mine") and clone_policy(*given))
    message = cli("clone", RECORDING, "--epochs=1", "--out", out, code=2)
    (kept,) = set(tmp_path.iterdir()) - {out}
    assert out.read_text() == "mine" and f"the result is {kept}" in message and b"policy/default" in kept.read_bytes()


def test_a_disk_without_hard_links_is_as_safe(tmp_path, monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "as on FAT")

    monkeypatch.setattr(os, "link", link)
    write_output(out := tmp_path / "a", b"first")
    with pytest.raises(SparringError, match="is untouched"):
        write_output(out, b"second")
    assert out.read_bytes() == b"first"


def test_a_failure_names_the_users_path_and_leaves_nothing(tmp_path):
    with pytest.raises(SparringError, match=r"^cannot write .*/a\.mp4$"), output_file(tmp_path / "a.mp4") as partial:
        partial.write_text("half")
        raise SparringError(f"cannot write {partial}")
    assert not list(tmp_path.iterdir())
