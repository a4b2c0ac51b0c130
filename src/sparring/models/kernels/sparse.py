"""Dense ReLU layers that skip zeros. Half of such a layer's outputs are zero at first, and most of them once it has
learned; so is its gradient there. The results are torch's own but for rounding. Shapes: N steps, I inputs, O outputs.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sparring.models.kernels import compiled, is_plain_cpu

_TILE = 64
_FEWEST_STEPS = 128
_FEWEST_PRODUCTS = 1 << 22  # below these, laying out the weights costs more than skipping saves


@cache
def _products() -> Any:
    """None with other vectors than AVX2's. On AVX-512, an update is no faster than with the dense product."""
    return compiled("sparse_products") if torch.backends.cpu.get_cpu_capability() == "AVX2" else None


def pays(inputs: Tensor, weight: Tensor) -> bool:
    return (
        is_plain_cpu(inputs)
        and inputs.shape[1:] == weight.shape[1:]
        and len(weight) % _TILE == 0
        and len(inputs) >= _FEWEST_STEPS
        and len(inputs) * weight.numel() >= _FEWEST_PRODUCTS
        and torch.get_num_threads() == 1
        and _products() is not None
    )


class ReluLayer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, after_relu: bool) -> Tensor:
        if after_relu and inputs.shape[1] % _TILE == 0:
            outputs = _product(inputs, _products().row_masks(_array(inputs)), weight.t(), bias, floor=0)
        else:
            outputs = torch.addmm(bias, inputs, weight.t()).relu_()
        context.save_for_backward(inputs, weight, outputs)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        inputs, weight, outputs = context.saved_tensors
        gated, by_inputs = torch.empty_like(outputs), None  # [N, O]
        by_bias, masks = _products().gate(_array(gradient.contiguous()), _array(outputs), _array(gated))
        fits, zeros = inputs.shape[1] % _TILE == 0, inputs.new_zeros(inputs.shape[1])
        by_weight = _product(gated.t(), masks, inputs, zeros) if fits else gated.t() @ inputs
        if context.needs_input_grad[0]:
            by_inputs = _product(gated, _products().row_masks(_array(gated)), weight, zeros) if fits else gated @ weight
        return by_inputs, by_weight, torch.from_numpy(by_bias), None


def _product(left: Tensor, masks: np.ndarray, right: Tensor, bias: Tensor, floor: float = -math.inf) -> Tensor:
    out = left.new_empty(len(left), right.shape[1])
    _products().product(_array(left), masks, _array(right), _array(bias.contiguous()), float(floor), _array(out))
    return out


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
