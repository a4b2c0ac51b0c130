"""Turns frames, which come at a game's own pace, into images at an even rate."""

import math
from collections.abc import Iterable, Iterator

from PIL.Image import Image

from sparring.replays.records import Record
from sparring.viewer.video.painter import Painter

TURN_S = 1.0  # that a frame with no clock is shown for
RESULT_S = 2.0  # of video
_LONGEST_FRAME_S = 5.0  # a longer wait is cut short
_LEAP = 0.2  # of the field: a shape that moves further in one frame was put there, and does not glide


def images_of(
    matches: Iterable[tuple[Record, Iterable[Record]]], width: int, fps: int, seconds: float | None
) -> Iterator[Image]:
    """All have the size that suits the first frame. Where nothing changes, the same object comes again."""
    height, count = None, 0
    for header, frames in matches:
        painter, shown, image = None, None, None
        for frame in _resampled(header, frames, fps):
            painter = painter or Painter(header, frame, width, height)
            if image is None or frame is not shown:
                shown, image = frame, painter.paint(frame)
            height, count = image.height, count + 1
            yield image
            if seconds is not None and count >= seconds * fps - 1e-6:
                return


def _resampled(header: Record, frames: Iterable[Record], fps: int) -> Iterator[Record]:
    frame, ahead_s, step_s = None, 0.0, 1 / fps  # `ahead_s`: how far the next image lies past `frame`
    for following in frames:
        if frame is not None:
            timed = "seconds" in frame and "seconds" in following
            gap_s = min(max(following["seconds"] - frame["seconds"], 0), _LONGEST_FRAME_S) if timed else TURN_S
            while ahead_s < gap_s - 1e-9:
                yield _between(header, frame, following, ahead_s / gap_s) if timed and "shapes" in frame else frame
                ahead_s += step_s
            ahead_s -= gap_s
        frame = following
    if frame is not None:
        yield from [frame] * (round(RESULT_S * fps) if "outcome" in frame else 1)


def _between(header: Record, frame: Record, following: Record, part: float) -> Record:
    left, bottom, right, top = header["bounds"]
    leap = _LEAP * max(right - left, top - bottom)
    targets = {shape["id"]: shape for shape in following.get("shapes", ()) if "id" in shape}
    shapes = [_glided(shape, targets.get(shape.get("id")), part, leap) for shape in frame["shapes"]]
    return frame | {"shapes": shapes}


def _glided(shape: Record, target: Record | None, part: float, leap: float) -> Record:
    if target is None or math.hypot(target["x"] - shape["x"], target["y"] - shape["y"]) > leap:
        return shape
    moved = {key: shape.get(key, 0) + (target.get(key, 0) - shape.get(key, 0)) * part for key in ("x", "y", "z")}
    if "angle" in shape and "angle" in target:
        moved["angle"] = shape["angle"] + math.remainder(target["angle"] - shape["angle"], math.tau) * part
    return shape | moved
