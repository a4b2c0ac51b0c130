"""PPO (arXiv:1707.06347) with V-trace targets. Shapes: N steps.

Targets come from the same forward pass as the loss, so there is no pass for values alone. Advantages are scaled by
running figures from earlier minibatches. A gradient is then a plain sum over segments, and comes out the same however
they are split between passes or processes.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import torch
from torch import Tensor

from sparring.learning.batch import Batch
from sparring.learning.returns import vtrace
from sparring.policy.policy import Policy
from sparring.run.config import PPOSettings

LARGEST_RATIO = 3.0  # of a step that did badly (dual clip, arXiv:1912.09729): one odd step cannot rule a gradient
_LARGEST_LOG_RATIO = 20.0


class Sum(IntEnum):
    """What `ppo_loss` adds up over valid steps."""

    STEPS = 0
    ADVANTAGE = 1
    ADVANTAGE_SQUARED = 2
    TARGET = 3
    TARGET_SQUARED = 4
    POLICY_LOSS = 5
    VALUE_LOSS = 6
    ENTROPY = 7
    KL = 8
    CLIPPED = 9
    REFERENCE_KL = 10


@dataclass(frozen=True)
class Coefficients:
    """The scheduled settings, as they stand for one update."""

    learning_rate: float
    entropy: float
    reference_kl: float


def clipped_policy_loss(ratios: Tensor, advantages: Tensor, *, clip: float) -> Tensor:
    """[N] equation 7, negated."""
    bounded = ratios.clamp(1 - clip, 1 + clip)
    return -torch.minimum(ratios.clamp(max=max(LARGEST_RATIO, 1 + clip)) * advantages, bounded * advantages)


def ppo_loss(
    policy: Policy,
    batch: Batch,
    settings: PPOSettings,
    coefficients: Coefficients,
    advantage_scale: tuple[Tensor, Tensor],  # mean and deviation
    reference: Policy | None = None,
) -> tuple[Tensor, Tensor]:
    """The loss summed over valid steps, and the `Sum`s in float64."""
    distribution, values = policy.replay(batch.observations, batch.masks, batch.layout)
    log_ratios = (distribution.log_prob(batch.actions) - batch.log_probs).clamp(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)
    ratios = log_ratios.exp()
    with torch.no_grad():
        padded = vtrace(
            batch.by_time(batch.rewards)[:-1],
            batch.by_time(values),
            batch.by_time(ratios)[:-1],
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
        )
        targets, advantages = (batch.by_step(part) for part in padded)
    mean, deviation = advantage_scale
    policy_loss = clipped_policy_loss(ratios, (advantages - mean) / deviation, clip=settings.clip)
    value_loss = 0.5 * ((values[: batch.layout.steps] - targets) / policy.value_scale).square()
    entropy = distribution.entropy(batch.actions)
    loss = policy_loss + settings.value_weight * value_loss - coefficients.entropy * entropy
    reference_kl = torch.zeros_like(entropy)
    if reference is not None:
        with torch.no_grad():  # actors do not run the reference, so its memory begins empty in each segment
            blank = batch.layout.memory.new_zeros(len(batch.layout.memory), reference.memory_size)
            wanted = reference.replay(batch.observations, batch.masks, replace(batch.layout, memory=blank))[0]
        reference_kl = distribution.kl(wanted, batch.actions)
        loss = loss + coefficients.reference_kl * reference_kl
    with torch.no_grad():
        advantages, targets = advantages.double(), targets.double()
        kl, clipped = ratios - 1 - log_ratios, ((ratios - 1).abs() > settings.clip).float()
        moments = [batch.valid, advantages, advantages.square(), targets, targets.square()]
        sums = (torch.stack([*moments, policy_loss, value_loss, entropy, kl, clipped, reference_kl]) * batch.valid).sum(
            1
        )
    return loss @ batch.valid, sums
