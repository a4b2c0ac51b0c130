"""What a policy and a central critic share: scaled inputs, and a value layer in units of the returns' spread."""

import math

import torch
from torch import Tensor, nn

from sparring.core.spec import Entities, Image, View
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import ResidualEncoder, Tensors, Trunk
from sparring.models.kernels import fused
from sparring.models.normaliser import Normaliser
from sparring.models.own_encoder import own_modules, training_mode
from sparring.models.precision import FLOAT32, Precision


class Network(nn.Module):
    value: nn.Linear
    value_mean: Tensor
    value_scale: Tensor

    def __init__(self, view: View, settings: PolicySettings) -> None:
        super().__init__()
        self.view = view
        self.settings = settings
        self.precision = FLOAT32
        self._entities = [name for name, space in view.observations.items() if isinstance(space, Entities)]
        self.normalised = [
            name
            for name, space in view.observations.items()
            if settings.normalise and not isinstance(space, Image) and space.normalise
        ]
        self.normalisers = nn.ModuleList(Normaliser(view.observations[name].shape[-1]) for name in self.normalised)
        # The value layer works in units of the returns' spread, so that one learning rate suits any reward.
        self.register_buffer("value_mean", torch.zeros(()))
        self.register_buffer("value_scale", torch.ones(()))

    @property
    def device(self) -> torch.device:
        return self.value_mean.device

    def place(self, device: torch.device, precision: Precision) -> None:
        for network in self.to(device).modules():
            if isinstance(network, Network):
                network.precision = precision

    def values_of(self, features: Tensor) -> Tensor:  # [N, F] gives [N]
        return torch.addcmul(self.value_mean, self.value(features).squeeze(1), self.value_scale)

    def input_moments(self, observations: Tensors) -> list[Tensor]:
        """For each normaliser, what it would absorb from these observations."""
        moments = []
        for name, normaliser in self.named_normalisers():
            values = observations[name]
            moments.append(normaliser.moments(values[fused.present(values)] if name in self._entities else values))
        return moments

    def absorb_input_moments(self, moments: list[Tensor]) -> None:
        for (_, normaliser), moment in zip(self.named_normalisers(), moments, strict=True):
            normaliser.absorb(moment)

    @property
    def own_buffers(self) -> list[Tensor]:
        """Those of a user's encoder, such as the running statistics of batch norm."""
        return (
            [buffer for module in own_modules(self) for buffer in module.buffers()] if self.settings.own_encoder else []
        )

    @torch.no_grad()
    def track_own_buffers(self, observations: Tensors) -> None:
        """Shows a user's encoder these observations in training mode, so that its running statistics move."""
        inputs, present = self._prepare(observations)
        with training_mode(self, dropout=False):
            for trunk in self.children():
                if isinstance(trunk, Trunk) and trunk.own is not None:
                    trunk.own(inputs, present)

    @torch.no_grad()
    def rescale_values(self, mean: Tensor, scale: Tensor) -> None:
        """Change the value layer's units and keep its outputs (PopArt, arXiv:1602.07714)."""
        self.value.weight *= self.value_scale / scale
        self.value.bias.copy_((self.value.bias * self.value_scale + self.value_mean - mean) / scale)
        self.value_mean.copy_(mean)
        self.value_scale.copy_(scale)

    def named_normalisers(self) -> list[tuple[str, Normaliser]]:
        return list(zip(self.normalised, self.normalisers, strict=True))  # type: ignore[arg-type]

    def _prepare(self, observations: Tensors) -> tuple[Tensors, Tensors]:
        present = {name: fused.present(observations[name]) for name in self._entities}
        normalised = {name: normaliser(observations[name]) for name, normaliser in self.named_normalisers()}
        return observations | normalised, present

    def _initialise(self, gains: dict[nn.Module, float]) -> None:
        """A user's module keeps the weights that its factory gave it."""
        own = {layer for module in own_modules(self) for layer in module.modules()}
        for encoder in self.modules():
            if isinstance(encoder, ResidualEncoder):  # so that each block begins near the identity
                gains |= {list(block.children())[-1]: 0.1 for block in encoder.blocks}
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Conv2d) and module not in own:
                nn.init.orthogonal_(module.weight, gains.get(module, math.sqrt(2)))
                assert module.bias is not None
                nn.init.zeros_(module.bias)
