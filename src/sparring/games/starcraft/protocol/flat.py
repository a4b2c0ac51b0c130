"""FlatBuffers to and from named tuples, whose annotations are the schema. Each field takes the next slot.

The `flatbuffers` package writes. It has no verifier, so reading is done here, with every offset checked.
"""

import struct
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar

import flatbuffers
import numpy as np
from flatbuffers import number_types

from sparring.core.errors import BadMessageError

LARGEST_BYTES = 16 << 20  # the handshake of the game's largest map takes 3 MiB
MOST_PARTS = 200_000  # entries of vectors; the game has at most 1,700 units, and a new one takes about 100
_PARTS_OF_A_TABLE = 8

Long = Annotated[int, "q"]
Unsigned = Annotated[int, "I"]
SignedBytes = Annotated[tuple[int, ...], "b"]
UNION = "union"  # annotates `A | B | None`: tags count from 1, and the tag takes a slot of its own

T = TypeVar("T")
_LETTERS = {int: "i", float: "d", bool: "?"}
_WRITTEN_AS = {
    "i": number_types.Int32Flags,
    "I": number_types.Uint32Flags,
    "q": number_types.Int64Flags,
    "d": number_types.Float64Flags,
    "?": number_types.BoolFlags,
    "B": number_types.Uint8Flags,
}
_STRUCTS: set[type] = set()
_OFFSET = struct.Struct("<I").unpack_from
_SIGNED_OFFSET = struct.Struct("<i").unpack_from


def inline(kind: type[T]) -> type[T]:
    """Marks a named tuple of 32-bit numbers as a struct, not a table."""
    _STRUCTS.add(kind)
    return kind


def decode(kind: Callable[..., T], data: bytes) -> T:
    """Raises `BadMessageError` unless `data` holds such a table. Time and memory are bounded whatever it holds."""
    if len(data) > LARGEST_BYTES:
        raise BadMessageError(f"it has {len(data):,} bytes, and the limit is {LARGEST_BYTES:,}")
    try:
        return _table(kind).read(_Source(data, len(data)), 0)
    except struct.error:
        raise BadMessageError("it is cut short, or an offset in it leads past its end") from None


def encode(table: tuple) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(_write_table(builder, table))
    return bytes(builder.Output())


@dataclass
class _Source:
    """A buffer with a budget for reads. Many offsets can point at one large object, so its size is no bound."""

    data: bytes
    bytes_left: int
    parts_left: int = MOST_PARTS

    def spend(self, size: int, parts: int) -> None:
        self.bytes_left -= size
        self.parts_left -= parts
        if self.bytes_left < 0:
            raise BadMessageError("its vectors claim more bytes than it has")
        if self.parts_left < 0:
            raise BadMessageError(f"it has over {MOST_PARTS:,} parts")

    def vector(self, place: int, width: int, parts_each: int) -> tuple[int, int]:
        """The start and the length of the vector that the offset at `place` leads to."""
        start = place + _OFFSET(self.data, place)[0] + 4
        (count,) = _OFFSET(self.data, start - 4)
        if start + count * width > len(self.data):
            raise BadMessageError(f"it is cut short, or a vector's length, {count:,}, is wrong")
        self.spend(count * width, count * parts_each)
        return start, count


class _Field(NamedTuple):
    default: Any
    read: Callable[[_Source, int], Any]  # from the field's place in its table
    write: Callable[[flatbuffers.Builder, Any], int] | None = None  # gives an offset; None for a number
    letter: str = ""  # of a number
    is_struct: bool = False
    members: tuple[Any, ...] = ()  # of a union


def _number(letter: str) -> _Field:
    unpack = struct.Struct(f"<{letter}").unpack_from
    return _Field(unpack(bytes(8))[0], lambda source, place: unpack(source.data, place)[0], letter=letter)


def _read_bytes(source: _Source, place: int) -> bytes:
    start, count = source.vector(place, 1, 0)
    return source.data[start : start + count]


def _read_text(source: _Source, place: int) -> str:
    return _read_bytes(source, place).decode(errors="replace")  # the game's own names are in local code pages


def _numbers(letter: str) -> _Field:
    def read(source: _Source, place: int) -> tuple[int, ...]:
        start, count = source.vector(place, struct.calcsize(letter), 1)
        return struct.unpack_from(f"<{count}{letter}", source.data, start)

    return _Field((), read, lambda builder, values: builder.CreateNumpyVector(np.array(values, f"<{letter}")))


def _write_struct(builder: flatbuffers.Builder, value: tuple[int, ...]) -> int:
    for number in reversed(value):
        builder.PrependInt32(number)
    return builder.Offset()


