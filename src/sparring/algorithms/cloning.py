"""Behaviour cloning: fits a policy to recorded actions alone."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch

from sparring.algorithms.batch import TensorBatch, as_played
from sparring.core.trajectories import TrajectoryBatch
from sparring.models.own_encoder import training_mode
from sparring.models.policy import Policy, as_tensors
from sparring.models.precision import CPU

_LEARNING_RATE = 3e-3  # at first; it falls to 0
_MINIBATCH_STEPS = 512
_HELD_OUT = 0.05


@dataclass(frozen=True)
class Fit:
    steps: int
    loss: float | None  # the mean negative log-probability of actions that were held out; None if there were too few
    agreement: float | None  # the share of those where the greedy action is the recorded one


def clone_policy(policy: Policy, trajectories: TrajectoryBatch, epochs: int, rng: np.random.Generator) -> Fit:
    order = rng.permutation(trajectories.segments)
    held_out, learned = np.split(order, [int(_HELD_OUT * len(order))])
    parts = max(1, min(len(learned), trajectories.steps // _MINIBATCH_STEPS))
    for segments in np.array_split(learned, parts):
        policy.absorb_input_moments(policy.input_moments(as_tensors(trajectories.select(segments).observations)))
    optimiser = torch.optim.Adam(policy.parameters(), _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, epochs * parts)
    for _ in range(epochs):
        for segments in np.array_split(rng.permutation(learned), parts):
            batch = TensorBatch.of(trajectories.select(segments), CPU)
            optimiser.zero_grad()
            with training_mode(policy, dropout=True) if batch.layout.steps > 1 else nullcontext():
                choices = policy.distribution(batch.observations, batch.masks, batch.layout)
            choices.log_prob(as_played(batch.actions)).mean().neg().backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), 1)
            optimiser.step()
            policy.heads.clamp_log_std()
            schedule.step()
    if not len(held_out):
        return Fit(trajectories.steps, None, None)
    tests = np.array_split(held_out, min(len(held_out), parts))
    loss, agreement = (
        sum(_test(policy, trajectories.select(segments)) for segments in tests) / trajectories.lengths[held_out].sum()
    )
    return Fit(trajectories.steps, float(loss), float(agreement))


@torch.no_grad()
def _test(policy: Policy, trajectories: TrajectoryBatch) -> np.ndarray:
    """The summed loss, and the steps that agree. A continuous head agrees to within 0.1."""
    batch = TensorBatch.of(trajectories, CPU)
    choices = policy.distribution(batch.observations, batch.masks, batch.layout)
    gaps = {
        name: (best - batch.actions[name]).abs().reshape(trajectories.steps, -1)
        for name, best in choices.greedy().items()
    }
    misses = choices.sum_used({name: (gap > 0.1).any(1).float() for name, gap in gaps.items()}, batch.actions)
    return np.array([-choices.log_prob(batch.actions).sum(), (misses == 0).sum()])
