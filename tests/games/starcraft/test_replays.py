import os
import shlex
import sys

import psutil
import pytest

from sparring import SparringError
from sparring.games.starcraft import Frame, ReplayWriter, read_replay
from sparring.games.starcraft.protocol import messages
from tests.driving import children_of, has_ended, wait_until
from tests.games.starcraft.driving import as_expected, canned_server, sha256, simulator

SAMPLES = ["full.tcr", "keyframes.tcr", "keyframes.zstd.tcr", "diffs.zstd.tcr"]
SLEEPER = shlex.join([sys.executable, "-c", "import time; time.sleep(300)"])


def check(replay, wanted, expected):
    frames = {exchange["server"]: exchange.get("frame") for exchange in expected["connections"]["micro"]}
    assert [as_expected(frame) for frame in replay] == [frames[name] for name in wanted["frames_equal"]]
    assert (replay.compressed, replay.keyframe, len(replay)) == (wanted["compressed"], wanted["keyframe"], 6)
    assert replay.terrain.walkable.shape == (wanted["height"], wanted["width"])
    assert [list(place) for place in replay.terrain.start_locations] == wanted["start_locations"]
    for layer in ("walkable", "buildable", "ground_height"):
        assert sha256(getattr(replay.terrain, layer)) == wanted[f"{layer}_sha256"]


def test_a_writer_replaces_only_what_it_saved_itself(golden, tmp_path):
    replay, mine, own = read_replay(golden / "full.tcr"), tmp_path / "mine.tcr", tmp_path / "own.tcr"
    writer = ReplayWriter(replay.terrain)
    for frame in replay:
        writer.add(frame)
        writer.save(own)
    mine.write_text("mine")
    with pytest.raises(SparringError, match="pass force=True"):
        writer.save(mine)
    assert mine.read_text() == "mine"
    writer.save(mine, force=True)
    assert len(read_replay(own)) == len(read_replay(mine)) == 6


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_reads_and_round_trips(golden, expected, tmp_path, name):
    replay, wanted = read_replay(golden / name), expected["replays"][name]
    check(replay, wanted, expected)
    assert replay.most_units == {int(player): count for player, count in wanted["num_units"].items()}
    writer = ReplayWriter(replay.terrain, -1 if name.startswith("diffs") else replay.keyframe)
    for frame in replay:
        writer.add(frame)
    writer.save(tmp_path / name, compressed=replay.compressed)
    check(read_replay(tmp_path / name), wanted, expected)
    assert read_replay(tmp_path / name).most_units == {0: 3, 1: 2}
    if not replay.compressed:  # all up to the first frame
        assert (tmp_path / name).read_bytes()[: 48 * 64 + 8] == (golden / name).read_bytes()[: 48 * 64 + 8]


@pytest.mark.parametrize("start", [3, 4, 5, 6])
def test_reading_can_begin_at_any_frame(golden, start):
    replay = read_replay(golden / "keyframes.zstd.tcr")
    assert list(replay.frames(start)) == list(replay)[start:]


@pytest.mark.parametrize("frame", [b"2 0 1 5 17 23 40 40 0 ", b"512 " + bytes(512)], ids=["units", "creep"])
def test_a_replay_of_the_old_text_format_is_named(tmp_path, frame):
    (tmp_path / "old.tcr").write_bytes(b"2 2 xxxx1 " + frame)
    with pytest.raises(SparringError, match=r"text, as TorchCraft 1\.3"):
        read_replay(tmp_path / "old.tcr")


def test_what_is_no_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, complaint in [("pipe", "not a plain file"), (".", "not a plain file"), ("absent", "No such file")]:
        with pytest.raises(SparringError, match=complaint):
            read_replay(tmp_path / name)


def test_a_diff_cannot_change_the_map(golden):
    writer = ReplayWriter(read_replay(golden / "full.tcr").terrain)
    writer.add(Frame({}, {}, {}, width=64))
    with pytest.raises(SparringError, match="another map"):
        writer.add(Frame({}, {}, {}, width=32))


