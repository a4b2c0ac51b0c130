"""Checkpoints are numbered policy files that also hold what `resume` needs."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from safetensors import SafetensorError, safe_open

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
    """The names of the run's checkpoints, newest first."""
    return newest_first(path.name for path in folder.checkpoints.glob("*"))


def newest_number(names: Iterable[str]) -> int:
    return max(map(number_of, newest_first(names)), default=0)


def is_whole(path: Path) -> bool:
    """Whether a policy file exists and is as long as its header says. A file that cannot be read raises `OSError`."""
    return _read_metadata(path) is not None


def steps_in(path: Path) -> int | None:
    """The run's step count when the checkpoint was written, or None if the file is missing or cut off."""
    with suppress(LookupError, TypeError, ValueError):
        return int(json.loads((_read_metadata(path) or {})["sparring"])["notes"]["steps"])
    return None


def checkpoints_to_prune(numbers: Iterable[int], keep: int, stage_ends: Collection[int]) -> list[int]:
    """Picks older checkpoints to delete. One is deleted if the gap that this leaves is no longer than the gap's age.

    The number of checkpoints that remain thus grows with the logarithm of the run's length.
    """
    ordered, kept = sorted(numbers), [0]
    dropped: list[int] = []
    for number, following in pairwise(ordered[: 1 - keep]):
        is_deletable = number not in stage_ends and following - kept[-1] <= ordered[-1] - following
        (dropped if is_deletable else kept).append(number)
    return dropped


def write_checkpoint(folder: RunFolder, number: int, data: bytes) -> None:
    write_atomically(folder.checkpoints / checkpoint_name(number), data)


def save_checkpoint(folder: RunFolder, data: bytes, keep: int, stage_ends: Collection[int] = ()) -> int:
    """Writes the next checkpoint, prunes older ones, and returns its number.

    On a full disk the oldest are deleted to make room, but never the newest, or the last of a stage.
    """
    earlier = checkpoints_of(folder)
    number = newest_number(earlier) + 1
    whole: dict[int, str] = {}
    cut_off: dict[int, str] = {}
    for name in earlier:
        with suppress(OSError):  # a file that cannot be read just now may be intact, so it is kept
            (whole if is_whole(folder.checkpoints / name) else cut_off)[number_of(name)] = name
    deletable = [other for other in list(whole)[1:] if other not in stage_ends]
    folder.checkpoints.mkdir(exist_ok=True)
    while True:
        try:
            write_checkpoint(folder, number, data)
            break
        except DiskFullError:
            if not deletable:
                raise
            discard(folder.checkpoints / whole.pop(deletable.pop()))
    for name in (*cut_off.values(), *map(whole.__getitem__, checkpoints_to_prune([*whole, number], keep, stage_ends))):
        discard(folder.checkpoints / name)
    return number


def _read_metadata(path: Path) -> dict[str, str] | None:
    """None if the file is missing or cut off. An unreadable file raises, so that it is not deleted as damaged."""
    try:
        path.open("rb").close()  # raises the real error; `safe_open` calls every failure to open a missing file
        with safe_open(path, framework="numpy") as file:
            return file.metadata() or {}
    except SafetensorError:
        return None
    except FileNotFoundError:
        if path.exists():
            raise
        return None
