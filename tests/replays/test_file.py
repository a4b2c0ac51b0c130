import base64
import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sparring import Disc, Line, Mode, Picture, Sketch, Stage
from sparring.core.errors import GameError, SparringError
from sparring.replays import encoding
from sparring.replays.file import MAX_REPLAY_BYTES, ReplayStore, ReplayWriter, read_header, read_replay, replay_json
from tests.capturing import frames_of, halves, header_of
from tests.driving import ROOT
from tests.replay_files import list_replays, write_replay

STORED = header_of(frames=3, seconds=2, outcome=frames_of()[-1]["outcome"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


def by_hand(*records):
    return gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("replay") / "a.replay"


def test_a_replay_is_lines_of_json_in_gzip(path):
    write_replay(path, header_of(), frames_of())
    assert [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()] == [STORED, *frames_of()]
    assert json.loads(replay_json(path)) == {"header": STORED, "frames": frames_of()}
    assert read_replay(path).frames[1:] == frames_of()[1:]


def test_a_replay_of_format_1_opens_whole_without_torch_or_an_extra():
    program = (
        "import sys; sys.modules.update(torch=None, PIL=None, av=None); from pathlib import Path;"
        "from sparring.replays.file import replay_json; sys.stdout.buffer.write(replay_json(Path(sys.argv[1])))"
    )
    file = ROOT / "tests" / "released" / "replay-1.replay"
    replay = json.loads(subprocess.run([sys.executable, "-c", program, file], capture_output=True, check=True).stdout)
    header, *frames = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    assert replay == {"header": header, "frames": frames}
    assert len(frames) == header["frames"] == 5
    assert {key for frame in frames for key in frame} >= {"shapes", "pictures", "text", "agents", "outcome"}


def test_a_file_that_is_cut_off_anywhere_is_refused(path):
    write_replay(path, header_of(), frames_of())
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(SparringError, match="cut off, damaged or not a sparring replay"):
            read_replay(path)


@given(st.integers(0, 10_000), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(path, place, flip):
    data = bytearray(by_hand(STORED, *frames_of()))
    data[place % len(data)] ^= flip
    path.write_bytes(data)
    try:
        replay = read_replay(path)
    except SparringError:
        return
    assert (replay.header, list(replay.frames)) == (STORED, frames_of())


@given(st.data())
def test_any_value_in_any_place_is_refused_or_served_as_strict_json(path, data):
    records = holder = json.loads(json.dumps([STORED, *frames_of()]))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 5)) == 5:
            break
        holder = holder[key]
    holder[key] = data.draw(JSON)
    path.write_bytes(by_hand(*records))
    try:
        served = json.loads(replay_json(path), parse_constant=pytest.fail)
    except SparringError:
        return
    assert [served["header"], *served["frames"]] == records


@pytest.mark.parametrize(
    ("header", "frame", "message"),
    [
        ({"format": 2, "new": 1}, {}, "has format 2; upgrade"),
        ({"frames": 2}, {}, "1 of its 2 frames"),
        ({"bounds": [0, 0, 0, 1]}, {}, "left, bottom, right and top"),
        ({"background": "url(x)"}, {}, "background"),
        ({}, {"agents": [{"seat": 2}]}, "seats are 0 to 1"),
        ({}, {"shapes": [{"kind": "disc", "x": 0, "y": 0, "radius": 1, "colour": 2}]}, "teams are 0 to 1"),
        ({}, {"pictures": [{"width": 1, "height": 1, "src": "data:image/svg+xml;base64,AAAA"}]}, "pictures.0.src"),
        ({}, {"outcome": {"status": "terminated", "ranks": [0], "stats": {}}}, "a rank for each team"),
        ({}, {"\x1b[2J": 1}, r"\\x1b\[2J: Extra"),
    ],
)
def test_what_a_viewer_could_not_show_is_refused_by_name(path, header, frame, message):
    path.write_bytes(by_hand(STORED | {"frames": 1} | header, frame))
    with pytest.raises(SparringError, match=message):
        read_replay(path)


@pytest.mark.parametrize(("ending", "message"), [(b"", "a line is over 1 MiB"), (b"{}\n", "unpacks to over 48 MiB")])
def test_a_small_file_that_unpacks_to_a_gigabyte_takes_little_memory(path, ending, message):
    path.write_bytes(by_hand(STORED | {"frames": 1000}) + gzip.compress(b" " * 10**6 + ending) * 1000)
    tracemalloc.start()
    with pytest.raises(SparringError, match=message):
        read_replay(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * MAX_REPLAY_BYTES


def test_a_writer_that_is_full_drops_all_but_the_outcome(path):
    writer = ReplayWriter(header_of(), most_frames=2)
    for frame in frames_of():
        writer.add(frame)
    writer.save(path)
    assert read_header(path) == header_of(frames=2, seconds=1, outcome=frames_of()[-1]["outcome"])


def put_replay(store, steps, **frame):
    writer = ReplayWriter(header_of(steps=steps))
    writer.add(frame)
    store.put(writer)


def test_a_store_covers_the_whole_run_and_leaves_other_files_alone(tmp_path):
    write_replay(tmp_path / "favourite.replay", header_of(), frames_of())
    for steps in range(200):
        put_replay(ReplayStore(tmp_path, 10, 10**6), steps)
    *kept, favourite = list_replays(tmp_path)
    steps = [entry["steps"] for entry in kept]
    assert (len(steps), steps[0], steps[-1], favourite["name"]) == (10, 0, 199, "favourite.replay")
    assert max(np.diff(steps)) <= 2 * 199 / 9  # twice an even gap


def test_a_store_keeps_to_its_bytes_and_keeps_the_newest_after_a_resume_from_earlier(tmp_path):
    rng = np.random.default_rng(0)
    for steps in (0, 10, 20, 30, 40, 50, 49):
        put_replay(ReplayStore(tmp_path, 100, 20_000), steps, text=rng.bytes(5000).hex())
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 20_000
    assert [entry["steps"] for entry in list_replays(tmp_path)] == [0, 49, 50]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_large_picture_is_shrunk_with_or_without_pillow(monkeypatch, kind):
    monkeypatch.setattr(encoding, "_has_pillow", lambda: kind == "JPEG")
    (record,) = encoding.sketch_record(Sketch(pictures=[Picture(halves(101, 701), 1)]), Stage())["pictures"]
    image = Image.open(io.BytesIO(base64.b64decode(record["src"].removeprefix(f"data:image/{kind.lower()};base64,"))))
    assert (image.format, image.size, record["seat"]) == (kind, (351, 51), 1)
    assert (record["width"], record["height"]) == image.size
    assert np.allclose([image.getpixel((10, 10)), image.getpixel((340, 40))], [(255, 0, 0), (0, 0, 255)], atol=3)


@pytest.mark.parametrize(
    ("bounds", "sketch", "message"),
    [
        (None, Sketch([Disc(0, 0, 1)]), "no bounds"),
        ((0, 0, 1, 1), Sketch([Disc(np.inf, 0, 1)]), "shapes.0.disc.x"),
        ((0, 0, 1, 1), Sketch([Disc(0, 0, 1, colour="red")]), 'a team\'s number, "#rrggbb"'),
        ((0, 0, 1, 1), Sketch([Line([(0, 0)])]), "at least 2"),
        ((0, 0, 1, 1), Sketch([(0, 0, 1)]), "not a Disc, Box, Line or Text"),
        (None, Sketch(pictures=[Picture(np.zeros((4, 4, 3)))]), "float64"),
        (None, "text", "must return a sparring.Sketch"),
    ],
)
def test_a_games_mistake_in_a_scene_is_named(bounds, sketch, message):
    with pytest.raises(GameError, match=message):
        encoding.check_scene(Stage(bounds), sketch, Mode((0, 1)))
