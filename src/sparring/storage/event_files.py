"""Writes and thins TensorBoard's event files.

`SummaryWriter` is not used, because on a full disk its thread dies and its queue blocks for ever.
"""

import os
import struct
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from sparring.core.files import PARTIAL_SUFFIX, discard, write_atomically
from sparring.storage.thinning import bucket_steps, rows_to_keep

PICTURE_BYTES = 4_000_000  # the total size of the pictures that thinning keeps
_SUFFIX = ".sparring"
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
_HEAD_BYTES = _LENGTH.size + _CHECKSUM.size


def new_file_name() -> str:
    """The name holds the time, because TensorBoard reads files in the order of their names."""
    return f"events.out.tfevents.{time.time():.6f}{_SUFFIX}"


def file_header(steps: int) -> bytes:
    """The first records of a file. They make TensorBoard discard what it has read for `steps` and later."""
    return record(0, file_version="brain.Event:2") + record(steps, session_log={"status": "START"})


def record(steps: int, **content: Any) -> bytes:
    data = Event(wall_time=time.time(), step=steps, **content).SerializeToString()
    length = _LENGTH.pack(len(data))
    return length + _CHECKSUM.pack(masked_crc32c(length)) + data + _CHECKSUM.pack(masked_crc32c(data))


def own_files(folder: Path) -> list[Path]:
    """The files that sparring wrote, oldest first. Their suffix or header tells them from other programs' files."""
    paths = sorted(path for path in folder.glob("events.out.tfevents.*") if path.is_file())
    return [
        path
        for path in paths
        if path.suffix == _SUFFIX or any(event.HasField("session_log") for _, event in islice(_read(path), 1, 2))
    ]


def thin(folder: Path, last_steps: int) -> str:
    """Merges and thins the trainer's files into a new one, and returns its name. The old ones are deleted last."""
    paths = own_files(folder)
    current: dict[int, int] = {}  # the steps of each summary that TensorBoard shows, by its number
    picture_bytes: dict[int, int] = {}
    for number, (data, event) in enumerate(_read(*paths)):
        if event.HasField("session_log"):  # from a resume, or a thinning that was killed before its deletions
            current = {earlier: steps for earlier, steps in current.items() if steps < event.step}
        elif event.summary.value:
            current[number] = event.step
            if event.summary.value[0].HasField("image"):
                picture_bytes[number] = len(data)
    rows = (
        (number, event.step, {value.tag: value.simple_value for value in event.summary.value})
        for number, (_, event) in enumerate(_read(*paths))
        if number in current and number not in picture_bytes
    )
    width = bucket_steps(last_steps, max(1, PICTURE_BYTES // max(picture_bytes.values(), default=1)))
    last_pictures = {current[number] // width: number for number in picture_bytes if number in current}
    kept = rows_to_keep(rows, last_steps) | {*last_pictures.values()}
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        discard(partial)
    # The temporary name lacks "tfevents", because TensorBoard reads any file whose name has it.
    temporary, name = folder / f".thinned{PARTIAL_SUFFIX}", new_file_name()
    write_atomically(
        temporary, file_header(0) + b"".join(data for n, (data, _) in enumerate(_read(*paths)) if n in kept)
    )
    temporary.replace(folder / name)
    for path in paths[:-1]:
        discard(path)
    os.truncate(paths[-1], 0)  # deleting it would stall a TensorBoard that is reading it
    return name


def _read(*paths: Path) -> Iterator[tuple[bytes, Any]]:
    """Yields each record with its event. It stops reading a file where that is cut off or damaged."""
    for path in paths:
        size = path.stat().st_size
        with path.open("rb") as file:
            while len(head := file.read(_HEAD_BYTES)) == _HEAD_BYTES:
                length = _LENGTH.unpack_from(head)[0] + _CHECKSUM.size
                if file.tell() + length > size:
                    break
                body = file.read(length)
                try:
                    yield head + body, Event.FromString(body[: -_CHECKSUM.size])
                except DecodeError:
                    break
