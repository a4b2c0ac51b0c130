"""The one network that acts, learns and is stored.

Shapes: N steps, K observations that follow a segment's last step, B segments, H numbers of memory.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sparring.core.game import Arrays
from sparring.core.spec import Entities, Image, View
from sparring.policy.architecture import PolicySettings
from sparring.policy.encoders import Tensors, Trunk
from sparring.policy.heads import ActionDistribution, Heads
from sparring.policy.normaliser import Normaliser


@dataclass(frozen=True)
class Sequences:
    """Where each of N + K observations stands in time. The steps come first, then what follows them."""

    time: Tensor  # [N + K]
    segment: Tensor  # [N + K]
    memory: Tensor  # [B, H] before each segment
    steps: int  # N
    longest: int


class Policy(nn.Module):
    value_mean: Tensor
    value_scale: Tensor

    def __init__(self, view: View, settings: PolicySettings) -> None:
        super().__init__()
        self.view = view
        self.settings = settings
        self.memory_size = settings.memory
        self._entities = [name for name, space in view.observations.items() if isinstance(space, Entities)]
        self._normalised = [
            name
            for name, space in view.observations.items()
            if settings.normalise and not isinstance(space, Image) and space.normalise
        ]
        self.normalisers = nn.ModuleList(Normaliser(view.observations[name].shape[-1]) for name in self._normalised)
        self.trunk = Trunk(view, settings)
        self.gru = nn.GRU(self.trunk.size, settings.memory) if settings.memory else None
        features = settings.memory or self.trunk.size
        self.heads = Heads(view, features, settings.entity_width)
        self.critic = Trunk(view, settings) if settings.separate_critic else None
        self.value = nn.Linear(self.critic.size + settings.memory if self.critic else features, 1)
        # The value layer works in units of the returns' spread, so that one learning rate suits any reward.
        self.register_buffer("value_mean", torch.zeros(()))
        self.register_buffer("value_scale", torch.ones(()))

    def initialise(self) -> None:
        """Orthogonal weights, and a first policy that is nearly uniform. Not needed before loading weights."""
        gains: dict[nn.Module, float] = {self.heads.output: 0.01, self.value: 0.1}
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d):
                nn.init.orthogonal_(module.weight, gains.get(module, math.sqrt(2)))
                assert module.bias is not None
                nn.init.zeros_(module.bias)

    def forward(self, observations: Tensors, masks: Tensors, memory: Tensor) -> tuple[ActionDistribution, Tensor]:
        """One step of N seats: their distribution, and their next memory [N, H]."""
        features, embeddings = self.trunk(*self._prepare(observations))
        if self.gru is not None:
            features = memory = self.gru(features.unsqueeze(0), memory.unsqueeze(0))[0].squeeze(0)
        return self.heads(features, embeddings, masks), memory

    def replay(self, observations: Tensors, masks: Tensors, layout: Sequences) -> tuple[ActionDistribution, Tensor]:
        """Whole segments: the distribution at the N steps, and the values [N + K]."""
        inputs, present = self._prepare(observations)
        steps = layout.steps
        if self.critic is not None and self.gru is None:
            features, embeddings = self.trunk(_first(inputs, steps), _first(present, steps))
        else:
            features, embeddings = self.trunk(inputs, present)
        if self.gru is not None:
            padded = features.new_zeros(layout.longest + 1, len(layout.memory), features.shape[1])
            padded[layout.time, layout.segment] = features
            features = self.gru(padded, layout.memory.unsqueeze(0))[0][layout.time, layout.segment]
        judged = features
        if self.critic is not None:
            judged = self.critic(inputs, present)[0]
            if self.gru is not None:  # the critic reads the policy's memory, so that actors need not run it
                judged = torch.cat([judged, features.detach()], dim=1)
        values = self.value(judged).squeeze(1) * self.value_scale + self.value_mean
        if len(features) > steps:
            features, embeddings = features[:steps], _first(embeddings, steps)
        return self.heads(features, embeddings, masks), values

    def input_moments(self, observations: Tensors) -> list[Tensor]:
        """For each normaliser, what it would absorb from these observations."""
        moments = []
        for name, normaliser in self._named_normalisers():
            values = observations[name]
            moments.append(normaliser.moments(values[values.ne(0).any(2)] if name in self._entities else values))
        return moments

    def absorb_input_moments(self, moments: list[Tensor]) -> None:
        for (_, normaliser), moment in zip(self._named_normalisers(), moments, strict=True):
            normaliser.absorb(moment)

    @torch.no_grad()
    def rescale_values(self, mean: Tensor, scale: Tensor) -> None:
        """Change the value layer's units and keep its outputs (PopArt, arXiv:1602.07714)."""
        self.value.weight *= self.value_scale / scale
        self.value.bias.copy_((self.value.bias * self.value_scale + self.value_mean - mean) / scale)
        self.value_mean.copy_(mean)
        self.value_scale.copy_(scale)

    def acting_state(self) -> Tensors:
        """The tensors that acting needs. They share memory with the policy."""
        return {name: value for name, value in self.state_dict().items() if not name.startswith(("critic.", "value"))}

    def _named_normalisers(self) -> list[tuple[str, Normaliser]]:
        return list(zip(self._normalised, self.normalisers, strict=True))  # type: ignore[arg-type]

    def _prepare(self, observations: Tensors) -> tuple[Tensors, Tensors]:
        present = {name: observations[name].ne(0).any(2) for name in self._entities}
        normalised = {name: normaliser(observations[name]) for name, normaliser in self._named_normalisers()}
        return observations | normalised, present


def as_tensors(arrays: Arrays) -> Tensors:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def as_arrays(tensors: Tensors) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def _first(tensors: Tensors, count: int) -> Tensors:
    return {name: tensor[:count] for name, tensor in tensors.items()}
