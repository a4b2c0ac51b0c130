"""Checkpoints are numbered policy files that also hold what `resume` needs."""

import json
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sparring.core.errors import DiskFullError, SparringError
from sparring.core.files import discard, write_atomically
from sparring.policy.agent import Agent, DamagedFileError, Extras
from sparring.run.folder import POLICY_SUFFIX, RunFolder

log = logging.getLogger(__name__)


def newest_first(names: Iterable[str]) -> list[str]:
    numbered = [name for name in names if name.endswith(POLICY_SUFFIX) and name.removesuffix(POLICY_SUFFIX).isdecimal()]
    return sorted(numbered, key=_number, reverse=True)


def is_whole(path: Path) -> bool:
    """Whether a policy file is there, and as long as its header says. A file that cannot be read raises `OSError`.

    The library's own check will not do: it reports any failure to open a file as its absence.
    """
    try:
        with path.open("rb") as file:
            size, header_bytes = path.stat().st_size, int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(size, header_bytes)))
        ends = [entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"]
        return size == 8 + header_bytes + max(ends)
    except (FileNotFoundError, AttributeError, LookupError, TypeError, ValueError):
        return False


def save_checkpoint(folder: RunFolder, data: bytes, keep: int) -> None:
    """Only whole checkpoints count towards `keep`. On a full disk the oldest makes room, but never the last."""
    earlier = [folder.checkpoints / name for name in newest_first(path.name for path in folder.checkpoints.iterdir())]
    path = folder.checkpoints / f"{_number(earlier[0].name) + 1 if earlier else 1:08d}{POLICY_SUFFIX}"
    whole: list[Path] = []
    cut_off: list[Path] = []
    for other in earlier:
        with suppress(OSError):  # it may be sound, so it stays
            (whole if is_whole(other) else cut_off).append(other)
    while True:
        try:
            write_atomically(path, data)
            break
        except DiskFullError:
            if len(whole) < 2:
                raise
            discard(whole.pop())
    for other in cut_off + whole[keep - 1 :]:
        discard(other)


def load_newest(names: Iterable[str], read: Callable[[str], bytes], run: str) -> tuple[Agent, Extras]:
    """The newest checkpoint that is whole."""
    skipped: list[str] = []
    for name in newest_first(names):
        try:
            loaded = Agent.from_bytes(read(name), f"checkpoint {name}")
        except FileNotFoundError:  # a running trainer has just pruned it
            continue
        except DamagedFileError as error:
            skipped.append(str(error))
            continue
        if skipped:
            log.warning("%s: %s; using %s from before it", run, skipped[0], name)
        return loaded
    if skipped:
        raise SparringError(
            f"{run} has no usable checkpoint: {skipped[0]}; "
            f"its snapshots still play as {run}@best, and can start a new run with --init"
        )
    raise SparringError(f"{run} has no checkpoint yet")


def _number(name: str) -> int:
    return int(name.removesuffix(POLICY_SUFFIX))
