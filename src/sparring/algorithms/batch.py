"""Trajectories as tensors on the learner's device, and their value targets.

Shapes: N steps, K next observations, B segments, T steps of the longest segment.
"""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.core.trajectories import TrajectoryBatch, positions
from sparring.models.encoders import Tensors
from sparring.models.heads import ActionDistribution
from sparring.models.policy import SegmentLayout
from sparring.models.precision import moved

_LARGEST_LOG_RATIO = 20.0


@dataclass(frozen=True)
class TensorBatch:
    observations: Tensors  # [N + K, ...]
    masks: Tensors  # [N, choices]
    actions: Tensors  # [N, ...]
    log_probs: Tensor  # [N]
    rewards: Tensor  # [N]
    next_discounts: Tensor  # [K]
    demonstrated: Tensor  # [N] 1 where a person or a script chose the action, else 0
    has_demonstrations: bool
    layout: SegmentLayout
    largest_reward: float = 0  # as in `Coefficients`
    labels: Tensors = field(default_factory=dict)  # [N, ...]

    @staticmethod
    def of(trajectories: TrajectoryBatch, device: torch.device, largest_reward: float = 0) -> "TensorBatch":
        tensor = partial(moved, device=device)
        continuing = np.flatnonzero(trajectories.continues)
        times = np.concatenate([positions(trajectories.lengths), trajectories.lengths[continuing]])
        segments = np.concatenate([np.repeat(np.arange(trajectories.segments), trajectories.lengths), continuing])
        return TensorBatch(
            observations={
                name: tensor(np.concatenate([array, trajectories.next_observations[name]]))
                for name, array in trajectories.observations.items()
            },
            masks={name: tensor(array) for name, array in trajectories.masks.items()},
            actions={name: tensor(array) for name, array in trajectories.actions.items()},
            log_probs=tensor(trajectories.log_probs),
            rewards=tensor(trajectories.rewards),
            next_discounts=tensor(trajectories.next_discounts),
            demonstrated=tensor(trajectories.demonstrated.astype(np.float32)),
            has_demonstrations=bool(trajectories.demonstrated.any()),
            layout=SegmentLayout(
                places=tensor(times * trajectories.segments + segments),
                memory=tensor(trajectories.memory),
                steps=trajectories.steps,
                longest=int(trajectories.lengths.max()),
            ),
            largest_reward=largest_reward,
            labels={name: tensor(array) for name, array in trajectories.labels.items()},
        )

    def log_ratios(self, distribution: ActionDistribution) -> Tensor:
        """[N] the log of each action's probability under `distribution` over that under the policy that acted."""
        return (distribution.log_prob(self.actions) - self.log_probs).clamp(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)

    def largest_value(self, gamma: float) -> float:
        """The critic never trains on what follows a time limit. Its guess there feeds its targets, and can run away."""
        return self.largest_reward / (1 - gamma) if self.largest_reward and gamma < 1 else math.inf

    def vtrace(self, values: Tensor, ratios: Tensor, *, gamma: float, gae_lambda: float) -> tuple[Tensor, Tensor]:
        """Targets and advantages [N], from `values` [N + K] and probability `ratios` [N]."""
        layout, steps = self.layout, self.layout.steps
        following = values[steps:].clamp(-self.largest_value(gamma), self.largest_value(gamma))
        targets, advantages = vtrace(
            layout.by_time(self.rewards)[:-1],
            layout.by_time(torch.cat([values[:steps], following * self.next_discounts])),
            # A demonstrated step cuts the trace, so that what followed is not credited to the policy's earlier actions.
            layout.by_time(ratios * (1 - self.demonstrated))[:-1],
            gamma=gamma,
            gae_lambda=gae_lambda,
        )
        return layout.by_row(targets, steps), layout.by_row(advantages, steps)


def as_played(actions: Tensors) -> Tensors:
    """Continuous actions clipped as the game took them, which also bounds what one wild step can add to a loss."""
    return {name: action.clamp(-1, 1) if action.is_floating_point() else action for name, action in actions.items()}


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
    # GAE's backward recursion. `rows` are views, so it turns the TD errors in `advantages` into advantages.
    rows, carries = advantages.unbind(), (gamma * gae_lambda * weights).unbind()
    for time in reversed(range(len(rows) - 1)):
        rows[time].addcmul_(carries[time + 1], rows[time + 1])
    return torch.addcmul(values[:-1], weights, advantages), advantages
