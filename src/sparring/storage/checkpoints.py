"""Checkpoints are numbered policy files that also hold what `resume` needs."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from sparring.core.errors import DiskFullError
from sparring.core.files import discard, write_atomically
from sparring.storage.folder import POLICY_SUFFIX, RunFolder


def checkpoint_name(number: int) -> str:
    return f"{number:08d}{POLICY_SUFFIX}"


def number_of(name: str) -> int:
    return int(name.removesuffix(POLICY_SUFFIX))


def newest_first(names: Iterable[str]) -> list[str]:
    numbered = [name for name in names if name.endswith(POLICY_SUFFIX) and name.removesuffix(POLICY_SUFFIX).isdecimal()]
    return sorted(numbered, key=number_of, reverse=True)


def checkpoints_of(folder: RunFolder) -> list[str]:
    """Their names, the newest first."""
    return newest_first(path.name for path in folder.checkpoints.glob("*"))


def newest_number(names: Iterable[str]) -> int:
    return max(map(number_of, newest_first(names)), default=0)


def is_whole(path: Path) -> bool:
    """Whether a policy file is there, and as long as its header says. A file that cannot be read raises `OSError`."""
    return _whole_header(path) is not None


def steps_in(path: Path) -> int | None:
    """Of the run, when a checkpoint was written. None if it is gone or cut off."""
    with suppress(LookupError, TypeError, ValueError):
        return int(json.loads((_whole_header(path) or {})["__metadata__"]["sparring"])["notes"]["steps"])
    return None


def thinned_out(numbers: Iterable[int], keep: int, stage_ends: Collection[int]) -> list[int]:
    """Those to delete. One goes if the gap that it leaves is no longer than that gap is old.

    So the number of those that stay grows with the logarithm of the run's length.
    """
    ordered, kept = sorted(numbers), [0]
    dropped: list[int] = []
    for number, following in pairwise(ordered[: 1 - keep]):
        is_spare = number not in stage_ends and following - kept[-1] <= ordered[-1] - following
        (dropped if is_spare else kept).append(number)
    return dropped


def write_checkpoint(folder: RunFolder, number: int, data: bytes) -> None:
    write_atomically(folder.checkpoints / checkpoint_name(number), data)


def save_checkpoint(folder: RunFolder, data: bytes, keep: int, stage_ends: Collection[int] = ()) -> int:
    """Returns its number. On a full disk the oldest makes room, but never the last, or the end of a stage."""
    earlier = checkpoints_of(folder)
    number = newest_number(earlier) + 1
    whole: dict[int, str] = {}
    cut_off: dict[int, str] = {}
    for name in earlier:
        with suppress(OSError):  # it may be sound, so it stays
            (whole if is_whole(folder.checkpoints / name) else cut_off)[number_of(name)] = name
    spare = [other for other in list(whole)[1:] if other not in stage_ends]
    folder.checkpoints.mkdir(exist_ok=True)
    while True:
        try:
            write_checkpoint(folder, number, data)
            break
        except DiskFullError:
            if not spare:
                raise
            discard(folder.checkpoints / whole.pop(spare.pop()))
    for name in (*cut_off.values(), *map(whole.__getitem__, thinned_out([*whole, number], keep, stage_ends))):
        discard(folder.checkpoints / name)
    return number


def _whole_header(path: Path) -> dict[str, Any] | None:
    """The library's own check will not do: it reports any failure to open a file as its absence."""
    try:
        with path.open("rb") as file:
            size, header_bytes = path.stat().st_size, int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(size, header_bytes)))
        ends = [entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"]
        return header if size == 8 + header_bytes + max(ends) else None
    except (FileNotFoundError, AttributeError, LookupError, TypeError, ValueError):
        return None
