"""A policy's acting on NumPy arrays, with no call to torch.

For a small network, torch's dispatch takes longer than the arithmetic. Shapes: N seats, H the size of the RNN state.
"""

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.game import Arrays
from sparring.core.spec import Categorical
from sparring.core.trajectories import heads_in_use
from sparring.models.encoders import Dense, EntityEncoder
from sparring.models.kernels import compiled, plain
from sparring.models.kernels.fused import NO_MASK
from sparring.models.policy import Policy

Layers = Callable[[np.ndarray], np.ndarray]
_MOST_FOR_NUMPY = 100_000  # weights
_NO_DRAWS = np.zeros(0, np.float32)


def compile_policy(policy: Policy) -> "CompiledPolicy | None":
    """It takes vectors, entities without attention, a GRU and discrete heads, in float32 on the CPU."""
    trunk, precision = policy.trunk, policy.precision
    is_discrete = all(isinstance(head, Categorical) for head in policy.view.actions.values())
    others = [encoder for encoder in trunk.encoders if not isinstance(encoder, Dense)]
    is_simple = trunk.own is None and all(isinstance(own, EntityEncoder) and own.attend is None for own in others)
    if policy.device.type != "cpu" or precision.bfloat16 or not (is_discrete and is_simple):
        return None
    is_small = not others and policy.gru is None and sum(map(torch.numel, trunk.parameters())) < _MOST_FOR_NUMPY
    avoids_numba = is_small and precision.spares_memory and "numba" not in sys.modules  # which takes 100 MB
    if not avoids_numba and compiled("rows"):
        return CompiledPolicy(policy, compiled("rows"), compiled("products"))
    return CompiledPolicy(policy, plain, plain) if is_small else None


class CompiledPolicy:
    """It holds a copy of the weights as they were when it was made."""

    def __init__(self, policy: Policy, rows: ModuleType, products: ModuleType) -> None:
        self._view, self._rows, self._products, trunk = policy.view, rows, products, policy.trunk
        self._activation = policy.settings.activation
        self._scales = {
            name: (own.shift.numpy().copy(), own.scale.numpy().copy()) for name, own in policy.named_normalisers()
        }
        self._encoders = {
            name: self._layers(encoder.embed if isinstance(encoder, EntityEncoder) else cast(Dense, encoder))
            for name, encoder in zip(trunk.spaces, trunk.encoders, strict=True)
        }
        self._trunk = self._layers(trunk.layers)
        self._gates = None
        if policy.gru is not None:
            input_weight, weight, input_bias, bias = policy.gru.all_weights[0]
            self._gates = self._layer(input_weight, input_bias), self._layer(weight, bias)
        self._output = self._layer(*(own * policy.settings.sharpening for own in policy.heads.output.parameters()))
        self._columns = [0, *np.cumsum(policy.heads.widths).tolist()]

    @np.errstate(all="ignore")  # an observation that is not finite is reported by whoever reads the step
    def act(
        self, observations: Arrays, masks: Arrays, memory: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[Arrays, np.ndarray, np.ndarray]:
        """Actions, their log-probabilities [N] and the next memory [N, H]. With no `rng` it is greedy."""
        rows, parts, embeddings = self._rows, [], {}
        for name, encode in self._encoders.items():
            seen = np.require(observations[name], np.float32, ("C", "W"))
            values = seen.reshape(-1, seen.shape[-1])
            values = encode(rows.normalised(values, *self._scales[name]) if name in self._scales else values)
            if seen.ndim == 3:
                embedded = np.ascontiguousarray(values).reshape(*seen.shape[:2], -1)
                values, embeddings[name] = rows.pool(embedded, rows.present(seen))
            parts.append(values)
        features = self._trunk(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1))
        if self._gates:
            driven, recalled = map(np.ascontiguousarray, (self._gates[0](features), self._gates[1](memory)))
            features = memory = rows.gru_step(driven, recalled, memory)
        outputs, heads = self._output(features), cast(dict[str, Categorical], self._view.actions)
        draws = None if rng is None else rng.random((len(heads), len(outputs)), np.float32)
        actions, log_probs = {}, {}
        for number, (name, head) in enumerate(heads.items()):
            logits = outputs[:, self._columns[number] : self._columns[number + 1]]
            if head.points_at:
                logits = rows.point(embeddings[head.points_at], logits / np.float32(math.sqrt(logits.shape[1])))
            mask = np.require(masks[name], bool, ("C", "W")) if head.masked else NO_MASK
            actions[name], log_probs[name] = rows.choose(logits, mask, _NO_DRAWS if draws is None else draws[number])
        for name, used in heads_in_use(heads, actions).items():
            log_probs[name] *= used
        first, *rest = log_probs.values()
        return actions, sum(rest, first), memory

    def _layers(self, modules: nn.Sequential) -> Layers:
        """A linear layer is followed by the activation, unless it is the last module."""
        steps: list[Layers] = []
        for number, module in enumerate(modules):
            if isinstance(module, nn.Linear):
                relu = self._activation == "relu" and number + 1 < len(modules)
                steps.append(self._layer(module.weight, module.bias, relu=relu))
            elif self._activation != "relu":
                steps.append(np.tanh if self._activation == "tanh" else _elu)

        def run(values: np.ndarray) -> np.ndarray:
            for step in steps:
                values = step(values)
            return values

        return run

    def _layer(self, weight: Tensor, bias: Tensor, *, relu: bool = False) -> Layers:
        layer, columns = self._products.layer, len(weight)
        panels = self._products.panels_of(weight.numpy(force=True).T, bias.numpy(force=True))
        return lambda inputs: layer(inputs, panels, columns, relu)


def _elu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, np.expm1(np.minimum(values, 0)))
