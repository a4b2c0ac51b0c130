"""Nexto's network with its products in another order, which gives the same logits in a third of the operations.

It has one query and many entities. So each head's keys are folded into the query, and its values into the output, and
no entity is projected. Shapes: B cars that decide, E entities, W features, H heads.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.games.rocket.actions import LOOKUP_TABLE

HIDDEN = -1e9  # Nexto adds its mask to the attention scores, so a 1 would hide nothing
_HEADS, _BLOCKS = 4, 2
Weights = Mapping[str, Tensor]


class FoldedNexto(nn.Module):
    def __init__(self, weights: Weights) -> None:
        """It raises `KeyError` for the weights of another network."""
        super().__init__()
        weights = {name.removeprefix("net."): tensor.double() for name, tensor in weights.items()}
        self.query, self.entities = (
            nn.Sequential(_stored(weights, f"{name}.0"), nn.ReLU(), _stored(weights, f"{name}.2"), nn.ReLU())
            for name in ("earl.query_preprocess", "earl.key_value_preprocess")
        )
        self.blocks = nn.ModuleList(_Block(weights, f"earl.blocks.{number}") for number in range(_BLOCKS))
        first, second, third = (_stored(weights, f"output.net.{place}") for place in (0, 2, 4))
        actions = third(second(first(torch.tensor(LOOKUP_TABLE)).relu()).relu()).relu().double()  # their embeddings
        self.output = _linear(*(actions @ weights[f"output.emb_convertor.{part}"] for part in ("weight", "bias")))

    def forward(self, query: Tensor, entities: Tensor) -> Tensor:  # [B, 32] and [B, E, 24] give [B, 90]
        present = entities.abs().sum(2) > 0
        rows = present.any(0).nonzero()[:, 0]  # the others pad every match
        mask = torch.where(present.index_select(1, rows), 0, HIDDEN)[:, None]
        entities = entities.index_select(1, rows)
        seen = _normed(self.entities(entities.flatten(0, 1))).unflatten(0, entities.shape[:2])
        features = self.query(query)
        for block in self.blocks:
            features = block(features, seen, mask)
        return self.output(features.relu())


class _Block(nn.Module):
    """Attention and then two dense layers. The scales and shifts of its layer norms are folded in too."""

    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        packed = (weights[f"{name}.attention.in_proj_{part}"].chunk(3) for part in ("weight", "bias"))
        (query, query_bias), (key, _), (value, value_bias) = (
            _after_norm(weights, f"{name}.norm{norm}", *layer) for norm, *layer in zip((1, 2, 2), *packed, strict=True)
        )
        # A key's bias adds the same to every score, so it has no effect.
        keys = torch.block_diag(*key.chunk(_HEADS)).T / (len(key) / _HEADS) ** 0.5  # [H * W, W]
        self.probes = _linear(keys @ query, keys @ query_bias)
        out, out_bias = (weights[f"{name}.attention.out_proj.{part}"] for part in ("weight", "bias"))
        self.mix = _linear(out @ torch.block_diag(*value.chunk(_HEADS)), out @ value_bias + out_bias)
        widen = (weights[f"{name}.linear1.{part}"] for part in ("weight", "bias"))
        self.widen = _linear(*_after_norm(weights, f"{name}.norm3", *widen))
        self.narrow = _stored(weights, f"{name}.linear2")

    def forward(self, features: Tensor, seen: Tensor, mask: Tensor) -> Tensor:  # [B, W], [B, E, W], [B, 1, E]
        probes = self.probes(_normed(features)).unflatten(1, (_HEADS, -1))  # [B, H, W]
        attention = ((seen @ probes.transpose(1, 2)).transpose(1, 2) + mask).softmax(2)
        features = features + self.mix((attention @ seen).flatten(1))
        return features + self.narrow(self.widen(_normed(features)).relu())


def _normed(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


def _after_norm(weights: Weights, norm: str, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    return weight * weights[f"{norm}.weight"], weight @ weights[f"{norm}.bias"] + bias


def _stored(weights: Weights, name: str) -> nn.Linear:
    return _linear(weights[f"{name}.weight"], weights[f"{name}.bias"])


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.load_state_dict({"weight": weight.float(), "bias": bias.float()}, assign=True)
    return layer
