"""TorchCraft's replay files, `.tcr`, plain or compressed. Frames are read one at a time, as a stream."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import zstandard

from sparring.core.errors import BadMessageError, SparringError
from sparring.core.files import write_output
from sparring.games.starcraft.protocol import flat
from sparring.games.starcraft.protocol.diffs import FrameDiff, apply_diff, can_diff, make_diff
from sparring.games.starcraft.protocol.frames import Frame
from sparring.games.starcraft.protocol.messages import HandshakeServer

MOST_FRAMES = 1_000_000
LARGEST_BYTES = 2 << 30  # after decompression
_LONGEST_SIDE, _LARGEST_AREA = 10_000, 2048 * 2048  # in walktiles; the game's largest map is 1024 by 1024
_LARGEST_WINDOW_BYTES = 32 << 20
_MOST_PLAYERS = 256
_SMALLEST_FRAME_BYTES = 12
_TEXT_FRAME = re.compile(rb"\d\d+ |\d [\d-]")  # as a length, any of these would be over 2 MB
_WALKABLE, _BUILDABLE, _HEIGHT, _START = 0, 1, 2, 5  # bits of a walktile


@dataclass(frozen=True, eq=False)
class Terrain:
    """Each layer is uint8 [height, width], in walktiles."""

    walkable: np.ndarray
    buildable: np.ndarray
    ground_height: np.ndarray
    start_locations: tuple[tuple[int, int], ...] = ()  # x, y

    @classmethod
    def of(cls, game: HandshakeServer) -> Self:
        """The terrain of a `State.game`."""
        layers = (game.walkable_data, game.buildable_data, game.ground_height_data)
        walkable, buildable, height = (np.frombuffer(data, np.uint8).reshape(game.map_size[::-1]) for data in layers)
        return cls(walkable, buildable, height, tuple((x, y) for x, y in game.start_locations))


@dataclass(frozen=True)
class Replay:
    """A replay file. Iterating over it yields its frames, and reads the file each time."""

    path: Path
    compressed: bool
    keyframe: int  # frames from one full frame to the next; 0 if all are full
    terrain: Terrain
    frame_count: int
    most_units: dict[int, int]  # of each player in any frame; often empty

    def __len__(self) -> int:
        return self.frame_count

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, start: int = 0) -> Iterator[Frame]:
        """Yields the frames from `start` on. Decoding begins at the last full frame before it."""
        interval, frame = self.keyframe or 1, Frame({}, {}, {})
        with _reading(self.path) as stream:
            stream.header()
            for number, data in enumerate(stream.frames(self.frame_count)):
                if number < start - start % interval:
                    continue
                try:
                    is_diff = number % interval
                    frame = apply_diff(frame, flat.decode(FrameDiff, data)) if is_diff else flat.decode(Frame, data)
                except BadMessageError as error:
                    raise BadMessageError(f"frame {number} is malformed: {error}") from None
                if number >= start:
                    yield frame


def read_replay(path: str | os.PathLike[str]) -> Replay:
    """Checks the file's layout from end to end. A frame's content is checked when that frame is read."""
    with _reading(Path(path)) as stream:
        keyframe, terrain, count = stream.header()
        for _ in stream.frames(count):
            pass
        players = stream.number("the number of players", 0, _MOST_PLAYERS)
        most = {stream.number("a player", -1): stream.number("a count of units", 0) for _ in range(players)}
        return Replay(Path(path).absolute(), stream.compressed, keyframe, terrain, count, most)


class ReplayWriter:
    """`keyframe` is the interval between full frames: 0 makes all of them full, and -1 only the first."""

    def __init__(self, terrain: Terrain, keyframe: int = -1) -> None:
        if not -1 <= keyframe <= MOST_FRAMES + 1:
            raise SparringError(f"the key-frame interval is {keyframe}; it must be from -1 to {MOST_FRAMES + 1:,}")
        height, width = terrain.walkable.shape
        if not (1 <= height <= _LONGEST_SIDE and 1 <= width <= _LONGEST_SIDE and height * width <= _LARGEST_AREA):
            raise SparringError(f"a replay cannot hold a map of {width} by {height} walktiles")
        flags = (terrain.walkable != 0) << _WALKABLE | (terrain.buildable != 0) << _BUILDABLE
        tiles = (flags | (terrain.ground_height & 7) << _HEIGHT).astype(np.uint8)
        for x, y in terrain.start_locations:
            if 0 <= x < width and 0 <= y < height:
                tiles[y, x] |= 1 << _START
        self._map = b"%d %d " % (height, width) + tiles.tobytes()
        self._keyframe = keyframe
        self._frames = bytearray()
        self._last: Frame | None = None
        self._most_units: dict[int, int] = {}
        self._saved: set[Path] = set()
        self.frame_count = 0

    @property
    def is_full(self) -> bool:
        room = LARGEST_BYTES - len(self._map) - len(self._frames)
        return self.frame_count >= MOST_FRAMES or room < 2 * flat.LARGEST_BYTES

    def add(self, frame: Frame) -> None:
        if self.is_full:
            raise SparringError(f"a replay holds at most {MOST_FRAMES:,} frames and 2 GiB; save it and begin another")
        if self._last is None or (self._keyframe >= 0 and self.frame_count % (self._keyframe or 1) == 0):
            data = flat.encode(frame)
        elif can_diff(self._last, frame):
            data = flat.encode(make_diff(self._last, frame))
        else:
            raise SparringError(f"frame {self.frame_count} is of another map than the one before; begin a new replay")
        self._frames += len(data).to_bytes(8, "little") + data
        self._last, self.frame_count = frame, self.frame_count + 1
        for player, units in frame.units.items():
            self._most_units[player] = max(self._most_units.get(player, 0), len(units))

    def save(self, path: str | os.PathLike[str], *, compressed: bool = True, force: bool = False) -> None:
        """Writes the replay. An existing file is replaced only if this writer saved it, or with `force`."""
        file = Path(path).absolute()
        force = force or file in self._saved
        if os.path.lexists(file) and not force:
            raise SparringError(f"{path} exists already; choose another name, or pass force=True to replace it")
        interval = self.frame_count + 1 if self._keyframe < 0 else self._keyframe
        players = list(self._most_units.items())[:_MOST_PLAYERS]
        tail = b"%d " % len(players) + b"".join(b"%d %d " % pair for pair in players)
        head = b"0 %d " % interval if interval else b""
        data = b"".join((head, self._map, b"%d " % self.frame_count, self._frames, tail))
        write_output(file, zstandard.ZstdCompressor(level=5).compress(data) if compressed else data, force=force)
        self._saved.add(file)


class _Stream:
    def __init__(self, file: BinaryIO, compressed: bool) -> None:
        self.compressed = compressed
        self._file = file
        self._bytes_left = LARGEST_BYTES

    def take(self, size: int, what: str) -> bytes:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise BadMessageError("it holds over 2 GiB")
        data = self._file.read(size)
        if len(data) < size:
            raise BadMessageError(f"it ends in the middle of {what}")
        return data

    def number(self, what: str, low: int, high: int = 2**31 - 1) -> int:
        text = b""
        while len(text) < 12 and (letter := self.take(1, what)) != b" ":
            text += letter
        if not text.removeprefix(b"-").isdigit():
            raise BadMessageError(f"{what} is not a number")
        if not low <= int(text) <= high:
            raise BadMessageError(f"{what} is {int(text):,}, and must be from {low} to {high:,}")
        return int(text)

    def header(self) -> tuple[int, Terrain, int]:
        keyframe, height = 0, self.number("the map's height", 0, _LONGEST_SIDE)
        if height == 0:
            keyframe = self.number("the key-frame interval", 0)
            height = self.number("the map's height", 1, _LONGEST_SIDE)
        width = self.number("the map's width", 1, min(_LONGEST_SIDE, _LARGEST_AREA // height))
        tiles = np.frombuffer(self.take(height * width, "the map"), np.uint8).reshape(height, width)
        starts = tuple(map(tuple, np.argwhere(tiles.T >> _START & 1)[:_MOST_PLAYERS].tolist()))
        terrain = Terrain(tiles >> _WALKABLE & 1, tiles >> _BUILDABLE & 1, tiles >> _HEIGHT & 7, starts)
        return keyframe, terrain, self.number("the number of frames", 0, MOST_FRAMES)

    def frames(self, count: int) -> Iterator[bytes]:
        for number in range(count):
            prefix = self.take(8, f"frame {number}")
            if number == 0 and _TEXT_FRAME.match(prefix):
                raise SparringError("its frames are text, as TorchCraft 1.3 wrote them; only those of 1.4 can be read")
            size = int.from_bytes(prefix, "little")
            if not _SMALLEST_FRAME_BYTES <= size <= flat.LARGEST_BYTES:
                raise BadMessageError(f"frame {number} claims to have {size:,} bytes")
            yield self.take(size, f"frame {number}")


@contextmanager
def _reading(path: Path) -> Iterator[_Stream]:
    try:
        if path.exists() and not path.is_file():  # opening a pipe could wait for ever
            raise SparringError("it is not a plain file")
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            compressed = file.peek(4).startswith(zstandard.FRAME_HEADER)
            if compressed:
                unpacker = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW_BYTES)
                reader = unpacker.stream_reader(file, read_across_frames=True)
                file = stack.enter_context(io.BufferedReader(reader))
            yield _Stream(file, compressed)
    except (BadMessageError, zstandard.ZstdError) as error:
        raise SparringError(f"{path} is damaged, or is no TorchCraft replay: {error}") from None
    except SparringError as error:
        raise SparringError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None
