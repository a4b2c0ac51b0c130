"""Encodes images as they come, so that a long video takes no more memory than a short one."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from sparring.core.errors import SparringError
from sparring.core.files import output_file, write_error

_H264 = {"crf": "24", "preset": "medium", "colorspace": "smpte170m"}  # the colours' matrix is the one that PyAV uses
_PALETTE_BYTES = 64 << 20  # of images that are looked at before a GIF's colours are chosen
_COMMONEST, _SPREAD = 48, 143  # colours of the palette, beside a coarse cube for whatever comes later
_CUBE = list(itertools.product((0, 85, 170, 255), repeat=3))


def encode(path: Path, images: Iterator[Image.Image], fps: int, *, force: bool = False) -> int:
    """Returns how many images it wrote. An error in rendering them propagates, and leaves no file."""
    first = next(images, None)
    if first is None:
        raise SparringError(f"no match was played, so {path} was not written")
    is_gif = path.suffix.lower() == ".gif"
    opening = [first, *itertools.islice(images, _PALETTE_BYTES // (4 * first.width * first.height) if is_gif else 0)]
    convert: Callable[[Image.Image], av.VideoFrame] = av.VideoFrame.from_image
    if is_gif:
        convert = partial(_indexed, palette=_palette(opening))
    try:
        kind, options = ("gif", {}) if is_gif else ("mp4", {"movflags": "+faststart"})
        with output_file(path, force=force) as unfinished, av.open(str(unfinished), "w", kind, options) as file:
            stream = file.add_stream("gif", fps) if is_gif else file.add_stream("h264", fps, options=_H264)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = *first.size, "pal8" if is_gif else "yuv420p"
            shown, count = None, 0
            for count, image in enumerate(itertools.chain(opening, images), 1):
                if image is not shown:
                    shown, frame = image, convert(image)
                frame.pts, frame.time_base = count - 1, Fraction(1, fps)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
    except (av.FFmpegError, PermissionError) as error:
        raise write_error(path, OSError(error.errno, error.strerror)) from None
    return count


def _palette(images: Sequence[Image.Image]) -> Image.Image:
    """One palette for the whole GIF, since only then does FFmpeg store just the pixels that change."""
    sample = np.concatenate([np.asarray(image).reshape(-1, 3) for image in images[:: math.ceil(len(images) / 6)]])
    codes, counts = np.unique(sample.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    colours = (codes[np.argsort(-counts)][:, None] >> np.array([16, 8, 0])).astype(np.uint8)
    # Each colour counts once here, so that small shapes and smoothed edges get palette entries too.
    spread = Image.fromarray(colours[None]).quantize(_SPREAD).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette([*colours[:_COMMONEST].ravel().tolist(), *spread[: 3 * _SPREAD], *itertools.chain(*_CUBE)])
    return palette


def _indexed(image: Image.Image, palette: Image.Image) -> av.VideoFrame:
    """It does not dither, because that would change every pixel in every frame."""
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    table = np.zeros((256, 4), np.uint8)  # alpha first; the entries that are left over mean "unchanged"
    table[: len(colours), 0], table[: len(colours), 1:] = 255, colours
    indices = np.asarray(image.quantize(palette=palette, dither=Image.Dither.NONE))
    return av.VideoFrame.from_ndarray((indices, table), format="pal8")  # type: ignore[arg-type]
