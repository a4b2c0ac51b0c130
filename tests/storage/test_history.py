"""A run's history stays small, and keeps what matters. The limits are lowered, so that thinning comes soon."""

import io
import json
import multiprocessing
import os
import shutil
import signal
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboardX import SummaryWriter

from sparring.dashboard.rows import MetricsFile
from sparring.storage import event_files, metrics, metrics_file, thinning
from sparring.storage.folder import RunFolder
from sparring.storage.metrics import MetricsLog
from tests.dashboard.driving import add_rows, get, serving, write_run
from tests.driving import ROOT, metrics_of

LIMIT = 40_000
NOTES = [b"the fan broke here\n", b'{"steps": 700, "note": "a new map"}\n', b"\xff\n"]


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(metrics, "THIN_AT_BYTES", LIMIT)
    monkeypatch.setattr(event_files, "PICTURE_BYTES", 10_000)
    for name, rows in (("FIRST_ROWS", 3), ("NEWEST_ROWS", 20), ("SPREAD_ROWS", 32), ("EXTREME_ROWS", 60)):
        monkeypatch.setattr(thinning, name, rows)


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run")


def row_at(n):
    """Row n has 100 n steps. The loss is below 7 but for three spikes, and one row in 500 has a score."""
    loss = {123: 50, 1234: 99, 777: -5}.get(n, n % 7)
    row = {"seconds": 2 * n, "game/n": n, "learner/loss": loss, "play/matches": 40 if n == 321 else 3}
    return row | ({} if n % 500 else {"validation/bot/score": 0.5})


def write(log, start, stop):
    for n in range(start, stop):
        log.write(100 * n, row_at(n))


def tensorboard(run):
    return EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0, "images": 0}).Reload()


def tensorboard_bytes(run):
    return sum(path.stat().st_size for path in (run / "tensorboard").iterdir())


def test_a_long_history_stays_small_and_keeps_its_ends_extremes_scores_and_sums(run):
    write(MetricsLog(RunFolder(run), 0), 1, 3001)
    assert max((run / "metrics.jsonl").stat().st_size, tensorboard_bytes(run)) <= LIMIT  # all would take over 300,000
    rows = metrics_of(run)
    for numbers in ([row["game/n"] for row in rows], [event.value for event in tensorboard(run).Scalars("game/n")]):
        assert numbers == sorted(set(numbers))
        assert {1, 2, 3, 123, 321, 777, 1234, *range(500, 3000, 500), *range(2981, 3001)} <= set(numbers)
        assert max(later - earlier for earlier, later in pairwise(numbers)) <= 3000 / 16
    assert all(row["learner/loss"] == row_at(row["game/n"])["learner/loss"] for row in rows)
    assert sum(row["play/matches"] for row in rows) == 2999 * 3 + 40
    assert sum(row.get("rows", 1) for row in rows) == 3000
    with serving(run) as server:
        assert set(get(server, "/api/metrics")["columns"]["play/matches"]) == {3, 40}


def test_a_run_that_makes_no_steps_stays_small_too(run):
    log = MetricsLog(RunFolder(run), 0)
    for n in range(2000):
        log.write(0, {"seconds": 10 * n})
    assert max((run / "metrics.jsonl").stat().st_size, tensorboard_bytes(run)) <= LIMIT


def test_pictures_are_thinned_over_the_whole_run(run, monkeypatch):
    monkeypatch.setattr(metrics, "PICTURES_EVERY_S", 0)
    log, rng = MetricsLog(RunFolder(run), 0), np.random.default_rng(0)
    for n in range(1, 201):
        log.show(100 * n, {"map": rng.integers(256, size=(16, 16, 3), dtype=np.uint8)})  # over 768 bytes
    steps = [picture.step for picture in tensorboard(run).Images("game/map")]
    assert tensorboard_bytes(run) <= LIMIT
    assert steps[-1] == 20_000 and max(later - earlier for earlier, later in pairwise([0, *steps])) <= 4000


def test_what_others_wrote_outlasts_thinning_and_a_resume(run):
    with SummaryWriter(str(run / "tensorboard")) as writer:
        writer.add_scalar("mine", 1, 1)
    (theirs,) = (run / "tensorboard").iterdir()
    before, log, own_metric = theirs.read_bytes(), MetricsLog(RunFolder(run), 0), b'{"steps": 500, "mine": 1}\n'
    for start, notes in ((1, [own_metric, *NOTES]), (1000, [*NOTES, b"no line end"])):
        write(log, start, start + 999)
        with (run / "metrics.jsonl").open("ab") as file:
            file.writelines(notes)
    write(MetricsLog(RunFolder(run), 150_000), 1501, 1502)
    lines = io.BytesIO((run / "metrics.jsonl").read_bytes()).readlines()
    assert [line for line in lines if b'"format"' not in line] == [own_metric, *NOTES, *NOTES, b"no line end\n"]
    assert [json.loads(line)["steps"] for line in lines if b'"format"' in line][-2:] == [150_000, 150_100]
    assert theirs.read_bytes() == before


