"""Loads a run's newest intact checkpoint. It is a module of its own so that listing checkpoints needs no torch."""

import logging
from collections.abc import Callable, Iterable

from sparring.core.errors import SparringError
from sparring.models.agent import Agent, DamagedFileError, Extras, Trust
from sparring.storage.checkpoints import newest_first, number_of

log = logging.getLogger(__name__)


def load_newest(
    names: Iterable[str], read: Callable[[str], bytes], run: str, trusts: Trust
) -> tuple[Agent, Extras, int]:
    """Returns the agent, its extras and the checkpoint's number. Damaged checkpoints are skipped with a warning."""
    skipped: list[str] = []
    for name in newest_first(names):
        try:
            agent, extras = Agent.from_bytes(read(name), f"checkpoint {name}", trusts)
        except FileNotFoundError:  # a running trainer has just pruned it
            continue
        except DamagedFileError as error:
            skipped.append(str(error))
            continue
        if skipped:
            log.warning("%s: %s; using %s from before it", run, skipped[0], name)
        return agent, extras, number_of(name)
    if skipped:
        raise SparringError(
            f"{run} has no usable checkpoint: {skipped[0]}; "
            f"its snapshots still play as {run}@best, and can start a new run with --init"
        )
    raise SparringError(f"{run} has no checkpoint yet")
