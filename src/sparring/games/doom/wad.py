"""Reads which maps a WAD holds. The engine accepts a wrong name or an unfit map, and then hangs or crashes."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sparring.core.errors import SparringError

_HEADER, _ENTRY = struct.Struct("<4sii"), struct.Struct("<ii8s")
_MAX_LUMPS, _MAX_LUMP_BYTES = 1 << 20, 1 << 27
_MAP_LUMPS = 12  # the most lumps that follow a binary map's marker
_DEATHMATCH_START = 11
# These unpack only the type of a map object, which Doom calls a thing.
_DOOM_THING, _HEXEN_THING = struct.Struct("<6xh2x"), struct.Struct("<10xh8x")
_TEXT_NOISE = re.compile(rb'"(?:[^"\\]|\\.)*+"?|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)  # strings and comments
_TEXT_THING = re.compile(rb"\bthing\s*\{([^{}]*)\}", re.IGNORECASE)
_TEXT_START = re.compile(rb"\btype\s*=\s*%d\s*;" % _DEATHMATCH_START, re.IGNORECASE)


@dataclass(frozen=True)
class Wad:
    is_game: bool  # a complete game (IWAD), not an add-on
    starts: dict[str, int]  # the number of deathmatch starts, by map name in lower case


def read_wad(path: Path) -> Wad:
    try:
        with path.open("rb") as file:
            return _read(file)
    except OSError as error:
        raise SparringError(f"cannot read the WAD {path}: {error.strerror}") from None
    except (ValueError, struct.error):
        raise SparringError(f"{path} is cut off, damaged or not a WAD file; unpack it if it is an archive") from None


def _read(file: BinaryIO) -> Wad:
    def read_at(offset: int, size: int) -> bytes:
        if offset < 0 or not 0 <= size <= _MAX_LUMP_BYTES:
            raise ValueError
        file.seek(offset)
        data = file.read(size)
        if len(data) < size:
            raise ValueError
        return data

    kind, count, offset = _HEADER.unpack(read_at(0, _HEADER.size))
    if kind not in (b"IWAD", b"PWAD") or count > _MAX_LUMPS:
        raise ValueError
    entries = list(_ENTRY.iter_unpack(read_at(offset, count * _ENTRY.size)))
    names = [name.partition(b"\0")[0].decode("latin-1").lower() for *_, name in entries]
    starts = {}
    for index, name in enumerate(names[1:], 1):
        if name == "textmap":
            things = _TEXT_THING.findall(_TEXT_NOISE.sub(b" ", read_at(*entries[index][:2])))
            starts[names[index - 1]] = sum(bool(_TEXT_START.search(thing)) for thing in things)
        elif name == "things":
            following = names[index + 1 : index + _MAP_LUMPS]
            own = following[: min((following.index(n) for n in ("things", "textmap") if n in following), default=None)]
            thing, data = _HEXEN_THING if "behavior" in own else _DOOM_THING, read_at(*entries[index][:2])
            kinds = thing.iter_unpack(data[: len(data) - len(data) % thing.size])
            starts[names[index - 1]] = sum(kind == _DEATHMATCH_START for (kind,) in kinds)
    return Wad(kind == b"IWAD", starts)
