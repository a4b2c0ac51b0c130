"""PPO's losses as one compiled call, where torch would take a hundred. Shapes: N steps, K next observations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from sparring.algorithms.batch import TensorBatch
from sparring.models.kernels import compiled, is_plain_cpu

_FEWEST_STEPS = 128  # a smaller run should not have to load Numba


class FusedLosses(torch.autograd.Function):
    """Log-ratios [N] and values [N + K] give the policy loss, the value loss, advantages and targets, each [N]."""

    @staticmethod
    def supports(log_ratios: Tensor, values: Tensor, batch: TensorBatch) -> bool:
        """The kernel checks no bounds, and a subclass of the learner may give anything."""
        steps, rows = batch.layout.steps, len(batch.layout.places)
        tensors = log_ratios, batch.rewards, batch.demonstrated, values, batch.next_discounts
        return (
            is_plain_cpu(values)
            and steps >= _FEWEST_STEPS
            and [(*own.shape, own.dtype) for own in tensors]
            == [(n, values.dtype) for n in (*[steps] * 3, rows, rows - steps)]
            and compiled("surrogate") is not None
        )

    @staticmethod
    def forward(context: Any, log_ratios: Tensor, values: Tensor, batch: TensorBatch, *numbers: Any) -> tuple:
        """`numbers` are as the kernel names them."""
        tensors = log_ratios, values, batch.rewards, batch.next_discounts, batch.demonstrated, batch.layout.places
        arrays = (tensor.contiguous().numpy(force=True) for tensor in tensors)
        rows = compiled("surrogate").step_losses(*arrays, len(batch.layout.memory), tuple(map(float, numbers)))
        outputs, context.slopes, context.rows = tuple(map(torch.from_numpy, rows[:4])), rows[4:], len(values)
        context.mark_non_differentiable(*outputs[2:])
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, by_policy_loss: Tensor, by_value_loss: Tensor, *_: Tensor) -> tuple:
        by_values = np.zeros(context.rows, np.float32)
        by_values[: len(by_value_loss)] = by_value_loss.numpy() * context.slopes[1]
        gradients = by_policy_loss.numpy() * context.slopes[0], by_values
        return *map(torch.from_numpy, gradients), *[None] * (len(context.needs_input_grad) - 2)
