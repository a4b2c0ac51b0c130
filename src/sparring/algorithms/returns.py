"""Value targets and advantages. Shapes: T time, B segments."""

import torch
from torch import Tensor


def vtrace(
    rewards: Tensor,  # [T, B], 0 past a segment's end
    values: Tensor,  # [T + 1, B]; just past a segment's end, the value of what follows, or 0 if it terminated
    ratios: Tensor,  # [T, B] the learner's probability of the action over the actor's; 0 past a segment's end
    *,
    gamma: float,
    gae_lambda: float,
) -> tuple[Tensor, Tensor]:
    """V-trace targets and advantages, each [T, B] (arXiv:1802.01561, equation 1 and remark 2).

    With every ratio at 1 the advantages are GAE's, and the targets are values plus advantages. Unlike the paper's,
    an advantage is not weighted by its own step's ratio, because PPO's loss does that.
    """
    if values.shape != (len(rewards) + 1, *rewards.shape[1:]) or ratios.shape != rewards.shape:
        raise ValueError(f"shapes do not agree: rewards {rewards.shape}, values {values.shape}, ratios {ratios.shape}")
    weights = ratios.clamp(max=1)
    advantages = rewards + gamma * values[1:] - values[:-1]
    rows, carries = advantages.unbind(), (gamma * gae_lambda * weights).unbind()
    for time in reversed(range(len(rows) - 1)):
        rows[time].addcmul_(carries[time + 1], rows[time + 1])
    return torch.addcmul(values[:-1], weights, advantages), advantages
