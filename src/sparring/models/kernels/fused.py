"""Steps of a network that are each one compiled call on a CPU, forward and backward. Elsewhere they are torch's own.

Shapes: N steps, I inputs, O outputs, A choices, E entities, W an entity's width.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from sparring.models.kernels import CLIP, ILLEGAL, compiled, is_plain_cpu, sparse

NO_MASK = np.zeros((0, 0), bool)
_NO_ROWS = np.zeros((0, 0), np.float32)
_FEWEST_NUMBERS = 1 << 11  # of the inputs; for fewer, Python's part in a call costs more than the kernel saves
_MOST_THREADS = 2  # the kernels use one, so with more torch's products are faster


def _pays(values: Tensor) -> bool:
    return is_plain_cpu(values) and values.numel() >= _FEWEST_NUMBERS and compiled("rows") is not None


def _multiplies(inputs: Tensor) -> bool:
    return _pays(inputs) and torch.get_num_threads() <= _MOST_THREADS


def _packed(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor, *, relu: bool = False, after_relu: bool = False) -> Tensor:
    """[..., I] gives [..., O]. `after_relu` says that many of the inputs are zero."""
    if relu and sparse.pays(inputs, weight):
        return sparse.ReluLayer.apply(inputs.contiguous(), weight, bias, after_relu)
    if not _multiplies(inputs):
        outputs = functional.linear(inputs, weight, bias)
        return outputs.relu_() if relu else outputs
    return _Linear.apply(inputs, weight, bias, relu)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
        rows = inputs.numpy(force=True).reshape(-1, inputs.shape[-1])
        rows = compiled("products").linear(rows, weight.numpy(force=True), bias.numpy(force=True), relu)
        outputs = torch.from_numpy(rows.reshape(*inputs.shape[:-1], -1))
        context.save_for_backward(inputs, weight, outputs if relu else None)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        (inputs, weight, outputs), wants_inputs = context.saved_tensors, context.needs_input_grad[0]
        by_inputs, by_weight, by_bias = compiled("products").layer_gradients(
            _packed(gradient).reshape(-1, len(weight)),
            inputs.numpy(force=True).reshape(-1, inputs.shape[-1]),
            weight.numpy(force=True),
            _NO_ROWS if outputs is None else _packed(outputs).reshape(-1, len(weight)),
            wants_inputs,
        )
        by_inputs = torch.from_numpy(by_inputs.reshape(inputs.shape)) if wants_inputs else None
        return by_inputs, torch.from_numpy(by_weight), torch.from_numpy(by_bias), None


def product_with(right: Tensor) -> Callable[[Tensor], Tensor]:
    """`left @ right` for many a `left` [N, I], with no gradient. `right` [I, O] is laid out once."""
    if not _multiplies(right):
        return partial(torch.mm, mat2=right.contiguous())  # with few rows, it is nearly twice as fast this way round
    products = compiled("products")
    panels = products.panels_of(right.numpy(force=True), np.zeros(0, np.float32))
    return lambda left: torch.from_numpy(products.layer(left.numpy(force=True), panels, right.shape[1], False))


def normalise(values: Tensor, shift: Tensor, scale: Tensor) -> Tensor:  # [..., I]
    if not _pays(values) or values.requires_grad:
        return (values - shift).mul_(scale).clamp_(-CLIP, CLIP)
    rows = compiled("rows").normalised(_packed(values).reshape(-1, len(shift)), shift.numpy(), scale.numpy())
    return torch.from_numpy(rows.reshape(values.shape))


def present(entities: Tensor) -> Tensor:
    """[N, E] which rows of [N, E, I] are not all zeros."""
    return torch.from_numpy(compiled("rows").present(_packed(entities))) if _pays(entities) else entities.ne(0).any(2)


def log_softmax(logits: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Log-probabilities [N, A], and the entropies [N] if they came at no cost."""
    if _pays(logits):
        return _LogSoftmax.apply(logits, NO_MASK if mask is None else _packed(mask.expand_as(logits)))
    return (logits if mask is None else torch.where(mask, logits, ILLEGAL)).log_softmax(1), None


class _LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, mask: np.ndarray) -> tuple[Tensor, Tensor]:
        log_probs, probs, entropies = compiled("rows").softmax(logits.numpy(force=True), mask)
        context.arrays = log_probs, probs, entropies, mask
        return torch.from_numpy(log_probs), torch.from_numpy(entropies)

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(compiled("rows").softmax_gradient(*map(_packed, gradients), *context.arrays)), None


def pool(embedded: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """[N, 2W] the mean and the maximum of the entities that are present, and [N, E, W] with the others as zeros."""
    if _pays(embedded):
        return _Pool.apply(embedded, _packed(present))
    weights = present.unsqueeze(-1).to(embedded.dtype)
    embedded, count = embedded * weights, weights.sum(1)
    largest = (embedded + (1 - weights) * ILLEGAL).amax(1) * (count > 0)
    return torch.cat([embedded.sum(1) / count.clamp(min=1), largest], dim=1), embedded


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, embedded: Tensor, present: np.ndarray) -> tuple[Tensor, Tensor]:
        summary, kept = compiled("rows").pool(_packed(embedded), present)
        context.arrays = summary.reshape(len(kept), 2, -1), kept, present
        return torch.from_numpy(summary), torch.from_numpy(kept)

    @staticmethod
    @once_differentiable
    def backward(context: Any, by_summary: Tensor, by_kept: Tensor) -> tuple[Tensor, None]:
        gradients = _packed(by_summary).reshape(len(by_kept), 2, -1), _packed(by_kept)
        return torch.from_numpy(compiled("rows").pool_gradient(*gradients, *context.arrays)), None


def point(embeddings: Tensor, queries: Tensor) -> Tensor:
    """[N, E] each entity's product with its step's query [N, W]."""
    return _Point.apply(embeddings, queries) if _pays(embeddings) else (embeddings @ queries.unsqueeze(2)).squeeze(2)


class _Point(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, embeddings: Tensor, queries: Tensor) -> Tensor:
        context.save_for_backward(embeddings, queries)
        return torch.from_numpy(compiled("rows").point(_packed(embeddings), _packed(queries)))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        arrays = map(_packed, (gradient, *context.saved_tensors))
        return tuple(map(torch.from_numpy, compiled("rows").point_gradients(*arrays)))
