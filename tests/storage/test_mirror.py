"""The mirror: in a folder, and on a real S3 server behind a bad connection."""

import os
import shutil
import time

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import sparring
from sparring import SparringError
from sparring.players.loading import load_player
from sparring.storage import mirror as mirroring
from tests.driving import DOORS, ROOT, contents, metrics_of, query, same_weights, train_inline

OFTEN = {"checkpoint_every_s": 1e-9, "league.evaluation": 0}


def mirrored_part(files):
    kept = ("checkpoints", "league/", "tensorboard", "metrics", "config", "stages", "status")
    return {str(name): data for name, data in files.items() if str(name).startswith(kept)}


def resume(run, settings=None, steps=1):
    return sparring.resume(run, steps=steps, settings=settings, quiet=True)


@pytest.fixture
def pair(tmp_path):
    """A run, and its mirror in a folder."""
    run, mirror = tmp_path / "run", tmp_path / "mirror"
    train_inline(DOORS, run, 2000, OFTEN | {"mirror": str(mirror)})
    return run, mirror


def test_it_deletes_only_what_the_run_wrote(tmp_path):
    run, mirror = tmp_path / "run", tmp_path / "mirror"
    names = ["checkpoints/model.safetensors", "league/friend.safetensors", "tensorboard/events.out.1", "notes.txt"]
    for name in names:
        (mirror / name).parent.mkdir(exist_ok=True, parents=True)
        (mirror / name).write_text(name)
    train_inline(DOORS, run, 3000, OFTEN | {"mirror": str(mirror), "league.capacity": 4, "league.snapshot_every": 1})
    names.append("league/v900.safetensors")
    (mirror / names[-1]).write_text(names[-1])
    resume(run, steps=3000)
    foreign = {name: name.encode() for name in names if name != "notes.txt"}
    assert mirrored_part(contents(mirror)) == mirrored_part(contents(run)) | foreign
    assert (mirror / "notes.txt").exists()


