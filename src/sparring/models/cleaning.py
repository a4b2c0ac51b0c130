"""Takes the secrets out of a stored policy file. One that an earlier release wrote holds its whole `[game]` table."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy

from sparring.core.files import metadata_of
from sparring.core.secret_args import shared_fingerprint, shared_game
from sparring.models.onnx.layout import METADATA_KEY

Table = dict[str, Any]


def shareable_file(data: bytes, trim: Callable[[Table], Table] = dict) -> bytes:
    """A policy file of either kind, or a checkpoint: the same bytes if it holds no secret. `trim` drops more keys."""
    metadata = metadata_of(data)
    cleaned = {key: _cleaned(text, trim) for key, text in metadata.items()}
    if cleaned == metadata:
        return data
    try:
        arrays = safetensors.numpy.load(data)
    except safetensors.SafetensorError:
        return b""  # a damaged file is of no use, but its secret can still be read
    if "onnx" in arrays:
        arrays["onnx"] = np.frombuffer(shareable_model(arrays["onnx"].tobytes()), np.uint8)
    return safetensors.numpy.save(arrays, cleaned)


def shareable_model(data: bytes) -> bytes:
    """An ONNX model, which has a table of its own if sparring exported it."""
    if b'"args"' not in data:
        return data
    import onnx

    model = onnx.load_from_string(data)
    for entry in model.metadata_props:
        if entry.key == METADATA_KEY:
            entry.value = _cleaned(entry.value, dict)
    return model.SerializeToString()


def _cleaned(text: str, trim: Callable[[Table], Table]) -> str:
    try:
        stored = json.loads(text)
        cleaned = stored | {"game": shared_game(trim(stored["game"]))}
        if stored.get("fingerprint"):
            cleaned["fingerprint"] = shared_fingerprint(stored["fingerprint"])
    except (KeyError, TypeError, ValueError):  # not a description of ours
        return text
    return text if cleaned == stored else json.dumps(cleaned)
