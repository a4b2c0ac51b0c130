"""Faster CPU versions of torch's layers. Those that Numba compiles are used where it is installed."""

import importlib
from functools import cache
from typing import Any

import torch
from torch import Tensor

CLIP = 10.0  # of a normalised input
ILLEGAL = -1e9  # as a logit its probability is exactly 0, yet a row with no legal choice stays finite
LEAST_EXPONENT = -80  # below it exp is taken as 0, since denormal numbers would be slow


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
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return not is_recorded and values.is_cpu and values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