@pytest.mark.parametrize("name", ["config.toml", "metrics.jsonl", "checkpoints/00000001.safetensors"])
def test_a_folder_with_a_file_that_it_would_replace_is_refused(tmp_path, name):
    (tmp_path / "mirror" / "checkpoints").mkdir(parents=True)
    (tmp_path / "mirror" / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(SparringError, match="already holds"):
        train_inline(DOORS, tmp_path / "run", 1, {"mirror": str(tmp_path / "mirror")})
    assert contents(tmp_path) == before
    assert not (tmp_path / "run").exists()


def test_a_store_that_times_out_is_not_taken_for_empty(tmp_path, monkeypatch, caplog):
    url, store = f"memory://{tmp_path.name}", fsspec.filesystem("memory")
    train_inline(DOORS, tmp_path / "theirs", 2000, OFTEN | {"mirror": url})
    before, listing, calls = store.cat(url, recursive=True, on_error="omit"), MemoryFileSystem.ls, []

    def slow_at_first(*arguments, **keywords):
        calls.append(time.sleep(0 if calls else 0.3))
        return listing(*arguments, **keywords)

    def timeout(*_, **__):
        raise TimeoutError

    with monkeypatch.context() as patch:
        for method in ("ls", "info", "isfile"):
            patch.setattr(MemoryFileSystem, method, (lambda *_: False) if method == "isfile" else timeout)
        with pytest.raises(SparringError, match="TimeoutError"):
            train_inline(DOORS, tmp_path / "ours", 1, {"mirror": url})
    monkeypatch.setattr(mirroring, "OPEN_TIMEOUT_S", 0.01)
    monkeypatch.setattr(MemoryFileSystem, "ls", slow_at_first)
    train_inline(DOORS, tmp_path / "ours", 1, {"mirror": url})
    assert "already holds a run" in caplog.text
    assert store.cat(url, recursive=True, on_error="omit") == before


def test_a_copy_that_is_cut_off_or_gone_is_repaired(pair):
    run, mirror = pair
    os.truncate(mirror / "league" / "v0.safetensors", 100)
    (mirror / "league" / "v1.safetensors").unlink()
    os.truncate(max((mirror / "checkpoints").iterdir()), 100)
    os.truncate(mirror / "run.json", 10)
    resume(run)
    assert mirrored_part(contents(mirror)) == mirrored_part(contents(run))


def test_what_the_run_itself_loses_stays_in_the_mirror(pair):
    run, mirror = pair
    resume(run)
    first = load_player(f"{mirror}@stage1").agent
    before = contents(mirror / "league")
    os.truncate(run / "league" / "v0.safetensors", 100)
    (run / "league" / "v1.safetensors").unlink()
    for path in sorted((run / "checkpoints").iterdir())[:-1]:
        path.unlink()
    resume(run, steps=3000)
    assert before.items() <= contents(mirror / "league").items()
    assert same_weights(load_player(f"{mirror}@stage1").agent, first)


def test_a_copy_of_a_run_leaves_the_mirror_to_its_original(pair, tmp_path, caplog):
    run, mirror = pair
    before, copy = contents(mirror), shutil.copytree(run, tmp_path / "copy")
    resume(copy, steps=2000)
    assert "is a copy of" in caplog.text
    with pytest.raises(SparringError, match="already holds a run"):
        resume(copy, {"mirror": str(mirror)})
    assert contents(mirror) == before
    resume(run)
    assert same_weights(load_player(str(mirror)).agent, load_player(str(run)).agent)


@pytest.mark.parametrize("move", [os.rename, lambda old, new: (shutil.copytree(old, new), shutil.rmtree(old))])
def test_a_run_that_was_moved_keeps_its_mirror(pair, tmp_path, move):
    run, mirror = pair
    move(run, tmp_path / "moved")
    resume(tmp_path / "moved")
    assert mirrored_part(contents(mirror)) == mirrored_part(contents(tmp_path / "moved"))


def test_of_two_copies_that_cannot_see_each_other_only_the_first_gets_the_mirror(pair, tmp_path):
    run, mirror = pair
    first, second = shutil.copytree(run, tmp_path / "first"), run.rename(tmp_path / "second")
    resume(first)
    before = contents(mirror)
    with pytest.raises(SparringError, match=r"already holds a run, from .*first"):
        resume(second)
    assert contents(mirror) == before


def test_an_old_backup_does_not_overwrite_a_mirror_that_is_ahead(pair, tmp_path):
    run, mirror = pair
    backup = shutil.copytree(run, tmp_path / "backup")
    resume(run)
    shutil.rmtree(run)
    before = contents(mirror)
    with pytest.raises(SparringError, match="has newer checkpoints"):
        resume(backup)
    with pytest.raises(SparringError, match="add --run DIR"):
        resume(mirror)
    assert contents(mirror).items() >= before.items()


def test_a_released_run_goes_on_with_its_released_mirror(tmp_path):
    run = shutil.copytree(ROOT / "tests" / "released" / "format-1", tmp_path / "run")
    config = run / "config.toml"
    config.write_text(config.read_text().replace('mirror = ""', f"mirror = '{tmp_path / 'mirror'}'"))
    mirror = shutil.copytree(run, tmp_path / "mirror")
    resume(run)
    assert same_weights(load_player(str(mirror)).agent, load_player(str(run)).agent)


def test_it_makes_no_bucket(s3, tmp_path):
    with pytest.raises(SparringError, match="bucket does not exist"):
        train_inline(DOORS, tmp_path, 1, {"mirror": "s3://mistyped/run"})
    assert s3.store.ls("") == ["runs"]


def test_over_a_slow_link_the_mirror_is_usable_while_the_run_goes_on(s3, tmp_path, monkeypatch):
    seen, copy = set(), mirroring.Mirror.copy

    def copy_and_look(mirror, backup):
        copy(mirror, backup)
        if s3.store.exists("runs/slow/league.sqlite"):
            seen.add(max(s3.store.ls("runs/slow/checkpoints")))
        if len(seen) == 3:
            s3.line.delay_s = 0
            raise SparringError("enough")

    monkeypatch.setattr(mirroring.Mirror, "copy", copy_and_look)
    s3.line.delay_s = 0.05
    with pytest.raises(SparringError, match="enough"):
        train_inline(DOORS, tmp_path, 10**7, OFTEN | {"mirror": "s3://runs/slow"})
    numbers = sorted(int(name[-20:-12]) for name in seen)
    assert numbers[-1] > 4 * len(seen)  # most checkpoints were passed over
    assert same_weights(load_player("s3://runs/slow").agent, load_player(str(tmp_path)).agent)


def test_after_cuts_and_a_stall_a_run_resumes_from_the_mirror_alone(s3, tmp_path, monkeypatch, caplog, cli):
    run, url = tmp_path / "run", "s3://runs/a run"
    monkeypatch.setitem(s3.options, "config_kwargs", {"retries": {"total_max_attempts": 1}})
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    train_inline(DOORS, run, 2000, {"mirror": url})
    early = load_player(url).agent
    s3.line.cut_after_bytes = 5000
    resume(run, steps=2000)
    assert s3.line.cuts
    assert "the mirror is behind" in caplog.text
    s3.line.cut_after_bytes = None
    s3.line.flowing.clear()
    with monkeypatch.context() as patch:
        patch.setattr(mirroring, "OPEN_TIMEOUT_S", 0.1)
        patch.setattr(mirroring, "STALLED_S", 0.3)
        stalled = resume(run, steps=2000)
    assert stalled.steps == max(stalled.checkpoints.values()) > 6000
    s3.line.flowing.set()
    assert same_weights(load_player(url).agent, early)

    last = resume(run)
    files, rows, pairs = contents(run), metrics_of(run), query(run, "SELECT * FROM pairs")
    assert mirrored_part(s3.contents("runs/a run")) == mirrored_part(files)
    shutil.rmtree(run)
    assert "add --run DIR" in cli("resume", url, code=2)
    options = ["--run", tmp_path / "new", "--steps=1", "--set=league.evaluation=0", "--json"]
    assert cli("resume", url, *options)["updates"] == last.updates + 1
    assert metrics_of(tmp_path / "new")[: len(rows)] == rows
    assert query(tmp_path / "new", "SELECT * FROM pairs") == pairs != []
    assert same_weights(load_player(f"{tmp_path / 'new'}@stage1").agent, early)
    assert same_weights(load_player(url).agent, load_player(str(tmp_path / "new")).agent)
