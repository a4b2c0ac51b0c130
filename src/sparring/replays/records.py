"""A replay's header and frames, as the browser gets them, and the check that each must pass."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, GetPydanticSchema, TypeAdapter, ValidationError, with_config
from pydantic_core import to_json
from pydantic_core.core_schema import custom_error_schema
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

REPLAY_FORMAT = 1
LONGEST_NAME = 200
MAX_TEXT_LENGTH = 10_000
MAX_SHAPES = 2000
MAX_POINTS = 2000
MAX_PICTURES = 16
MAX_PICTURE_SIDE = 640  # pixels
MAX_SEATS = 1000
MOST_NAMES = 200  # reward terms, stats, heads or dimensions
MOST_LIKELY = 4
MOST_SEARCHED = 16
MAX_FRAMES = 20_000
MAX_LINE_BYTES = 1 << 20
MAX_SECONDS = 86_400

Record = dict[str, Any]  # a header or a frame

_BAD_COLOUR = 'it must be a team\'s number, "#rrggbb" or "#rrggbbaa"'
_strict = with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))
_Name = Annotated[str, Field(max_length=LONGEST_NAME)]
_Hex = Annotated[str, Field(pattern=r"^#([0-9a-fA-F]{2}){3,4}$")]
_Index = Annotated[int, Field(ge=0, lt=MAX_SEATS)]
_Colour = Annotated[
    _Index | _Hex,
    GetPydanticSchema(lambda kind, build: custom_error_schema(build(kind), "colour", custom_error_message=_BAD_COLOUR)),
]
_Integer = Annotated[int, Field(gt=-(2**53), lt=2**53)]
_Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
_Size = Annotated[float, Field(ge=0, le=1e9)]
_Fraction = Annotated[float, Field(ge=0, le=1)]
_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_NamedNumbers = Annotated[dict[_Name, float], Field(max_length=MOST_NAMES)]
_Numbers = Annotated[list[float], Field(max_length=MOST_NAMES)]


class _Solid(TypedDict):
    x: _Coordinate
    y: _Coordinate
    colour: _Colour
    angle: NotRequired[_Coordinate]
    filled: NotRequired[bool]
    id: NotRequired[_Integer]
    seat: NotRequired[_Index]
    bar: NotRequired[_Fraction]
    z: NotRequired[_Coordinate]
    label: NotRequired[_Name]
    choices: NotRequired[Annotated[list[_Integer], Field(max_length=MAX_POINTS)]]


@_strict
class _Disc(_Solid):
    kind: Literal["disc"]
    radius: _Size


@_strict
class _Box(_Solid):
    kind: Literal["box"]
    length: _Size
    width: _Size


@_strict
class _Line(TypedDict):
    kind: Literal["line"]
    points: Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=2, max_length=MAX_POINTS)]
    colour: _Colour
    width: NotRequired[_Size]
    filled: NotRequired[bool]


@_strict
class _Text(TypedDict):
    kind: Literal["text"]
    x: _Coordinate
    y: _Coordinate
    text: _Name
    size: _Size
    colour: _Colour


_Shape = Annotated[_Disc | _Box | _Line | _Text, Field(discriminator="kind")]
_Shapes = Annotated[list[_Shape], Field(max_length=MAX_SHAPES, fail_fast=True)]


@_strict
class _Picture(TypedDict):
    seat: NotRequired[_Index]
    width: Annotated[int, Field(ge=1, le=MAX_PICTURE_SIDE)]
    height: Annotated[int, Field(ge=1, le=MAX_PICTURE_SIDE)]
    src: Annotated[str, Field(pattern=r"^data:image/(jpeg|png);base64,[A-Za-z0-9+/]+={0,2}$")]


@_strict
class _Action(TypedDict):
    head: _Name
    taken: _Name
    chance: NotRequired[_Fraction]
    likeliest: NotRequired[Annotated[list[tuple[_Name, _Fraction]], Field(max_length=MOST_LIKELY)]]
    searched: NotRequired[Annotated[list[tuple[_Name, _Integer, float]], Field(max_length=MOST_SEARCHED)]]
    mean: NotRequired[_Numbers]
    spread: NotRequired[_Numbers]


@_strict
class _Agent(TypedDict):
    seat: _Index
    value: NotRequired[float]
    rewards: NotRequired[_NamedNumbers]
    actions: NotRequired[Annotated[list[_Action], Field(max_length=MOST_NAMES, fail_fast=True)]]


@_strict
class _Outcome(TypedDict):
    status: Literal["terminated", "truncated", "aborted"]
    ranks: Annotated[list[_Integer], Field(max_length=MAX_SEATS)]
    stats: _NamedNumbers
    reason: NotRequired[_Name]
    chips: NotRequired[Annotated[list[float], Field(max_length=MAX_SEATS)]]


@_strict
class _Frame(TypedDict, total=False):
    seconds: _Seconds
    caption: _Name
    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
    shapes: _Shapes
    pictures: Annotated[list[_Picture], Field(max_length=MAX_PICTURES)]
    agents: Annotated[list[_Agent], Field(max_length=MAX_SEATS, fail_fast=True)]
    outcome: _Outcome


@_strict
class _Team(TypedDict):
    name: _Name
    colour: _Hex


@_strict
class _Seat(TypedDict):
    team: _Index
    player: _Name


@_strict
class _Header(TypedDict):
    format: Literal[1]
    game: _Name
    mode: _Name
    seed: _Integer
    created: _Integer
    steps: _Integer | None
    rated: bool
    bounds: tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate] | None
    background: _Hex
    backdrop: _Shapes
    teams: Annotated[list[_Team], Field(min_length=1, max_length=MAX_SEATS)]
    seats: Annotated[list[_Seat], Field(min_length=1, max_length=MAX_SEATS)]
    rewards: Annotated[list[_Name], Field(max_length=MOST_NAMES)]
    clock_start: NotRequired[_Coordinate]
    frames: NotRequired[Annotated[int, Field(ge=1, le=MAX_FRAMES)]]
    seconds: NotRequired[_Seconds | None]
    outcome: NotRequired[_Outcome | None]


_HEADER, _FRAME = TypeAdapter(_Header), TypeAdapter(_Frame)


class BadRecordError(ValueError):
    """The message says where in the record, and what is wrong there."""


def line_of(record: Record) -> bytes:
    line = to_json(record) + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise BadRecordError(f"a frame or the stage takes over {MAX_LINE_BYTES >> 20} MiB")
    return line


def check_header(text: bytes) -> None:
    header = _checked(_HEADER, text)
    if header["bounds"]:
        left, bottom, right, top = header["bounds"]
        if min(right - left, top - bottom) < 1e-6:
            raise BadRecordError("bounds: they must be left, bottom, right and top, in that order")
    if any(seat["team"] >= len(header["teams"]) for seat in header["seats"]):
        raise BadRecordError("seats: one is of a team that the match does not have")
    _check_references({"shapes": header["backdrop"], "outcome": header.get("outcome")}, header)


def check_frame(text: bytes, header: Record) -> None:
    _check_references(_checked(_FRAME, text), header)


def _checked(adapter: TypeAdapter[Any], text: bytes) -> Record:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        location = ".".join(str(part) for part in problem["loc"])
        message = f"{location}: {problem['msg']}".removeprefix(": ")  # it may quote the file, so escape it
        raise BadRecordError(message[:LONGEST_NAME].encode("unicode_escape").decode()) from None


def _check_references(frame: Record, header: Record) -> None:
    shapes, teams, seats = frame.get("shapes", ()), len(header["teams"]), len(header["seats"])
    if shapes and not header["bounds"]:
        raise BadRecordError("shapes: the stage has no bounds to draw them in")
    if any(isinstance(shape["colour"], int) and shape["colour"] >= teams for shape in shapes):
        raise BadRecordError(f"shapes: a colour is a team's number, but the teams are 0 to {teams - 1}")
    for key in ("shapes", "pictures", "agents"):
        if any(entry.get("seat", 0) >= seats for entry in frame.get(key, ())):
            raise BadRecordError(f"{key}: one names a seat, but the seats are 0 to {seats - 1}")
    outcome = frame.get("outcome")
    if outcome and len(outcome["ranks"]) != (0 if outcome["status"] == "aborted" else teams):
        raise BadRecordError("outcome: there must be a rank for each team")
    if outcome and "chips" in outcome and len(outcome["chips"]) != teams:
        raise BadRecordError("outcome: there must be chips for each team")
