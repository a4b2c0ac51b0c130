"""What an exported ONNX model's tensors are called, and what its metadata says. docs/export.md describes both."""

from typing import Any

from pydantic import BaseModel, Field

from sparring.core.spec import View
from sparring.models.description import Description

ONNX_FORMAT = 1
METADATA_KEY = "sparring"

# Before the name of an observation or a head.
OBSERVATION, MASK = "observation/", "mask/"
PROBABILITIES, MEAN, STD = "probabilities/", "mean/", "std/"
LABELS = "labels/"  # logits for a student, from a model that itself plays otherwise
MEMORY, NEXT_MEMORY = "memory", "next_memory"


class ExportedPolicy(BaseModel):
    prefix: str  # of its tensors' names
    view: View
    memory: int


class ExportDescription(Description):
    sharing: str
    policies: dict[str, ExportedPolicy]
    real_game: bool = False  # `game` lacks the keys that would say so
    seats: dict[str, list[dict[str, Any]]] = Field(default_factory=dict)  # by mode: each seat's policy and recipe
