"""How and where a network computes: its device, its precision, and whether it is compiled."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sparring.core.errors import SparringError
from sparring.models.encoders import Tensors, Trunk

Encoded = tuple[Tensor, Tensors]

log = logging.getLogger(__name__)
_LEAST_OVERLAPPED_BYTES = 1 << 20
_FEWEST_FOR_BFLOAT16 = {"cpu": 250_000, "cuda": 1_000_000}  # weights; with fewer, converting costs more than it saves


@dataclass(frozen=True)
class Precision:
    """How the trunks compute, where nearly all the work is. Weights, the GRU, heads and losses are always float32."""

    bfloat16: bool = False
    compiled: bool = False
    spares_memory: bool = False  # a small network acts through NumPy, unless Numba is loaded anyway

    @staticmethod
    def on(device: torch.device, precision: str, **others: bool) -> "Precision":
        """Emulated bfloat16 is many times slower than float32, so a device without it keeps float32."""
        return Precision(precision == "bfloat16" and has_bfloat16(device), **others)

    def encode(self, trunk: Trunk, inputs: Tensors, present: Tensors) -> Encoded:
        run = _run_compiled if self.compiled else Trunk.forward
        if not self.bfloat16:
            return run(trunk, inputs, present)
        first = next(iter(inputs.values()))
        rows = len(first)
        # A CPU builds and keeps code for each number of rows, which takes longer than the pass. This leaves few sizes.
        if first.is_cpu and (spare := -rows % (1 << max(rows.bit_length() - 4, 0))):
            inputs, present = _padded(inputs, spare), _padded(present, spare)
        with torch.autocast(first.device.type, torch.bfloat16):
            features, embeddings = run(trunk, inputs, present)
        return features[:rows].float(), {name: own[:rows].float() for name, own in embeddings.items()}


def _padded(tensors: Tensors, rows: int) -> Tensors:
    return {name: torch.cat([own, own[:rows]]) for name, own in tensors.items()}


CPU = torch.device("cpu")
FLOAT32 = Precision()


def choose_device(name: str, first_gpu: int = 0) -> torch.device:
    """`auto` is the first GPU that works, counting round from `first_gpu`, or else the CPU."""
    count = torch.cuda.device_count() if name != "cpu" else 0
    if name == "auto":
        gpus = (torch.device("cuda", (first_gpu + offset) % count) for offset in range(count))
        return next((gpu for gpu in gpus if not _fault_of(gpu)), torch.device("cpu"))
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= count:
        raise SparringError(f"device is {name!r}, but torch finds {count} GPUs; set device=cpu")
    if device.type == "cuda" and (fault := _fault_of(device)):
        raise SparringError(f"device is {name!r}, but {fault}; install a torch that suits it, or set device=cpu")
    return device


def acting_device(gpu: bool, actor: int) -> torch.device:
    """Actors take their machine's GPUs in turn, if `acting.gpu` is set and any of them works."""
    device = choose_device("auto" if gpu else "cpu", actor)
    if gpu:
        log_device(f"actor {actor}", device, "auto")
    return device


def log_device(user: str, device: torch.device, asked_for: str) -> None:
    if device.type == "cuda":
        log.info("%s runs on %s, %s", user, device, torch.cuda.get_device_name(device))
    elif asked_for == "auto" and torch.cuda.device_count():
        log.warning("%s runs on the CPU, because %s", user, _fault_of(torch.device("cuda", 0)))
    else:
        log.info("%s runs on the CPU", user)


@cache
def _fault_of(gpu: torch.device) -> str:
    """Why a GPU is unusable, or "". torch also lists those with no kernels, an old driver or no free memory."""
    try:
        ones = torch.ones(2, 2, device=gpu)
        (ones @ ones).sum().item()  # reading the result waits for the kernels
    except Exception as error:  # torch raises several kinds, some with no common base
        reason = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot use the GPU {gpu} ({reason})"
    return ""


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)  # every CPU with AMX has it too
    return bool(probe and probe())


def fastest_precision(weights: int, learner: torch.device, *, actors_on_gpu: bool) -> str:
    """What `auto` means for a network of this size. It takes no timing, so that a seed repeats.

    Local actors must compute as the learner does, or the ratio of probabilities would not be 1 even with no lag.
    """
    devices = learner, choose_device("auto" if actors_on_gpu else "cpu")
    is_large = weights >= _FEWEST_FOR_BFLOAT16[learner.type]
    return "bfloat16" if is_large and all(map(has_bfloat16, devices)) else "float32"


@contextmanager
def tensor_float_32() -> Iterator[None]:
    """Lets a GPU's float32 products use its matrix units, as torch's convolutions do by default."""
    matmul = torch.backends.cuda.matmul
    was_off = matmul.fp32_precision != "tf32"  # reading the older flag raises once a user has set this one
    if was_off:
        matmul.allow_tf32 = True  # sets both, and torch's compiler reads the older
    try:
        yield
    finally:
        if was_off:
            matmul.allow_tf32 = False


def moved(array: np.ndarray, device: torch.device) -> Tensor:
    """To a GPU through pinned memory, so that the host goes on. A large array also overlaps with the queued work."""
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor.to(device)
    if array.nbytes < _LEAST_OVERLAPPED_BYTES:
        return tensor.pin_memory().to(device, non_blocking=True)
    working, copying = torch.cuda.current_stream(device), _copy_stream(device)
    with torch.cuda.stream(copying):
        tensor = tensor.pin_memory().to(device, non_blocking=True)
    working.wait_stream(copying)
    tensor.record_stream(working)  # or its memory could be reused while that stream still reads it
    return tensor


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@cache
def _compiled() -> Callable[[Trunk, Tensors, Tensors], Encoded]:
    return torch.compile(Trunk.forward, dynamic=True)  # every pass has its own number of steps


def _run_compiled(trunk: Trunk, inputs: Tensors, present: Tensors) -> Encoded:
    from torch._dynamo.exc import TorchDynamoException

    try:
        return _compiled()(trunk, inputs, present)
    except TorchDynamoException as error:
        reason = str(getattr(error, "inner_exception", error)).strip().splitlines()[0]
        raise SparringError(f"torch.compile failed ({reason}); set compile=false") from error
