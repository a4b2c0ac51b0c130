"""Layers that give torch's own results in less time on a CPU. Anywhere else they run torch's own.

Shapes: T time, B sequences, I inputs, H numbers of memory. The three gates lie in torch's order: reset, update, new.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from sparring.models.kernels import fused, is_plain_cpu

_FEWEST_FOR_EXP2 = 1 << 14  # numbers; for fewer, five calls cost more than they save
_BLOCK = 1 << 16  # numbers, which stay in a core's cache from one call to the next
_ELU_FLOOR = -30  # exp is nothing beside 1 down there, and denormal numbers would be slow
_MANY_WEIGHTS = 1 << 18  # with fewer, torch's own cell is faster than several calls


class Elu(nn.Module):
    """In place."""

    def forward(self, values: Tensor) -> Tensor:
        if is_plain_cpu(values) and values.numel() >= _FEWEST_FOR_EXP2:
            return _EluByExp2.apply(values)
        return nn.functional.elu_(values)


class _EluByExp2(torch.autograd.Function):
    """max(x, exp(min(x, 0)) - 1). torch's goes through expm1, which takes four times as long as exp2."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        for block in values.split(_block_rows(values)):
            torch.maximum(block, block.clamp(_ELU_FLOOR, 0).mul_(math.log2(math.e)).exp2_().sub_(1), out=block)
        context.mark_dirty(values)
        context.save_for_backward(values)
        return values

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (outputs,) = context.saved_tensors
        result, rows = torch.empty_like(outputs), _block_rows(outputs)
        for block, output, given in zip(result.split(rows), outputs.split(rows), gradient.split(rows), strict=True):
            torch.clamp(output, max=0, out=block).add_(1).mul_(given)
        return result


def _block_rows(values: Tensor) -> int:
    return max(1, _BLOCK * torch.get_num_threads() // values[0].numel())


class Gru(nn.GRU):
    """One layer."""

    def step(self, inputs: Tensor, memory: Tensor) -> Tensor:
        """[B, I] and [B, H] give the next memory."""
        if not is_plain_cpu(inputs):
            return self(inputs.unsqueeze(0), memory.unsqueeze(0))[0].squeeze(0)
        input_weight, weight, input_bias, bias = self.all_weights[0]
        if weight.numel() < _MANY_WEIGHTS or torch.is_grad_enabled():
            return torch.gru_cell(inputs, memory, input_weight, weight, input_bias, bias)
        sizes = [2 * self.hidden_size, self.hidden_size]
        gates, new = fused.linear(inputs, input_weight, input_bias).split(sizes, dim=1)
        recalled_gates, recalled = fused.linear(memory, weight, bias).split(sizes, dim=1)
        reset, update = gates.add_(recalled_gates).sigmoid_().chunk(2, dim=1)
        return torch.lerp(new.addcmul(reset, recalled).tanh_(), memory, update)

    def unroll(self, inputs: Tensor, memory: Tensor) -> Tensor:
        """[T, B, I] and the first memory [B, H] give the memory after each step [T, B, H]."""
        if not is_plain_cpu(inputs):
            return self(inputs, memory.unsqueeze(0))[0]
        input_weight, weight, input_bias, bias = self.all_weights[0]
        return _Unroll.apply(fused.linear(inputs, input_weight, input_bias), memory, weight, bias)


class _Unroll(torch.autograd.Function):
    """Autograd would write a gradient as large as the weights at each step. This takes one product for them all."""

    @staticmethod
    def forward(context: Any, driven: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """`driven` [T, B, 3H] is the inputs' part of the gates."""
        size = first.shape[1]
        memories = first.new_empty(len(driven) + 1, *first.shape)
        memories[0] = first
        # The sums start from all that is known beforehand. The new gate's input joins only after the reset.
        sums, news = driven + bias, driven[..., 2 * size :].clone()
        sums[..., 2 * size :] = bias[2 * size :]
        gates, (resets, updates, recalled) = sums[..., : 2 * size], sums.chunk(3, dim=2)
        through_weights = fused.product_with(weight.t())
        steps = zip(memories[:-1], memories[1:], sums, gates, resets, updates, recalled, news, strict=True)
        for before, after, total, gate, reset, update, recall, new in steps:
            total.add_(through_weights(before))
            gate.sigmoid_()
            torch.lerp(new.addcmul_(reset, recall).tanh_(), before, update, out=after)
        context.save_for_backward(memories, sums, news, weight)
        return memories[1:]

    @staticmethod
    @once_differentiable
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, ...]:
        memories, sums, news, weight = context.saved_tensors
        befores, (resets, updates, recalled) = memories[:-1], sums.chunk(3, dim=2)
        # The slope of a step's memory in each of its sums; then, step by step, that of the loss.
        new_slopes = (1 - updates) * (1 - news.square())
        recall_slopes = new_slopes * resets
        reset_slopes = recall_slopes * recalled * (1 - resets)
        update_slopes = (befores - news) * updates * (1 - updates)
        by_sums = torch.stack([reset_slopes, update_slopes, recall_slopes], dim=2)  # [T, B, 3, H]
        by_memories = torch.cat([torch.zeros_like(outer[:1]), outer])
        steps = zip(by_memories[:-1], by_memories[1:], by_sums, updates, strict=True)
        through_weights = fused.product_with(weight)
        for by_before, by_after, by_sum, update in reversed(list(steps)):
            by_before.addcmul_(by_after, update).add_(through_weights(by_sum.mul_(by_after.unsqueeze(1)).flatten(1)))
        rows = by_sums.view(-1, len(weight))
        by_weight, by_bias = fused.product_with(befores.flatten(0, 1))(rows.t()), rows.sum(0)
        torch.mul(by_memories[1:], new_slopes, out=by_sums[:, :, 2])  # where `driven` differs from the sums
        return by_sums.flatten(2), by_memories[0], by_weight, by_bias
