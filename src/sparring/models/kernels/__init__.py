"""Faster CPU versions of torch's layers. Those that Numba compiles are used where it is installed."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor

CLIP = 10.0  # of a normalised input
ILLEGAL = -1e9  # as a logit its probability is exactly 0, yet a row with no legal choice stays finite
LEAST_EXPONENT = -80  # below it exp is taken as 0, since denormal numbers would be slow
_TORCH_ONLY = ContextVar("torch_only", default=False)


@cache
def compiled(module: str) -> Any:
    """That module of this folder, or None without a working Numba."""
    try:
        if importlib.import_module("numba").config.DISABLE_JIT:
            return None
    except ImportError:
        return None
    return importlib.import_module(f"{__name__}.{module}")


def is_plain_cpu(values: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    is_float32 = values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return values.is_cpu and is_float32 and not _TORCH_ONLY.get()


@contextmanager
def torch_only(wanted: bool) -> Iterator[None]:
    """Turns the kernels off, since their gradients cannot be differentiated again."""
    token = _TORCH_ONLY.set(wanted)
    try:
        yield
    finally:
        _TORCH_ONLY.reset(token)
