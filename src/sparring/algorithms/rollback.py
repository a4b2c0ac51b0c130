"""An update that fails half way is undone, so that what is saved next is the last whole one."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import torch

from sparring.core.errors import SparringError
from sparring.models.encoders import Tensors

# Only torch's own allocator on a GPU has a class for it. The driver, cuBLAS, cuDNN and the CPU have only words.
_NO_MEMORY = re.compile(r"out of memory|_ALLOC_FAILED|can't allocate memory|not enough memory")


class OutOfMemoryError(SparringError):
    """An update found no memory, and was undone."""


class Updated(Protocol):
    version: int

    def saved_tensors(self) -> Tensors:
        """All that an update changes and a checkpoint holds. Not copies."""


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


@contextmanager
def whole_or_undone(learner: Updated, device: torch.device, key: str, steps: int) -> Iterator[None]:
    """`key` is the setting that says how many `steps` are in memory at once."""
    version, before = learner.version, {}
    try:
        before = {name: tensor.clone() for name, tensor in learner.saved_tensors().items()}
        yield
    except Exception as error:
        if is_out_of_memory(error):
            traceback.clear_frames(error.__traceback__)  # they hold the pass's tensors, and saving needs room
        learner.version = version
        for name, tensor in learner.saved_tensors().items() if before else ():
            if name in before:
                tensor.copy_(before[name])
            else:
                tensor.zero_()  # Adam makes its moments at its first step, from zeros
        if not is_out_of_memory(error):
            raise
        raise OutOfMemoryError(
            f"the learner ran out of memory on {device} in update {version + 1}, which was undone; "
            f"resume with a lower {key}, such as --set {key}={max(1, steps // 2)}"
        ) from None
