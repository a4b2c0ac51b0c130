"""Turns the discrete policy of an rlgym-ppo or rlgym-learn checkpoint into an `Agent`. Only tensors are read."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError
from sparring.core.spec import Categorical, GameSpec, Vector
from sparring.games.plugin import ImportRequest, ModelView, UnknownViewError
from sparring.games.registry import game_spec
from sparring.games.rocket import NAME
from sparring.games.rocket.importers.views import model_view
from sparring.models.agent import Agent, describe_view
from sparring.models.architecture import PolicySettings
from sparring.models.kernels import CLIP
from sparring.models.policy import Policy
from sparring.settings import parse_settings

_PPO_FILE, _LEARN_FILES = "PPO_POLICY.pt", ("actor_critic.pt", "actor.pt")
FILE_NAMES = (_PPO_FILE, *_LEARN_FILES)
_PLACES = (*FILE_NAMES, *(f"ppo_learner/{name}" for name in _LEARN_FILES))
_BOOK_KEEPING = "BOOK_KEEPING_VARS.json"
_PPO_CLIP = 5.0
_SETTLED_COUNT = 1e18  # the normaliser's count: so large that further training does not move it


@dataclass(frozen=True)
class Standardisation:
    mean: Tensor  # [inputs] float64
    deviation: Tensor
    clipped: bool = False

    @staticmethod
    def none(inputs: int) -> "Standardisation":
        return Standardisation(torch.zeros(inputs, dtype=torch.float64), torch.ones(inputs, dtype=torch.float64))


@dataclass(frozen=True)
class RlgymPolicy:
    layers: list[tuple[Tensor, Tensor]]  # weight and bias; a ReLU follows all but the last
    standardisation: Standardisation | None  # None if it is not known
    label: str

    @property
    def inputs(self) -> int:
        return self.layers[0][0].shape[1]

    @property
    def actions(self) -> int:
        return self.layers[-1][0].shape[0]

    def as_agent(self, game: Mapping[str, Any], spec: GameSpec) -> Agent:
        """The critic starts afresh, since values hold only for the rewards that they were learned from."""
        scaling = self.standardisation
        assert scaling is not None
        widths = [len(bias) for _, bias in self.layers[:-1]]
        shape = {"layers": widths, "normalise": scaling.clipped}
        agent = Agent(game, spec, parse_settings(PolicySettings, shape, f"{self.label}: policy."))
        agent.initialise(0)
        for policy in agent.policies.values():
            self._require_fit(policy, scaling)
            self._fill(policy, scaling)
        return agent

    def _require_fit(self, policy: Policy, scaling: Standardisation) -> None:
        seen, heads = list(policy.view.observations.values()), list(policy.view.actions.values())
        flat = [space.size for space in seen if isinstance(space, Vector)] == [self.inputs] * len(seen)
        discrete = [head.size for head in heads if isinstance(head, Categorical)] == [self.actions] * len(heads)
        if not (flat and discrete and len(seen) == len(heads) == 1):
            raise SparringError(
                f"{self.label} has {self.inputs} inputs and {self.actions} outputs, and does not fit "
                f"{describe_view(policy.view)}; state its view in a player file (see docs/outside-players.md)"
            )
        if scaling.clipped and not policy.normalisers:
            raise SparringError(f"{self.label} standardises its inputs, which this game's observation does not allow")

    @torch.no_grad()
    def _fill(self, policy: Policy, scaling: Standardisation) -> None:
        dense = [layer for layer in policy.trunk.layers if isinstance(layer, nn.Linear)]
        for layer, (weight, bias) in zip([*dense, policy.heads.output], self.layers, strict=True):
            layer.weight.copy_(weight)
            layer.bias.copy_(bias)
        mean, deviation = scaling.mean, scaling.deviation
        if scaling.clipped:
            # Inputs are stretched so that our clip falls where theirs did. The first layer undoes the stretch.
            stretch, normaliser = CLIP / _PPO_CLIP, policy.normalisers[0]
            dense[0].weight /= stretch
            values = {"mean": mean, "shift": mean, "variance": (deviation / stretch) ** 2, "scale": stretch / deviation}
            for name, value in values.items():
                normaliser.get_buffer(name).copy_(value)
            normaliser.get_buffer("count").fill_(_SETTLED_COUNT)
        else:  # without clipping the scaling is linear, so it is folded into the first layer
            weight = dense[0].weight.double() / deviation
            dense[0].weight.copy_(weight)
            dense[0].bias.copy_(dense[0].bias - weight @ mean)


def find(folder: Path) -> Path | None:
    """The policy file in a checkpoint's folder, or in the last of the numbered checkpoints that `folder` holds."""
    numbered = [child for child in folder.iterdir() if child.name.isdecimal()]
    checkpoints = [folder, *sorted(numbered, key=lambda child: int(child.name), reverse=True)]
    return next((file for place in checkpoints for name in _PLACES if (file := place / name).is_file()), None)


