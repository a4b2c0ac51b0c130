"""What an exported ONNX model's tensors are called, and what its metadata says. docs/export.md describes both."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import torch
from pydantic import BaseModel

from sparring.core.spec import View
from sparring.policy.description import Description

if TYPE_CHECKING:
    import onnx

ONNX_FORMAT = 1
METADATA_KEY = "sparring"
OPSET = 17

# Before the name of an observation or a head.
OBSERVATION, MASK = "observation/", "mask/"
PROBABILITIES, MEAN, STD = "probabilities/", "mean/", "std/"
MEMORY, NEXT_MEMORY = "memory", "next_memory"


class ExportedPolicy(BaseModel):
    prefix: str  # of its tensors' names
    view: View
    memory: int


class ExportDescription(Description):
    sharing: str
    policies: dict[str, ExportedPolicy]
    real_game: bool = False  # `game` lacks the keys that would say so


def traced(
    module: torch.nn.Module, examples: Mapping[str, torch.Tensor], outputs: Sequence[str], free_axes: Mapping[str, dict]
) -> "onnx.ModelProto":
    """The tracing exporter, because it takes TorchScript too, and 0.3 s where the default one takes 9."""
    import onnx

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(examples.values()),
            file,  # type: ignore[arg-type]
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
