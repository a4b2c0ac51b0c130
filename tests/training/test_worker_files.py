"""What the trainer does with the replays and recordings that workers send."""

import gzip
import json

import numpy as np
import pytest

pytest.importorskip("RocketSim")

from sparring.core.report import Report
from sparring.replays.file import ReplayWriter, read_header
from sparring.rollout.outbox import Outbox
from sparring.storage.folder import RunFolder
from sparring.training import worker_files
from sparring.transport.experience_queue import ExperienceQueue
from sparring.transport.wire import ReportRules, encode_report
from tests.driving import configure

HEADER = {
    **{"format": 1, "game": "rocket", "mode": "1v1", "seed": 0, "created": 0, "steps": 10**15, "rated": False},
    **{"bounds": None, "background": "#000000", "backdrop": [], "rewards": []},
    **{"teams": [{"name": "Blue", "colour": "#0000ff"}], "seats": [{"team": 0, "player": "latest"}]},
}
MATCH = {"seed": np.array(7), "rated": np.array(True), "goal": np.array(1), "states": np.zeros((3, 122), np.float32)}


def replay(frames=2):
    writer = ReplayWriter(HEADER)
    for _ in range(frames):
        writer.add({"caption": "hello"})
    return writer


@pytest.fixture
def receive(tmp_path):
    config, spec = configure("rocket", {"game.record.folder": str(tmp_path / "states")})
    queue = ExperienceQueue(ReportRules("s", spec, {}, 0, 16), {"latest/default": 0}, 100, 2)
    files = worker_files.WorkerFiles(RunFolder(tmp_path), config, queue)

    def deliver(**parts):
        queue.deliver("ana", encode_report(Report("s", **parts)))
        files.store(queue.take_summary(), steps=500)
        return queue.contributions()["ana"]

    return deliver


def test_a_replay_is_stored_at_the_runs_steps_and_the_next_must_wait(receive, tmp_path):
    for _ in range(2):
        assert not receive(replay=replay().to_bytes()).rejected
    (stored,) = (tmp_path / "replays").iterdir()
    assert (read_header(stored)["steps"], read_header(stored)["frames"]) == (500, 2)


@pytest.mark.parametrize(
    "data",
    [b"text", replay().to_bytes()[:-9], gzip.compress(json.dumps(HEADER | {"format": 2}).encode())],
    ids=["no replay", "cut off", "a later format"],
)
def test_a_bad_replay_is_counted_against_its_sender(receive, tmp_path, data):
    assert receive(replay=data).rejected == 1
    assert not (tmp_path / "replays").exists()


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"states": np.zeros((3, 200), np.float32)},  # 2v2, which the run does not play
        {"states": np.zeros((0, 122), np.float32)},
        {"states": np.full((3, 122), np.nan, np.float32)},
        {"goal": np.array(5)},
        {"seed": np.zeros(2, int)},
        {"more": np.zeros(1)},
    ],
)
def test_only_the_states_of_a_match_are_saved(receive, tmp_path, change):
    assert receive(recordings=[MATCH | change]).rejected == bool(change)
    assert len(list(tmp_path.glob("states/*.npz"))) == (not change)


def test_files_are_dropped_while_the_trainers_share_of_time_is_used_up(receive, tmp_path, monkeypatch):
    monkeypatch.setattr(worker_files, "SHARE", 1e-9)
    monkeypatch.setattr(worker_files, "_MOST_CREDIT_S", 0)
    assert not receive(recordings=[MATCH] * 3).rejected
    assert len(list(tmp_path.glob("states/*.npz"))) == 1


def test_an_outbox_drops_what_would_not_fit_in_a_report():
    outbox = Outbox(4000)  # a match has 1,481 bytes
    for _ in range(3):
        outbox.add_recording(MATCH)
    outbox.put(replay())
    data, recordings = outbox.take()
    assert (bool(data), len(recordings), outbox.take()) == (True, 2, (b"", []))