def test_the_summary_counts_units(cli, golden):
    summary = cli("tool", "starcraft", "summary", golden / "diffs.zstd.tcr", "--json")
    assert (summary["frames"], summary["width"], summary["height"]) == (6, 64, 48)
    assert [(one["units_seen"], one["most_units"]) for one in summary["players"]] == [
        ({"marine": 2, "type 101": 1}, 3),
        ({"zealot": 1, "dragoon": 1}, 2),
    ]
    assert "player 1: 1 of zealot, 1 of dragoon" in cli("tool", "starcraft", "summary", golden / "full.tcr")


def test_recording_keeps_each_frame_that_a_server_sends(cli, golden, expected, tmp_path):
    exchanges = expected["connections"]["micro"]
    with canned_server([(golden / one["server"]).read_bytes() for one in exchanges]) as (address, _):
        assert cli("tool", "starcraft", "record", tmp_path / "a.tcr", "--server", address, "--json")["complete"]
    replay = read_replay(tmp_path / "a.tcr")
    assert [as_expected(frame) for frame in replay] == [one["frame"] for one in exchanges if "frame" in one]
    assert (replay.compressed, replay.keyframe) == (True, 12)
    assert "exists" in cli("tool", "starcraft", "record", tmp_path / "a.tcr", code=2)


def test_what_came_before_a_server_fails_is_kept(cli, golden, tmp_path):
    replies = [path.read_bytes() for path in sorted(golden.glob("micro/0[0-3]*.server.bin"))]
    with canned_server([*replies, messages.encode(messages.Commands())]) as (address, _):
        result = cli("tool", "starcraft", "record", tmp_path / "a.tcr", "--server", address, "--json")
    assert (result["frames"], result["complete"], len(read_replay(tmp_path / "a.tcr"))) == (3, False, 3)


def test_recording_keeps_to_its_options(cli, tmp_path):
    flags = ["--frames", 5, "--plain", "--keyframe", 2, "--combine", 10]
    with simulator() as (address, _):
        cli("tool", "starcraft", "record", tmp_path / "a.tcr", "--server", address, *flags)
    replay = read_replay(tmp_path / "a.tcr")
    assert (len(replay), replay.compressed, replay.keyframe) == (5, False, 2)
    before, after = (frame.units[1][-1] for frame in list(replay)[1:3])  # the computer's marine in front
    assert before.pixel_x - after.pixel_x == pytest.approx(10 * 4, abs=3)


def test_it_launches_a_server_records_its_game_and_ends_it(cli, tmp_path):
    before = set(psutil.Process().children(recursive=True))
    server = shlex.join([sys.executable, "-m", "sparring", "sim", "starcraft", "--port", "{port}"])
    result = cli("tool", "starcraft", "record", tmp_path / "a.tcr", "--launch", server, "--timeout", 200, "--json")
    assert result["complete"]
    assert len(list(read_replay(tmp_path / "a.tcr"))[-1].units) <= 1
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_launched_server_is_told_its_port_and_its_replay(cli, tmp_path):
    (tmp_path / "a game.rep").touch()
    script = f'echo "$TORCHCRAFT_PORT {{port}} $BWAPI_CONFIG_AUTO_MENU__MAP" > {tmp_path}/told; exit 3'
    flags = ["--launch", shlex.join(["sh", "-c", script]), "--rep", tmp_path / "a game.rep"]
    assert "ended with status 3" in cli("tool", "starcraft", "record", tmp_path / "a.tcr", *flags, code=2)
    port, same, path = (tmp_path / "told").read_text().strip().split(" ", 2)
    assert (port, path) == (same, str(tmp_path / "a game.rep"))
    assert "cannot launch" in cli("tool", "starcraft", "record", tmp_path / "a.tcr", "--launch", "no-such; ls", code=2)


def test_a_launched_server_does_not_outlive_a_killed_recorder(launch, tmp_path):
    recorder = launch("tool", "starcraft", "record", tmp_path / "a.tcr", "--launch", SLEEPER)
    (server,) = wait_until(lambda: [one for one in children_of(recorder) if "-c" in one.cmdline()])
    recorder.kill()
    wait_until(lambda: has_ended(server))
