"""Turns frames, which come at a game's own pace, into images at an even rate."""

import math
from collections.abc import Iterable, Iterator

from PIL.Image import Image

from sparring.replays.records import Record
from sparring.viewer.video.renderer import FrameRenderer

TURN_S = 1.0  # how long a frame of a turn-based game is shown
RESULT_S = 2.0  # how long a result is shown
_MAX_FRAME_S = 5.0  # a longer wait is cut short
_MAX_MOVE = 0.2  # of the field: a shape that moves further in one frame has teleported, and is not interpolated


def images_of(
    matches: Iterable[tuple[Record, Iterable[Record]]], width: int, fps: int, seconds: float | None
) -> Iterator[Image]:
    """All images have the size that suits the first frame. If nothing changes, the same object is yielded again."""
    height, count = None, 0
    for header, frames in matches:
        renderer, shown, image = None, None, None
        for frame in _resampled(header, frames, fps):
            renderer = renderer or FrameRenderer(header, frame, width, height)
            if image is None or frame is not shown:
                shown, image = frame, renderer.render(frame)
            height, count = image.height, count + 1
            yield image
            if seconds is not None and count >= seconds * fps - 1e-6:
                return


def _resampled(header: Record, frames: Iterable[Record], fps: int) -> Iterator[Record]:
    frame, ahead_s, step_s = None, 0.0, 1 / fps  # `ahead_s`: how far the next image lies past `frame`
    for following in frames:
        if frame is not None:
            timed = "seconds" in frame and "seconds" in following
            gap_s = min(max(following["seconds"] - frame["seconds"], 0), _MAX_FRAME_S) if timed else TURN_S
            while ahead_s < gap_s - 1e-9:
                yield _interpolate(header, frame, following, ahead_s / gap_s) if timed and "shapes" in frame else frame
                ahead_s += step_s
            ahead_s -= gap_s
        frame = following
    if frame is not None:
        yield from [frame] * (round(RESULT_S * fps) if "outcome" in frame else 1)


def _interpolate(header: Record, frame: Record, following: Record, fraction: float) -> Record:
    left, bottom, right, top = header["bounds"]
    max_move = _MAX_MOVE * max(right - left, top - bottom)
    targets = {shape["id"]: shape for shape in following.get("shapes", ()) if "id" in shape}
    shapes = [_interpolate_shape(shape, targets.get(shape.get("id")), fraction, max_move) for shape in frame["shapes"]]
    return frame | {"shapes": shapes}


def _interpolate_shape(shape: Record, target: Record | None, fraction: float, max_move: float) -> Record:
    if target is None or math.hypot(target["x"] - shape["x"], target["y"] - shape["y"]) > max_move:
        return shape
    moved = {key: shape.get(key, 0) + (target.get(key, 0) - shape.get(key, 0)) * fraction for key in ("x", "y", "z")}
    if "angle" in shape and "angle" in target:
        moved["angle"] = shape["angle"] + math.remainder(target["angle"] - shape["angle"], math.tau) * fraction
    return shape | moved
