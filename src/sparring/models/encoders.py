"""From named observations to one row of features. Shapes: N steps, E entities, W an entity's width."""

from collections.abc import Container
from itertools import zip_longest
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.core.spec import Categorical, Entities, Image, Input, Vector, View
from sparring.models.architecture import RESIDUAL, PolicySettings
from sparring.models.kernels import ILLEGAL, fused
from sparring.models.kernels.layers import Elu
from sparring.models.own_encoder import OwnEncoder

Tensors = dict[str, Tensor]
ATTENTION_HEADS = 4


def _activation(settings: PolicySettings) -> nn.Module:
    if settings.activation == "tanh":
        return nn.Tanh()
    return nn.ReLU(inplace=True) if settings.activation == "relu" else Elu()


class Dense(nn.Sequential):
    """With no widths it passes its input on."""

    def __init__(self, size: int, widths: tuple[int, ...], settings: PolicySettings) -> None:
        super().__init__()
        for width in widths:
            self.extend([nn.Linear(size, width), _activation(settings)])
            size = width
        self.size = size

    def forward(self, values: Tensor) -> Tensor:
        return _through(self, values)


def _through(layers: nn.Sequential, values: Tensor) -> Tensor:
    """Linear layers and activations in turn."""
    modules = list(layers)
    for number, (layer, activation) in enumerate(zip_longest(cast(list[nn.Linear], modules[::2]), modules[1::2])):
        relu = isinstance(activation, nn.ReLU)
        values = fused.linear(values, layer.weight, layer.bias, relu=relu, after_relu=number > 0)
        values = activation(values) if activation and not relu else values
    return values


class EntityEncoder(nn.Module):
    """Optional self-attention over the rows that are present, then their mean and maximum. Order does not matter."""

    def __init__(self, space: Entities, settings: PolicySettings) -> None:
        super().__init__()
        width = settings.entity_width
        self.embed = nn.Sequential(nn.Linear(space.features, width), _activation(settings), nn.Linear(width, width))
        self.attend = nn.Linear(width, 3 * width) if settings.entity_attention else None
        self.mix = nn.Sequential(nn.Linear(width, width), _activation(settings)) if self.attend else None
        self.size = 2 * width

    def forward(self, rows: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """rows [N, E, features] and present [N, E] give a summary [N, 2W] and embeddings [N, E, W]."""
        embedded = _through(self.embed, rows)
        if self.attend and self.mix:
            hidden = (~present).to(embedded.dtype) * ILLEGAL
            projected = fused.linear(embedded, self.attend.weight, self.attend.bias)
            query, key, value = projected.unflatten(-1, (3, ATTENTION_HEADS, -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(query, key, value, attn_mask=hidden[:, None, None, :])
            embedded = embedded + _through(self.mix, attended.transpose(1, 2).flatten(2))
        return fused.pool(embedded, present)


class ImageEncoder(nn.Module):
    def __init__(self, space: Image, settings: PolicySettings) -> None:
        super().__init__()
        height, width, channels = space.shape
        layers: list[nn.Module] = []
        for out_channels, kernel, stride in settings.convolutions:
            kernel = min(kernel, height, width)  # a small picture runs out of pixels before it runs out of layers
            layers += [nn.Conv2d(channels, out_channels, kernel, stride), _activation(settings)]
            height, width, channels = (height - kernel) // stride + 1, (width - kernel) // stride + 1, out_channels
        self.layers = nn.Sequential(*layers)
        self.dense = Dense(height * width * channels, settings.image_layers, settings)
        self.size = self.dense.size

    def forward(self, pixels: Tensor) -> Tensor:  # [N, height, width, channels] uint8
        # Permuting keeps the channels-last layout, for which convolutions are fastest.
        features = pixels.permute(0, 3, 1, 2).float()
        if not self.layers:
            features = features / 255
        for layer in self.layers:
            if layer is self.layers[0] and isinstance(layer, nn.Conv2d):  # far fewer weights to scale than pixels
                features = functional.conv2d(features, layer.weight / 255, layer.bias, layer.stride)
            else:
                features = layer(features)
        return self.dense(features.permute(0, 2, 3, 1).flatten(1))


class ResidualEncoder(nn.Module):
    """Residual blocks over a board, as in AlphaZero but without batch norm. The rest of the vector is passed on."""

    def __init__(self, space: Vector, settings: PolicySettings) -> None:
        super().__init__()
        assert space.grid
        self.grid, width = space.grid, settings.residual_channels

        def convolution(channels: int) -> nn.Conv2d:
            return nn.Conv2d(channels, width, 3, padding=1)

        self.stem, self.activation = convolution(self.grid.channels), _activation(settings)
        self.blocks = nn.ModuleList(
            nn.Sequential(convolution(width), _activation(settings), convolution(width))
            for _ in range(settings.residual_blocks)
        )
        self.size = self.grid.height * self.grid.width * width + space.size - self.grid.size

    def forward(self, values: Tensor) -> Tensor:  # [N, size]
        grid, cells = self.grid, values[:, : self.grid.size]
        if grid.channels_first:
            cells = cells.unflatten(1, (grid.channels, -1)).transpose(1, 2).flatten(1)
        # Permuting keeps the channels-last layout, for which convolutions are fastest.
        board = cells.contiguous().unflatten(1, (grid.height, grid.width, grid.channels)).permute(0, 3, 1, 2)
        board = self.activation(self.stem(board))
        for block in self.blocks:
            board = self.activation(board + block(board))
        return torch.cat([board.permute(0, 2, 3, 1).flatten(1), values[:, grid.size :]], dim=1)


class Trunk(nn.Module):
    """An encoder for each observation, or the user's own for all of them, and then the dense layers."""

    def __init__(self, view: View, settings: PolicySettings, team_inputs: Container[str] = ()) -> None:
        """A user's encoder knows nothing of a central critic's `team_inputs`, and has no embeddings to point at."""
        super().__init__()
        self.spaces, self.own = view.observations, None
        if settings.own_encoder:
            seen = {name: space for name, space in self.spaces.items() if name not in team_inputs}
            self.own = OwnEncoder(settings.own_encoder, View(seen, view.actions))
            targets = {head.points_at for head in view.actions.values() if isinstance(head, Categorical)}
            self.spaces = {name: space for name, space in self.spaces.items() if name in team_inputs or name in targets}
        encoders = [_encoder(space, settings) for space in self.spaces.values()]
        self.encoders = nn.ModuleList(encoders)
        self.layers = Dense(
            sum(own.size for own in (*encoders, self.own) if own is not None), settings.layers, settings
        )
        self.size = self.layers.size

    def forward(self, inputs: Tensors, present: Tensors) -> tuple[Tensor, Tensors]:
        """Features [N, size], and the embeddings [N, E, W] of each set of entities."""
        parts, embeddings = [] if self.own is None else [self.own(inputs, present)], {}
        for name, encoder in zip(self.spaces, self.encoders, strict=True):
            if name in present:
                part, embeddings[name] = encoder(inputs[name], present[name])
            else:
                part = encoder(inputs[name])
            parts.append(part)
        return self.layers(parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)), embeddings


def _encoder(space: Input, settings: PolicySettings) -> EntityEncoder | ImageEncoder | ResidualEncoder | Dense:
    if isinstance(space, Entities):
        return EntityEncoder(space, settings)
    if isinstance(space, Image):
        return ImageEncoder(space, settings)
    if space.grid and settings.encoder == RESIDUAL:
        return ResidualEncoder(space, settings)
    return Dense(space.size, settings.vector_layers, settings)
