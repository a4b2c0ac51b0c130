"""PPO (arXiv:1707.06347) with V-trace targets; with a central critic, MAPPO (arXiv:2103.01955). Shapes: N steps.

Targets come from the same forward pass as the loss, so there is no pass for values alone. Advantages are scaled by
running figures from earlier minibatches. A gradient is then a plain sum over segments, and comes out the same however
they are split between passes or processes.
"""

import torch
from torch import Tensor

from sparring.algorithms.batch import Batch
from sparring.algorithms.critics import CentralCritic
from sparring.algorithms.losses import Coefficients, Terms, log_ratios_of, total_loss, trace_weights
from sparring.algorithms.returns import vtrace
from sparring.config.settings import PPOSettings
from sparring.models.policy import Policy

LARGEST_RATIO = 3.0  # of a step that did badly (dual clip, arXiv:1912.09729): one odd step cannot rule a gradient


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
    critic: CentralCritic | None = None,
) -> tuple[Tensor, Tensor]:
    """The loss summed over steps, and the `Sum`s in float64."""
    if critic is None:
        distribution, values = policy.replay(batch.observations, batch.masks, batch.layout)
    else:
        distribution = policy.replay_choices(batch.observations, batch.masks, batch.layout)
        values = critic(batch.observations)[0]
    log_ratios = log_ratios_of(distribution, batch)
    ratios, steps = log_ratios.exp(), batch.layout.steps
    with torch.no_grad():
        padded = vtrace(
            batch.by_time(batch.rewards)[:-1],
            batch.values_by_time(values[:steps], values[steps:]),
            trace_weights(batch, ratios),
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
        )
        targets, advantages = (batch.by_step(part) for part in padded)
    mean, deviation = advantage_scale
    policy_loss = clipped_policy_loss(ratios, (advantages - mean) / deviation, clip=settings.clip)
    value_loss = 0.5 * ((values[:steps] - targets) / (critic or policy).value_scale).square()
    terms = Terms(policy_loss, value_loss, advantages, targets, advantages, log_ratios)
    return total_loss(terms, distribution, batch, settings, coefficients, reference)
