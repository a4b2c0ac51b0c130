"""A torch module as an ONNX graph, through `torch.export`."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    import onnx

OPSET = 18  # the oldest that the exporter writes


def as_onnx(
    module: torch.nn.Module, examples: Mapping[str, torch.Tensor], batches: Mapping[str, str]
) -> "onnx.ModelProto":
    """`module` takes the examples, of 2 rows or more, as `*tensors`. The first axis of each tensor stays free.

    `batches` names that axis for each input, and then for each output in order.
    """
    outputs = [name for name in batches if name not in examples]
    free_axes = (tuple({0: torch.export.Dim.DYNAMIC} for _ in examples),)
    with _quiet("torch.onnx"), _quiet("onnxscript"), warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.export.export(module, tuple(examples.values()), dynamic_shapes=free_axes, strict=False)
        converted = torch.onnx.export(
            program, input_names=list(examples), output_names=outputs, opset_version=OPSET, verbose=False
        )
    assert converted is not None
    model = converted.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with this machine's paths. Sizes inside follow from those of the inputs.
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    for tensor in (*graph.input, *graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = batches[tensor.name]
    return model


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """The exporter warns of what is no concern of the user's, such as that torchvision is not installed."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
