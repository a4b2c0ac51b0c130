"""Converts a TorchScript file with Nexto's calling convention to ONNX, so that it is unpickled only this once.

Shapes: B cars that decide, E entities.
"""

import io
import warnings

import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError
from sparring.policy.outside import onnx_layout as layout

QUERY, FEATURES, ACTIONS = 32, 24, 90
_HIDDEN = -1e9  # Nexto adds its mask to the attention scores, so a 1 would hide nothing


class _Likeliest(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, query: Tensor, entities: Tensor) -> Tensor:  # [B, 32] and [B, E, 24] give [B]
        return self.logits(query, entities).argmax(1)

    def logits(self, query: Tensor, entities: Tensor) -> Tensor:
        mask = (entities.abs().sum(2) == 0).float() * _HIDDEN
        return self.model((query.unsqueeze(1), entities, mask))[0]


def nexto_as_onnx(data: bytes, label: str) -> bytes:
    """The model takes zero rows as padding, and gives the likeliest action."""
    examples = {
        layout.OBSERVATION + "query": torch.ones(2, QUERY),
        layout.OBSERVATION + "entities": torch.ones(2, 41, FEATURES),
    }
    output = "action"
    free_axes = dict(zip([*examples, output], ({0: "batch"}, {0: "batch", 1: "rows"}, {0: "batch"}), strict=True))
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            module = _Likeliest(torch.jit.load(io.BytesIO(data), map_location="cpu")).eval()
            logits = module.logits(*examples.values())
            if not isinstance(logits, Tensor) or logits.shape != (2, ACTIONS):
                raise ValueError(f"its first output is not [batch, {ACTIONS}]")
            script = torch.jit.trace(module, tuple(examples.values()), check_trace=False)
            return layout.traced(script, examples, [output], free_axes).SerializeToString()
    except (RuntimeError, ValueError, TypeError, IndexError, torch.jit.Error) as error:
        reason = next((line for line in reversed(str(error).splitlines()) if line.strip()), "")[:200]
        raise SparringError(
            f"{label} is TorchScript, but cannot be used as Nexto's nexto-model.pt ({reason}); "
            "export any other model to ONNX, or wrap it in a Python class"
        ) from None
