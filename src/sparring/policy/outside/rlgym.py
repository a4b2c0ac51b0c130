"""Turns the discrete policy of an rlgym-ppo or rlgym-learn checkpoint into an `Agent`. Only tensors are read."""

import json
import logging
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError
from sparring.core.spec import Categorical, GameSpec, Vector
from sparring.policy.agent import Agent, describe_view
from sparring.policy.architecture import PolicySettings
from sparring.policy.normaliser import CLIP
from sparring.policy.policy import Policy
from sparring.settings import parse_settings

log = logging.getLogger(__name__)
PPO_FILE, LEARN_FILE = "PPO_POLICY.pt", "actor.pt"
_PLACES = (PPO_FILE, LEARN_FILE, f"ppo_learner/{LEARN_FILE}")
_BOOK_KEEPING = "BOOK_KEEPING_VARS.json"
_PPO_CLIP = 5.0
_SETTLED_COUNT = 1e18  # so many steps behind the normaliser that further training does not move it


@dataclass(frozen=True)
class RlgymPolicy:
    layers: list[tuple[Tensor, Tensor]]  # weight and bias; a ReLU follows all but the last
    standardisation: tuple[float, float] | None  # mean and deviation
    label: str

    @property
    def inputs(self) -> int:
        return self.layers[0][0].shape[1]

    @property
    def actions(self) -> int:
        return self.layers[-1][0].shape[0]

    def as_agent(self, game: Mapping[str, Any], spec: GameSpec) -> Agent:
        """Its critic is new, since a value holds only for the rewards that it was learned from."""
        widths = [len(bias) for _, bias in self.layers[:-1]]
        shape = {"layers": widths, "normalise": self.standardisation is not None}
        agent = Agent(game, spec, parse_settings(PolicySettings, shape, f"{self.label}: policy."))
        agent.initialise(0)
        for policy in agent.policies.values():
            self._require_fit(policy)
            self._fill(policy)
        return agent

    def _require_fit(self, policy: Policy) -> None:
        seen, heads = list(policy.view.observations.values()), list(policy.view.actions.values())
        flat = [space.size for space in seen if isinstance(space, Vector)] == [self.inputs] * len(seen)
        discrete = [head.size for head in heads if isinstance(head, Categorical)] == [self.actions] * len(heads)
        if not (flat and discrete and len(seen) == len(heads) == 1):
            raise SparringError(
                f"{self.label} has {self.inputs} inputs and {self.actions} outputs, and does not fit "
                f"{describe_view(policy.view)}; state its view in a player file (see docs/outside-players.md)"
            )
        if self.standardisation and not policy.normalisers:
            raise SparringError(f"{self.label} standardises its inputs, which this game's observation does not allow")

    @torch.no_grad()
    def _fill(self, policy: Policy) -> None:
        dense = [layer for layer in policy.trunk.layers if isinstance(layer, nn.Linear)]
        for layer, (weight, bias) in zip([*dense, policy.heads.output], self.layers, strict=True):
            layer.weight.copy_(weight)
            layer.bias.copy_(bias)
        if self.standardisation:
            # Stretched so that our limit falls where theirs did; the first layer shrinks it back.
            (mean, deviation), stretch = self.standardisation, CLIP / _PPO_CLIP
            dense[0].weight /= stretch
            values = {"mean": mean, "shift": mean, "variance": (deviation / stretch) ** 2, "scale": stretch / deviation}
            for name, value in (values | {"count": _SETTLED_COUNT}).items():
                policy.normalisers[0].get_buffer(name).fill_(value)


def find_policy_file(folder: Path) -> Path | None:
    """In a checkpoint's folder, or in the last of the numbered checkpoints that `folder` holds."""
    numbered = [child for child in folder.iterdir() if child.name.isdecimal()]
    checkpoints = [folder, *sorted(numbered, key=lambda child: int(child.name), reverse=True)]
    return next((file for place in checkpoints for name in _PLACES if (file := place / name).is_file()), None)


def read_rlgym_policy(file: Path) -> RlgymPolicy:
    label = str(file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stored = torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # a damaged file can make torch's reader raise nearly anything
        raise SparringError(
            f"{label} is damaged, or holds more than weights; give the {PPO_FILE} of rlgym-ppo or the {LEARN_FILE} of "
            "rlgym-learn, or export the model to ONNX"
        ) from None
    layers = _dense_layers(stored)
    if layers is None:
        raise SparringError(
            f"{label} does not hold the weights of a DiscreteFF policy (model.0.weight, model.0.bias, model.2.weight "
            "and so on); export any other network to ONNX"
        )
    if not all(tensor.isfinite().all() for layer in layers for tensor in layer):
        raise SparringError(f"{label} has weights that are not finite; take an earlier checkpoint")
    return RlgymPolicy(layers, _standardisation(file), label)


def _dense_layers(stored: Any) -> list[tuple[Tensor, Tensor]] | None:
    if not isinstance(stored, dict) or len(stored) < 4 or len(stored) % 2:
        return None
    layers: list[tuple[Tensor, Tensor]] = []
    for place in range(0, len(stored), 2):  # the ReLUs take the odd places
        weight, bias = stored.get(f"model.{place}.weight"), stored.get(f"model.{place}.bias")
        if not (isinstance(weight, Tensor) and isinstance(bias, Tensor) and weight.ndim == 2):
            return None
        if bias.shape != weight.shape[:1] or (layers and weight.shape[1] != len(layers[-1][1])):
            return None
        layers.append((weight, bias))
    return layers


def _standardisation(file: Path) -> tuple[float, float] | None:
    """rlgym-ppo keeps statistics for each input, but scales all by those of the first. rlgym-learn stores none."""
    path = file.with_name(_BOOK_KEEPING)
    if not path.is_file():
        if file.name == PPO_FILE:
            log.warning("%s has no %s beside it, so it is taken to have standardize_obs=False", file, _BOOK_KEEPING)
        return None
    try:
        stats = json.loads(path.read_bytes()).get("obs_running_stats")
        if stats is None:
            return None
        if stats["count"] < 2:
            return 0.0, 1.0
        mean, deviation = float(stats["mean"][0]), math.sqrt(stats["var"][0] / (stats["count"] - 1)) or 1.0
        if math.isfinite(mean + deviation):
            return mean, deviation
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, RecursionError):
        pass
    raise SparringError(f"{path} is damaged, and it says how the policy's inputs were scaled; take another checkpoint")