def read(request: ImportRequest) -> Agent:
    policy = _read_policy(request.file, request.obs_standardizer)
    name = request.game.get("name") or NAME
    stated = {"name": name, **request.stated}
    view = model_view(stated, policy.inputs, policy.actions) if name == NAME else ModelView(stated)
    if policy.standardisation is None:
        view = replace(view, missing=(*view.missing, "obs_standardizer"))
    if view.missing:
        raise UnknownViewError(view)
    # Any other game, such as the user's own RLGym environment, has just one view.
    table = {"mask_actions": False, "mirror_view": False} | view.table if name == NAME else request.game
    return policy.as_agent(table, game_spec(table))


def _read_policy(file: Path, statistics: Path | Literal[False] | None) -> RlgymPolicy:
    """`statistics` is the standardiser's file, False if there was no standardiser, or None if that is unknown."""
    label = str(file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stored = torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # a damaged file can make torch's reader raise nearly anything
        raise SparringError(
            f"{label} is damaged, or holds more than weights; give the {_PPO_FILE} of rlgym-ppo or the "
            f"{' or '.join(_LEARN_FILES)} of rlgym-learn, or export the model to ONNX"
        ) from None
    if isinstance(stored, dict) and "actor.model.0.weight" in stored:  # rlgym-learn 2 keeps the critic beside it
        stored = {str(key).removeprefix("actor."): stored[key] for key in stored if not str(key).startswith("critic.")}
    layers = _dense_layers(stored)
    if layers is None:
        raise SparringError(
            f"{label} does not hold the weights of a DiscreteFF policy (model.0.weight, model.0.bias, model.2.weight "
            "and so on); export any other network to ONNX"
        )
    if not all(tensor.isfinite().all() for layer in layers for tensor in layer):
        raise SparringError(f"{label} has weights that are not finite; take an earlier checkpoint")
    inputs = layers[0][0].shape[1]
    if not statistics and (beside := file.with_name(_BOOK_KEEPING)).is_file():
        statistics = beside  # the checkpoint's own record overrides a `false`
    if statistics:
        return RlgymPolicy(layers, _standardisation(statistics, inputs), label)
    return RlgymPolicy(layers, None if statistics is None else Standardisation.none(inputs), label)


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


def _standardisation(path: Path, inputs: int) -> Standardisation:
    """Both tools keep statistics for each input. rlgym-ppo, though, scales all by those of the first, and clips."""
    try:
        stats = json.loads(path.read_bytes())
        if is_ppo := path.name == _BOOK_KEEPING or "obs_running_stats" in stats:
            stats = stats.get("obs_running_stats")
            if stats is None:
                return Standardisation.none(inputs)
        mean, squares = (torch.tensor(stats[key], dtype=torch.float64) for key in ("mean", "var"))
        if is_ppo:
            mean, squares = mean[0].repeat(inputs), squares[0].repeat(inputs)
        if stats["count"] < 2:
            mean, squares = mean * 0, squares * 0
        deviation = torch.where(squares == 0, 1, squares / (stats["count"] - 1)).sqrt()
        if mean.shape == deviation.shape == (inputs,) and (mean + deviation).isfinite().all():
            return Standardisation(mean, deviation, clipped=is_ppo)
    except OSError as error:
        raise SparringError(f"cannot read {path}: {error.strerror}") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError, RuntimeError):
        pass
    raise SparringError(
        f"{path} is damaged, or of another policy; it must hold the standardiser's count, and its mean and var for "
        f"each of {inputs} inputs"
    )
