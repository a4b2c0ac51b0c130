"""What the losses of all algorithms share: the entropy bonus, the KL term, imitation, and the reported sums."""

from dataclasses import dataclass, replace
from enum import IntEnum

import torch
from torch import Tensor

from sparring.algorithms.batch import Batch
from sparring.config.settings import PPOSettings
from sparring.models.encoders import Tensors
from sparring.models.heads import ActionDistribution
from sparring.models.policy import Policy

_LARGEST_LOG_RATIO = 20.0


class Sum(IntEnum):
    """What `total_loss` adds up over steps. Each head's part of the entropy follows."""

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
    ERROR = 11
    ERROR_SQUARED = 12
    SHOWN_STEPS = 13  # these two are over the steps of people and scripts, and all else over the policy's own
    IMITATION_LOSS = 14


@dataclass(frozen=True)
class Coefficients:
    """The scheduled settings, as they stand for one update."""

    learning_rate: float
    entropy: float
    reference_kl: float
    imitation: float = 0
    policy_rate: float = 1  # the share of `learning_rate` for all but the critic; 0 while that warms up


@dataclass(frozen=True)
class Terms:
    """An algorithm's own figures, one for each of N steps."""

    policy_loss: Tensor
    value_loss: Tensor
    advantages: Tensor
    targets: Tensor
    errors: Tensor  # of the critic
    log_ratios: Tensor


def log_ratios_of(distribution: ActionDistribution, batch: Batch) -> Tensor:
    """[N] of the learner's probability over the actor's."""
    return (distribution.log_prob(batch.actions) - batch.log_probs).clamp(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)


def trace_weights(batch: Batch, ratios: Tensor) -> Tensor:
    """[T, B] 0 where somebody else chose, so that what followed is not credited to the policy's earlier actions."""
    return batch.by_time(ratios * (1 - batch.shown))[:-1]


def as_played(actions: Tensors) -> Tensors:
    """Continuous actions as the game took them, which also bounds what one wild step can add to a loss."""
    return {name: action.clamp(-1, 1) if action.is_floating_point() else action for name, action in actions.items()}


def total_loss(
    terms: Terms,
    distribution: ActionDistribution,
    batch: Batch,
    settings: PPOSettings,
    coefficients: Coefficients,
    reference: Policy | None,
) -> tuple[Tensor, Tensor]:
    """The loss summed over steps, and the `Sum`s in float64."""
    entropies = distribution.where_used({name: p.entropy() for name, p in distribution.parts.items()}, batch.actions)
    entropy = sum(entropies[1:], entropies[0])
    loss = terms.policy_loss + settings.value_weight * terms.value_loss - coefficients.entropy * entropy
    reference_kl = torch.zeros_like(entropy)
    if reference is not None:
        with torch.no_grad():  # actors do not run the reference, so its memory begins empty in each segment
            blank = batch.layout.memory.new_zeros(len(batch.layout.memory), reference.memory_size)
            wanted = reference.replay_choices(batch.observations, batch.masks, replace(batch.layout, memory=blank))
        reference_kl = distribution.kl(wanted, batch.actions)
        loss = loss + coefficients.reference_kl * reference_kl
    own, shown = 1 - batch.shown, batch.shown
    imitation = -distribution.log_prob(as_played(batch.actions)) @ shown
    with torch.no_grad():
        advantages, targets, errors = terms.advantages.double(), terms.targets.double(), terms.errors.double()
        ratios = terms.log_ratios.exp()
        kl, clipped = ratios - 1 - terms.log_ratios, ((ratios - 1).abs() > settings.clip).float()
        moments = [own, advantages, advantages.square(), targets, targets.square()]
        means = [terms.policy_loss, terms.value_loss, entropy, kl, clipped, reference_kl]
        of_own = (torch.stack([*moments, *means, errors, errors.square()]) * own).sum(1)
        sums = torch.cat([of_own, torch.stack([shown.sum(), imitation]), torch.stack(entropies) @ own])
    return loss @ own + coefficients.imitation * imitation, sums
