import itertools

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from sparring import Picture, Sketch, Stage
from sparring.core.errors import SparringError
from sparring.replays.encoding import sketch_record
from sparring.replays.file import read_replay
from sparring.viewer.video import field as fonts
from sparring.viewer.video import write_video
from tests.capturing import frames_of, halves, header_of
from tests.driving import ROOT

WIDTH = 200  # the field is then 200 by 100 pixels, at the bottom


def images_in(path):
    """[images, height, width, 3], and the seconds that they take."""
    if path.suffix == ".gif":
        with Image.open(path) as file:
            pairs = [(np.array(image.convert("RGB")), image.info["duration"]) for image in ImageSequence.Iterator(file)]
        return np.array([image for image, _ in pairs], int), sum(duration for _, duration in pairs) / 1000
    with av.open(str(path)) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)], int), file.duration / 1e6


def red_centre(image):
    rows, columns = np.nonzero((image[-100:, :, 0] > 180) & (image[-100:, :, 1] < 70))
    return columns.mean() + 0.5, rows.mean() + 0.5


@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
def test_a_disc_glides_at_the_games_pace_and_the_result_is_held(tmp_path, suffix):
    path = tmp_path / f"é: a{suffix}"
    assert write_video(path, [(header_of(), frames_of())], width=WIDTH, fps=10) == 4  # 2 s of play, 2 of the result
    images, seconds = images_in(path)
    assert (len(images), seconds, list(tmp_path.iterdir())) == (40, pytest.approx(4, abs=0.1), [path])
    for number in (0, 5, 13, 39):  # x is 10 + 10 t and y is 40 of 50, at 2 pixels a unit
        assert red_centre(images[number]) == pytest.approx((20 + 2 * min(number, 20), 20), abs=1)
    assert np.abs(images[0, -5, 5] - (0, 64, 0)).max() <= 6
    edges = (images[0, -100:, :60, 0] > 40) & (images[0, -100:, :60, 0] < 200)
    assert edges.sum() > 10  # smoothed


def test_an_endless_supply_is_taken_only_as_far_as_the_seconds_go(tmp_path):
    endless = ({"seconds": number} for number in itertools.count())
    matches = [(header_of(), frames_of()), (header_of(bounds=None, backdrop=[]), endless)]
    assert write_video(tmp_path / "a.mp4", matches, width=WIDTH, fps=5, seconds=6) == 6
    assert next(endless)["seconds"] <= 4  # 4 s went on the first match, and 2 on this one


def test_pictures_lie_side_by_side_and_a_turn_takes_a_second(tmp_path):
    frame = sketch_record(Sketch(pictures=[Picture(halves(), 0), Picture(halves()[:, ::-1], 1)]), Stage())
    write_video(tmp_path / "a.gif", [(header_of(bounds=None, backdrop=[]), [frame] * 3)], width=WIDTH, fps=2)
    images, seconds = images_in(tmp_path / "a.gif")
    assert seconds == pytest.approx(2.5)
    assert images[0, -10, [25, 75, 125, 175]].argmax(1).tolist() == [0, 2, 2, 0]


def test_every_kind_of_part_is_drawn_with_no_font_on_the_system(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_FONT_FILES", dict.fromkeys(fonts._FONT_FILES, ()))
    fonts.font.cache_clear()
    replay = read_replay(ROOT / "tests" / "released" / "replay-1.replay")
    inks = []
    for text in ("", "#\n" * 3):
        write_video(
            tmp_path / "a.gif", [(replay.header, [replay.frames[0] | {"text": text + "."}])], width=320, force=True
        )
        inks.append((images_in(tmp_path / "a.gif")[0].min(3) > 150).sum())
    fonts.font.cache_clear()
    assert inks[1] > inks[0] > 0


def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(b"earlier")
    (picture,) = sketch_record(Sketch(pictures=[Picture(halves())]), Stage())["pictures"]
    frames = [{"pictures": [picture]}, {"pictures": [picture | {"width": 5}]}]
    with pytest.raises(SparringError, match="a picture in the replay is damaged"):
        write_video(path, [(header_of(), frames)], width=WIDTH, fps=2)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.avi", {}, r"end its name with \.mp4 or \.gif"),
        ("absent/a.gif", {}, "there is no folder"),
        ("a.gif", {"width": 10**6}, "width is 1000000; it must be from 160 to 3840"),
        ("a.gif", {"seconds": float("nan")}, "seconds is nan"),
        ("a.gif", {"seconds": 0}, "above 0"),
        ("a.gif", {}, "no match was played"),
    ],
)
def test_bad_requests_are_refused(tmp_path, name, options, message):
    with pytest.raises(SparringError, match=message):
        write_video(tmp_path / name, [], **options)
