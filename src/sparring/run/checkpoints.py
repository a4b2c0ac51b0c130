"""Checkpoints are numbered policy files that also hold what `resume` needs."""

import logging
from collections.abc import Callable, Iterable

from sparring.core.errors import SparringError
from sparring.core.files import write_atomically
from sparring.policy.agent import Agent, DamagedFileError, Extras
from sparring.run.folder import POLICY_SUFFIX, RunFolder

log = logging.getLogger(__name__)


def newest_first(names: Iterable[str]) -> list[str]:
    numbered = [name for name in names if name.endswith(POLICY_SUFFIX) and name.removesuffix(POLICY_SUFFIX).isdecimal()]
    return sorted(numbered, key=_number, reverse=True)


def save_checkpoint(folder: RunFolder, data: bytes, keep: int) -> None:
    earlier = newest_first(path.name for path in folder.checkpoints.iterdir())
    number = _number(earlier[0]) + 1 if earlier else 1
    write_atomically(folder.checkpoints / f"{number:08d}{POLICY_SUFFIX}", data)
    for name in earlier[keep - 1 :]:
        (folder.checkpoints / name).unlink()


def load_newest(names: Iterable[str], read: Callable[[str], bytes], run: str) -> tuple[Agent, Extras]:
    """The newest checkpoint that is whole."""
    problem = "it has none yet"
    for name in newest_first(names):
        try:
            return Agent.from_bytes(read(name), f"checkpoint {name}")
        except (DamagedFileError, FileNotFoundError) as error:  # a running trainer may just have pruned it
            problem = str(error)
            log.warning("%s; trying the one before", error)
    raise SparringError(f"{run} has no usable checkpoint: {problem}")


def _number(name: str) -> int:
    return int(name.removesuffix(POLICY_SUFFIX))