def test_rows_that_a_resume_has_cut_do_not_come_back(run):
    write(MetricsLog(RunFolder(run), 0), 1, 1301)
    log = MetricsLog(RunFolder(run), 100_000)
    for n in range(1001, 2001):
        log.write(100 * n, {"learner/loss": 1})
    for losses in (
        [row["learner/loss"] for row in metrics_of(run)],
        [event.value for event in tensorboard(run).Scalars("learner/loss")],
    ):
        assert (min(losses), max(losses)) == (-5, 50)  # the 99 was at step 123,400


@pytest.mark.parametrize("call", range(1, 9))
def test_a_kill_at_any_point_of_thinning_loses_nothing(run, call):
    def killed():
        calls = iter(range(1, 100))

        def counted(real, *arguments):
            if next(calls) == call:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)

        for name in ("replace", "unlink", "truncate"):
            setattr(os, name, partial(counted, getattr(os, name)))
        write(MetricsLog(RunFolder(run), 0), 1, 1000)

    process = multiprocessing.get_context("fork").Process(target=killed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    last = metrics_of(run)[-1]["game/n"]
    assert sum(row.get("rows", 1) for row in metrics_of(run)) == last > 123
    write(MetricsLog(RunFolder(run), 100 * last), last + 1, 1000)
    numbers = [event.value for event in tensorboard(run).Scalars("game/n")]
    assert numbers == sorted(set(numbers)) and {1, 123, 999} <= set(numbers)
    assert sum(path.stat().st_size > 0 for path in (run / "tensorboard").iterdir()) == 1


def test_followers_get_each_new_row_once_across_thinnings(run):
    log = MetricsLog(RunFolder(run), 0)
    write(log, 1, 10)
    path, relayed, shown, bookmark = run / "metrics.jsonl", [], [], ""
    follower, live = metrics_file.Follower(path, path.stat().st_size), tensorboard(run)
    with serving(run) as server:
        for start in range(10, 1000, 15):
            write(log, start, start + 15)
            relayed += [row["game/n"] for row in follower.new_rows(path)]
            table = get(server, "/api/metrics", after=bookmark)
            shown, bookmark = shown * table["adds"] + table["columns"]["game/n"], table["bookmark"]
            live.Reload()
    assert relayed == list(range(10, 1000))
    assert shown == [row["game/n"] for row in metrics_of(run)] and len(shown) < 500
    numbers = [event.value for event in live.Scalars("game/n")]
    assert numbers == sorted(set(numbers)) and numbers[-1] == 999


def test_training_goes_on_if_a_file_cannot_be_replaced(run, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError(13, "it is open elsewhere")

    monkeypatch.setattr(os, "replace", refuse)
    write(MetricsLog(RunFolder(run), 0), 1, 501)
    assert len(metrics_of(run)) == len(tensorboard(run).Scalars("game/n")) == 500
    assert "it is open elsewhere" in caplog.text


def test_writing_follows_a_folder_that_moves(run, tmp_path):
    with (folder := RunFolder(run)).locked():
        write(log := MetricsLog(folder, 0), 1, 10)
        moved = run.rename(tmp_path / "moved")
        write(log, 10, 1000)
    assert not run.exists()
    assert metrics_of(moved)[-1]["game/n"] == tensorboard(moved).Scalars("game/n")[-1].value == 999


def test_a_released_history_opens_whole(tmp_path):
    run = shutil.copytree(ROOT / "tests" / "released" / "format-1", tmp_path / "run")
    before = (run / "metrics.jsonl").read_bytes()
    MetricsLog(RunFolder(run), metrics_of(run)[-1]["steps"]).close()
    assert (run / "metrics.jsonl").read_bytes() == before
    assert metrics_file.Follower(run / "metrics.jsonl", 0).new_rows(run / "metrics.jsonl") == metrics_of(run)


def test_the_dashboards_sample_is_even_in_time_and_shows_each_extreme(run):
    numbers = [*range(1, 100_000, 100), *range(100_000, 103_000)]  # as after thinning
    add_rows(run, [{"steps": 100 * n, "seconds": 2 * n, "game/x": {101_001: 9, 501: -9}.get(n, 0)} for n in numbers])
    with (run / "metrics.jsonl").open("rb") as file:
        columns = (rows := MetricsFile(file)).table(0, rows.end)["columns"]
    assert (min(columns["game/x"]), max(columns["game/x"])) == (-9, 9)
    assert sum(seconds < 200_000 for seconds in columns["seconds"]) > 950
