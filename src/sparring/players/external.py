"""External policies: ONNX models and Python classes. They are stored in their own kind of policy file."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from sparring.core.files import metadata_of, require_format
from sparring.models.agent import Agent, DamagedFileError, Trust, trusts_none
from sparring.models.architecture import PolicySettings
from sparring.models.cleaning import shareable_model
from sparring.models.description import Description
from sparring.models.onnx.model import OnnxModel
from sparring.settings import Fraction

EXTERNAL_FORMAT = 1
_METADATA_KEY = "sparring.outsider"


class Summary(Description):
    """What a policy file of either kind says about the code that it needs."""

    code: str | None = None
    handicap: Fraction = 0
    policy: PolicySettings = Field(default=PolicySettings(), exclude=True)


@dataclass
class ExternalPolicy:
    game: dict[str, Any]  # as much of a [game] table as is known; it may lack even the name
    model: bytes = b""  # ONNX
    code: str | None = None  # or else MODULE:CLASS
    label: str = "the model"
    fingerprint: dict[str, Any] | None = None  # like `Agent.fingerprint`
    handicap: float = 0  # like `Agent.handicap`

    @cached_property
    def onnx(self) -> OnnxModel:
        return OnnxModel(self.model, self.label)

    @property
    def teachers(self) -> tuple[str, ...]:
        return self.onnx.description.teachers if self.model and self.onnx.description else ()

    def to_bytes(self) -> bytes:
        summary = Summary(
            format=EXTERNAL_FORMAT, game=self.game, code=self.code, fingerprint=self.fingerprint, handicap=self.handicap
        )
        arrays = {"onnx": np.frombuffer(shareable_model(self.model), np.uint8)}
        return safetensors.numpy.save(arrays, {_METADATA_KEY: summary.model_dump_json()})


PlayerModel = Agent | ExternalPolicy


def read_player_model(data: bytes, label: str, trusts: Trust = trusts_none) -> PlayerModel:
    """Reads the policy file of an agent or of an external policy. It imports only an encoder that it `trusts`."""
    if _METADATA_KEY not in metadata_of(data):
        return Agent.from_bytes(data, label, trusts)[0]
    summary = summary_of(data, label)
    try:
        model = safetensors.numpy.load(data)["onnx"].tobytes()
        return ExternalPolicy(summary.game, model, summary.code, label, summary.fingerprint, summary.handicap)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{label} is cut off or damaged ({error})") from None


def summary_of(data: bytes, label: str) -> Summary:
    metadata = metadata_of(data)
    try:
        stored = json.loads(metadata[_METADATA_KEY if _METADATA_KEY in metadata else "sparring"])
        if _METADATA_KEY in metadata:
            require_format(stored["format"], EXTERNAL_FORMAT, label)
        return Summary.model_validate(stored)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise DamagedFileError(f"{label} is cut off, damaged or not a sparring policy file") from None
