"""Matches as an MP4 or a GIF. The other modules here need the `video` extra, so they are imported late."""

from collections.abc import Iterable
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.games.common.extras import require_extra
from sparring.replays.records import Record

_DEFAULTS = {".mp4": (960, 30), ".gif": (640, 20)}  # width, and frames a second
_WIDTHS = (160, 3840)
_MAX_FPS = 50  # browsers slow down a GIF that is faster


def require_video(path: Path) -> None:
    """Raises now if no video could be written to `path`."""
    if path.suffix.lower() not in _DEFAULTS:
        raise SparringError(f"cannot tell the video format of {path}; end its name with .mp4 or .gif")
    if path.is_dir() or not path.parent.is_dir():
        reason = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise SparringError(f"cannot write {path}: {reason}")
    require_extra("video", "writing a video")


def write_video(
    path: Path,
    matches: Iterable[tuple[Record, Iterable[Record]]],
    *,
    width: int | None = None,
    fps: int | None = None,
    seconds: float | None = None,
    force: bool = False,
) -> float:
    """Each match is a header and its frames, which are read one at a time.

    It stops after `seconds` of video, and returns the seconds that it wrote. A failure leaves no partial file.
    """
    require_video(path)
    default_width, default_fps = _DEFAULTS[path.suffix.lower()]
    width, fps = default_width if width is None else width, default_fps if fps is None else fps
    limits = {"width": (width, *_WIDTHS), "fps": (fps, 1, _MAX_FPS)}
    for name, (value, low, high) in limits.items():
        if not low <= value <= high:
            raise SparringError(f"the video's {name} is {value}; it must be from {low} to {high}")
    if seconds is not None and not seconds > 0:
        raise SparringError(f"the video's seconds is {seconds}; it must be above 0")

    from sparring.viewer.video.timeline import images_of
    from sparring.viewer.video.writing import encode

    return encode(path, images_of(matches, width // 2 * 2, fps, seconds), fps, force=force) / fps
