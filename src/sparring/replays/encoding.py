"""Turns a game's stage and sketches into a replay's plain records."""

import base64
import importlib.util
import io
import math
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from sparring.core.errors import GameError
from sparring.core.scene import TEAM_COLOURS, Box, Disc, Line, Picture, Shape, Sketch, Stage, Text
from sparring.core.spec import Mode
from sparring.replays.records import (
    LONGEST_NAME,
    MAX_PICTURE_SIDE,
    MAX_TEXT_LENGTH,
    REPLAY_FORMAT,
    BadRecordError,
    Record,
    check_frame,
    check_header,
    line_of,
)

_JPEG_QUALITY = 75


def check_scene(stage: Stage, sketch: Sketch, mode: Mode) -> None:
    """Raises `GameError` if a replay could not hold them."""
    with as_game_error():
        header = header_record(
            stage, mode, [""] * mode.seats, game="", mode="", seed=0, steps=0, rated=True, rewards=[]
        )
        check_header(line_of(header))
        check_frame(line_of(sketch_record(sketch, stage)), header)


@contextmanager
def as_game_error() -> Iterator[None]:
    """Reports a bad record as a `GameError`, since it came from the game's stage or scene."""
    try:
        yield
    except BadRecordError as error:
        raise GameError(f"the game's stage or scene cannot be shown: {error}") from None


def header_record(stage: Stage, seating: Mode, players: Sequence[str], **facts: object) -> Record:
    """`facts` are the header's other keys."""
    _require_type(stage, Stage)
    named, teams = list(stage.teams.items()), seating.team_count
    seats = zip(seating.teams, players, strict=False)  # a smaller mode leaves seats unused
    named += [(f"Team {team + 1}", TEAM_COLOURS[team % len(TEAM_COLOURS)]) for team in range(len(named), teams)]
    return {
        "format": REPLAY_FORMAT,
        **facts,
        "created": int(time.time()),
        "seats": [{"team": int(team), "player": _tail(player)} for team, player in seats],
        "bounds": None if stage.bounds is None else [float(edge) for edge in stage.bounds],
        "background": stage.background,
        "backdrop": _shapes(stage.backdrop, stage),
        "teams": [{"name": name[:LONGEST_NAME], "colour": colour} for name, colour in named[:teams]],
    } | ({"clock_start": float(stage.clock_start)} if stage.clock_start else {})


def sketch_record(sketch: Sketch, stage: Stage) -> Record:
    """The part of a frame that comes from the game."""
    _require_type(sketch, Sketch)
    parts = {
        "caption": sketch.caption[:LONGEST_NAME],
        "text": sketch.text[:MAX_TEXT_LENGTH],
        "shapes": _shapes(sketch.shapes, stage),
        "pictures": [_picture(picture) for picture in sketch.pictures],
    }
    clock = {} if sketch.seconds is None else {"seconds": round(float(sketch.seconds), 3)}
    return clock | {key: part for key, part in parts.items() if part}


def ending_record(sketch: Sketch) -> Record:
    """The part of an outcome that comes from the last scene."""
    parts = {"reason": sketch.reason[:LONGEST_NAME], "chips": [float(won) for won in sketch.chips]}
    return {key: part for key, part in parts.items() if part}


def _require_type(record: object, kind: type) -> None:
    if not isinstance(record, kind):
        raise BadRecordError(f"it must return a sparring.{kind.__name__}, not {type(record).__name__}")


def _tail(name: str) -> str:
    """Keeps the end, where paths differ, and replaces bytes of a path that are not valid text."""
    return name[-LONGEST_NAME:].encode(errors="replace").decode()


def _shapes(shapes: Sequence[Shape], stage: Stage) -> list[Record]:
    left, bottom, right, top = stage.bounds or (0, 0, 1, 1)
    digits = math.ceil(math.log10(4000 / max(right - left, top - bottom, 1e-6)))  # finer than any screen shows
    return [_shape(shape, digits) for shape in shapes]


def _shape(shape: Shape, digits: int) -> Record:
    if isinstance(shape, Text):
        sizes = {key: round(float(getattr(shape, key)), digits) for key in ("x", "y", "size")}
        return {"kind": "text", "text": shape.text[:LONGEST_NAME], "colour": _colour(shape)} | sizes
    return _line(shape, digits) if isinstance(shape, Line) else _solid(shape, digits)


def _line(line: Line, digits: int) -> Record:
    points = np.asarray(line.points, float).round(digits).tolist()
    record: Record = {"kind": "line", "points": points, "colour": _colour(line)}
    if line.width:
        record["width"] = round(float(line.width), digits + 1)
    if line.filled:
        record["filled"] = True
    return record


def _solid(shape: Disc | Box, digits: int) -> Record:
    record: Record
    if isinstance(shape, Disc):
        record = {"kind": "disc", "radius": round(float(shape.radius), digits + 1)}
    elif isinstance(shape, Box):
        length, width = round(float(shape.length), digits + 1), round(float(shape.width), digits + 1)
        record = {"kind": "box", "length": length, "width": width}
    else:
        raise BadRecordError(f"shapes: one is a {type(shape).__name__}, not a Disc, Box, Line or Text")
    record["x"], record["y"] = round(float(shape.x), digits), round(float(shape.y), digits)
    record["colour"] = _colour(shape)
    if shape.angle is not None:
        record["angle"] = round(float(shape.angle), 2)
    if not shape.filled:
        record["filled"] = False
    if shape.id is not None:
        record["id"] = int(shape.id)
    if shape.seat is not None:
        record["seat"] = int(shape.seat)
    if shape.bar is not None:
        record["bar"] = round(min(1.0, max(0.0, float(shape.bar))), 2)
    if shape.z:
        record["z"] = round(float(shape.z), digits)
    if shape.label:
        record["label"] = shape.label[:LONGEST_NAME]
    if shape.choices:
        record["choices"] = [int(choice) for choice in shape.choices]
    return record


def _colour(shape: Shape) -> int | str:
    return shape.colour if isinstance(shape.colour, str) else int(shape.colour)


def _picture(picture: Picture) -> Record:
    pixels = np.asarray(picture.pixels)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise BadRecordError(f"pictures: one is {pixels.dtype}{list(pixels.shape)}, not uint8 [height, width, 3]")
    shrink = math.ceil(max(pixels.shape) / MAX_PICTURE_SIDE)
    kind, data = ("jpeg", _jpeg(pixels, shrink)) if _has_pillow() else ("png", _png(pixels[::shrink, ::shrink]))
    height, width = (math.ceil(side / shrink) for side in pixels.shape[:2])
    record = {"width": width, "height": height, "src": f"data:image/{kind};base64,{base64.b64encode(data).decode()}"}
    return record if picture.seat is None else record | {"seat": int(picture.seat)}


@cache
def _has_pillow() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _jpeg(pixels: np.ndarray, shrink: int) -> bytes:
    from PIL import Image

    Image.fromarray(pixels).reduce(shrink).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()


def _png(pixels: np.ndarray) -> bytes:
    """Encodes by hand, because the base install has no image library."""
    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each begins with its filter: none
    layout = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # 8 bits each of red, green and blue
    chunks = (b"IHDR" + layout, b"IDAT" + zlib.compress(rows.tobytes(), 3), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
