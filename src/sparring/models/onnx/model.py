"""Reads an ONNX file that may be a stranger's, and runs it on one thread. The caller checks for the `onnx` extra."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.files import require_format
from sparring.core.game import Arrays
from sparring.core.spec import DEFAULT
from sparring.models.onnx.layout import METADATA_KEY, ONNX_FORMAT, ExportDescription

if TYPE_CHECKING:
    import onnx

LARGEST_MODEL_BYTES = 500_000_000
_STANDARD_DOMAINS = ("", "ai.onnx")
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where any size will do


class Graph:
    """One policy's part of a model. Its tensors are named without the policy's prefix."""

    def __init__(self, model: "onnx.ModelProto", prefix: str, label: str) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # its errors are raised, and need not be printed too
        self.label, self._prefix = label, prefix
        try:
            self._session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its classes of error have no common base
            raise SparringError(f"ONNX Runtime cannot load {label}: {_reason(error)}") from None
        self.inputs = {port.name.removeprefix(prefix): self._port(port) for port in self._session.get_inputs()}
        self.outputs = {port.name.removeprefix(prefix): self._port(port) for port in self._session.get_outputs()}

    def run(self, inputs: Arrays, outputs: list[str]) -> Arrays:
        feed = {self._prefix + name: a.astype(self.inputs[name].dtype, copy=False) for name, a in inputs.items()}
        try:
            return dict(zip(outputs, self._session.run([self._prefix + name for name in outputs], feed), strict=True))
        except Exception as error:
            raise SparringError(f"{self.label} failed in ONNX Runtime: {_reason(error)}") from None

    def _port(self, port: Any) -> Port:
        kind = port.type.removeprefix("tensor(").removesuffix(")")
        if kind not in (*_NUMPY_NAMES, "float16", "bool", "uint8", "int8", "int16", "int32", "int64"):
            raise SparringError(f"{self.label} has {port.name!r} of the type {port.type}; use tensors of numbers")
        shape = tuple(size if isinstance(size, int) else None for size in port.shape)
        return Port(np.dtype(_NUMPY_NAMES.get(kind, kind)), shape)


class OnnxModel:
    def __init__(self, data: bytes, label: str) -> None:
        model = _checked(data, label)
        self.description = _description(model, label)  # if `sparring export` wrote it
        policies = self.description.policies if self.description else {}
        self.sharing = self.description.sharing if self.description else "shared"
        self.graphs = {key: Graph(_part(model, own.prefix, label), own.prefix, label) for key, own in policies.items()}
        self.graphs = self.graphs or {DEFAULT: Graph(model, "", label)}


def _checked(data: bytes, label: str) -> "onnx.ModelProto":
    import onnx
    from google.protobuf.message import DecodeError

    if len(data) > LARGEST_MODEL_BYTES:
        raise SparringError(f"{label} is over {LARGEST_MODEL_BYTES // 10**6} MB, too large for an opponent")
    try:
        model = onnx.load_from_string(data)
    except DecodeError:
        raise SparringError(f"{label} is cut off, damaged or not an ONNX model") from None
    if not model.graph.output:
        raise SparringError(f"{label} is cut off, damaged or not an ONNX model: it has no outputs")
    for part in _tensors_and_nodes(model):
        if isinstance(part, onnx.TensorProto):
            if part.external_data or part.data_location == onnx.TensorProto.EXTERNAL:
                raise SparringError(
                    f"{label} keeps weights in other files; save it as one, with onnx.save(onnx.load(OLD), NEW)"
                )
        elif part.domain not in _STANDARD_DOMAINS or part.op_type == "Loop":  # a loop might never end
            raise SparringError(
                f"{label} uses the operator {part.op_type!r} of the domain {part.domain or 'ai.onnx'!r}; "
                "export it with standard operators only, and no Loop"
            )
    return model


def _tensors_and_nodes(message: Any) -> Iterator[Any]:
    """At any depth: both also stand in attributes, branches and functions."""
    kind = message.DESCRIPTOR.name
    if kind in ("TensorProto", "NodeProto"):
        yield message
    if kind != "TensorProto":
        for field, value in message.ListFields():
            if field.message_type is not None:
                for child in [value] if hasattr(value, "ListFields") else value:
                    yield from _tensors_and_nodes(child)


def _description(model: "onnx.ModelProto", label: str) -> ExportDescription | None:
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), None)
    if text is None:
        return None
    try:
        stored = json.loads(text)
        require_format(stored["format"], ONNX_FORMAT, label)
        return ExportDescription.model_validate(stored)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise SparringError(f"{label} has damaged metadata under {METADATA_KEY!r}; export it again") from None


def _part(model: "onnx.ModelProto", prefix: str, label: str) -> "onnx.ModelProto":
    from onnx.utils import Extractor

    if not prefix:
        return model
    inputs, outputs = (
        [port.name for port in ports if port.name.startswith(prefix)]
        for ports in (model.graph.input, model.graph.output)
    )
    try:
        return Extractor(model).extract_model(inputs, outputs)
    except (KeyError, ValueError) as error:
        raise SparringError(f"{label} does not hold what its metadata says ({error}); export it again") from None


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
