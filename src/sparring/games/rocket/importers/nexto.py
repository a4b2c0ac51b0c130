"""Converts a TorchScript file with Nexto's calling convention to ONNX, so that it is unpickled only this once.

Shapes: B cars that decide, E entities.
"""

import io
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError
from sparring.games.common.extras import require_extra
from sparring.games.plugin import ImportRequest, OnnxImport
from sparring.games.rocket import NAME
from sparring.games.rocket.importers.nexto_network import HIDDEN, FoldedNexto
from sparring.games.rocket.importers.rlgym import FILE_NAMES
from sparring.games.rocket.views import HEAD
from sparring.models.onnx import layout
from sparring.models.onnx.tracing import as_onnx

VIEW = {"observation": "nexto", "padding": 3, "actions": "rlgym", "tick_skip": 8, "action_delay": 7}
QUERY, FEATURES, ACTIONS = 32, 24, 90
_BALL_AND_PADS = 35


def read(request: ImportRequest) -> OnnxImport | None:
    """TorchScript is a program. It is never run under the name of a checkpoint, which should hold only weights."""
    file = request.file
    if file.name in FILE_NAMES or not _is_torchscript(file):
        return None
    require_extra("onnx", "Nexto")
    game: dict[str, Any] = {"name": NAME} | VIEW | request.stated
    return OnnxImport(nexto_as_onnx(file.read_bytes(), str(file), game["padding"]), game)


def _is_torchscript(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


class _Greedy(nn.Module):
    """Gives the most probable action. Its logits are less decided than such play, so a student gets them doubled."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network(*tensors)
        return logits.argmax(1), 2 * logits


class _Traced(nn.Module):
    """`torch.export` cannot read TorchScript. So its operators are recorded for one car, and mapped over the batch."""

    def __init__(self, model: nn.Module, rows: int) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx  # slow to import

        super().__init__()

        def logits(query: Tensor, entities: Tensor) -> Tensor:  # [32] and [E, 24] give [90]
            mask = (entities.abs().sum(1) == 0).float() * HIDDEN
            found = model((query[None, None], entities[None], mask[None]))[0]
            if not isinstance(found, Tensor) or found.shape != (1, ACTIONS):
                raise ValueError(f"its first output is not [batch, {ACTIONS}]")
            return found[0]

        # The only numbers that the script reads out of tensors are sizes, which are the same for every car.
        record = make_fx(
            logits, {torch.ops.aten.native_layer_norm.default: _layer_norm}, _error_on_data_dependent_ops=False
        )
        self.logits = record(torch.ones(QUERY), torch.ones(rows, FEATURES))

    def forward(self, *tensors: Tensor) -> Tensor:  # [B, 32] and [B, E, 24] give [B, 90]
        return torch.vmap(self.logits)(*tensors)


def _layer_norm(values: Tensor, shape: list[int], weight: Tensor, bias: Tensor, eps: float) -> tuple[Tensor, ...]:
    """Under `vmap`, torch's own would fix the size of the batch. ONNX Runtime fuses these steps again."""
    axes = list(range(-len(shape), 0))
    mean = values.mean(axes, keepdim=True)
    centred = values - mean
    deviation = (centred.pow(2).mean(axes, keepdim=True) + eps).sqrt()
    return centred / deviation * (1 if weight is None else weight) + (0 if bias is None else bias), mean, 1 / deviation


def _network_of(script: nn.Module, rows: int) -> nn.Module:
    """The faster network, if it gives what the script does. bfloat16 would save a fifth, but changes 3% of actions."""
    generator = torch.Generator().manual_seed(0)
    query, entities = (torch.rand(8, *shape, generator=generator) for shape in ((QUERY,), (rows, FEATURES)))
    with suppress(KeyError, RuntimeError):
        folded, expected = FoldedNexto(script.state_dict()), script((query[:, None], entities, torch.zeros(8, rows)))[0]
        if torch.allclose(folded(query, entities), expected, rtol=1e-4, atol=1e-3):
            return folded
    return _Traced(script, rows)


def nexto_as_onnx(data: bytes, label: str, padding: int = 3) -> bytes:
    """The model has rows for `padding` cars a team, and takes zero rows as absent."""
    try:
        rows = 2 * padding + _BALL_AND_PADS
        examples = {
            layout.OBSERVATION + "query": torch.ones(2, QUERY),
            layout.OBSERVATION + "entities": torch.ones(2, rows, FEATURES),
        }
        with warnings.catch_warnings(), torch.no_grad(), torch.jit.optimized_execution(False):
            warnings.simplefilter("ignore")
            module = _Greedy(_network_of(torch.jit.load(io.BytesIO(data), map_location="cpu").eval(), rows))
        tensors = [*examples, "action", layout.LABELS + HEAD]
        return as_onnx(module, examples, dict.fromkeys(tensors, "batch")).SerializeToString()
    except (RuntimeError, ValueError, TypeError, IndexError, torch.jit.Error) as error:
        reason = next((line for line in reversed(str(error).splitlines()) if line.strip()), "")[:200]
        raise SparringError(
            f"{label} is TorchScript, but cannot be used as Nexto's nexto-model.pt ({reason}); "
            "export any other model to ONNX, or wrap it in a Python class"
        ) from None