def _struct(kind: Any, *, optional: bool) -> _Field:
    unpack = struct.Struct(f"<{len(kind._fields)}i").unpack_from
    default = None if optional else kind._make([0] * len(kind._fields))
    return _Field(default, lambda source, place: kind._make(unpack(source.data, place)), _write_struct, is_struct=True)


def _vector(item: _Field, width: int) -> _Field:
    def read(source: _Source, place: int) -> tuple[Any, ...]:
        start, count = source.vector(place, width, 1 if item.is_struct else _PARTS_OF_A_TABLE)
        return tuple([item.read(source, at) for at in range(start, start + count * width, width)])

    def write(builder: flatbuffers.Builder, values: Any) -> int:
        assert item.write
        entries = values if item.is_struct else [item.write(builder, value) for value in values]
        builder.StartVector(width, len(entries), 4)
        for entry in reversed(entries):
            _write_struct(builder, entry) if item.is_struct else builder.PrependUOffsetTRelative(entry)
        return builder.EndVector()

    return _Field((), read, write)


def _by_player(value: _Field) -> _Field:
    """A dict, which travels as a vector of tables of a key and a value."""
    pairs = _vector(_record([_number("i"), value], tuple), 4)
    write = pairs.write
    assert write
    return _Field({}, lambda *at: dict(pairs.read(*at)), lambda builder, table: write(builder, table.items()))


def _record(fields: list[_Field], make: Callable[[list[Any]], Any]) -> Any:
    slots = len(fields) + sum(bool(field.members) for field in fields)

    def read(source: _Source, place: int) -> Any:
        data = source.data
        table = place + _OFFSET(data, place)[0]
        vtable = table - _SIGNED_OFFSET(data, table)[0]
        if vtable < 0 or (size := struct.unpack_from("<H", data, vtable)[0]) < 4 or table == place:
            raise BadMessageError("a table in it has no valid layout")
        present = min(slots, size // 2 - 2)  # a newer protocol may have more
        offsets = iter(struct.unpack_from(f"<{present}H", data, vtable + 4))
        values = []
        for field in fields:
            offset = next(offsets, 0)
            if field.members:
                tag, offset = struct.unpack_from("B", data, table + offset)[0] if offset else 0, next(offsets, 0)
                if tag > len(field.members):
                    raise BadMessageError(f"it holds a kind of table, number {tag}, that the protocol does not have")
                values.append(_table(field.members[tag - 1]).read(source, table + offset) if tag and offset else None)
            else:
                values.append(field.read(source, table + offset) if offset else field.default)
        return make(values)

    def write(builder: flatbuffers.Builder, values: Any) -> int:
        entries: list[tuple[_Field, Any]] = []
        for field, value in zip(fields, values, strict=True):
            if field.members:
                entries.append((_TAG, 0 if value is None else field.members.index(type(value)) + 1))
            is_apart = field.write and not field.is_struct and value is not None
            entries.append((field, field.write(builder, value) if field.write and is_apart else value))
        builder.StartObject(slots)
        for slot, (field, value) in enumerate(entries):
            if value is None:
                continue
            if field.letter:
                builder.PrependSlot(_WRITTEN_AS[field.letter], slot, value, 0)
            elif field.is_struct:
                builder.PrependStructSlot(slot, _write_struct(builder, value), 0)
            else:
                builder.PrependUOffsetTRelativeSlot(slot, value, 0)
        return builder.EndObject()

    return _Field(make([field.default for field in fields]), read, write)


_TAG = _number("B")


@cache
def _table(kind: Any) -> Any:
    return _record([_field(hint) for hint in typing.get_type_hints(kind, include_extras=True).values()], kind._make)


def _write_table(builder: flatbuffers.Builder, table: Any) -> int:
    return _table(table.__class__).write(builder, table)


def _field(hint: Any) -> _Field:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated and parts[1] == UNION:
        return _Field(None, _read_bytes, _write_table, members=typing.get_args(parts[0])[:-1])
    if origin is Annotated:
        return _number(parts[1]) if parts[0] is int else _numbers(parts[1])
    if origin is dict:
        return _by_player(_field(parts[1]))
    if origin is tuple:
        if parts[0] is int:
            return _numbers("i")
        return _vector(_field(parts[0]), 4 * len(parts[0]._fields) if parts[0] in _STRUCTS else 4)
    kind, optional = (parts[0], True) if parts else (hint, False)  # `X | None` is left out when it is None
    if kind is str:
        return _Field(None if optional else "", _read_text, lambda builder, text: builder.CreateString(text))
    if kind is bytes:
        return _Field(b"", _read_bytes, lambda builder, data: builder.CreateByteVector(data))
    if kind in _LETTERS:
        return _number(_LETTERS[kind])
    return _struct(kind, optional=optional) if kind in _STRUCTS else _table(kind)
