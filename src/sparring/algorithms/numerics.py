"""What keeps every learner's numbers in range: running moments, and stopping before a bad weight is saved."""

import torch
from torch import Tensor, nn

from sparring.core.errors import DivergedError

TARGET_MEMORY = 0.95  # kept of the targets' running moments at each update


def mean_and_deviation(moments: Tensor, *, smallest: float) -> tuple[Tensor, Tensor]:
    """`moments` holds the weight of what was seen, its sum, and its sum of squares."""
    weight = moments[0].clamp(min=1e-12)
    mean = moments[1] / weight
    return mean.float(), (moments[2] / weight - mean.square()).clamp(min=smallest**2).sqrt().float()


def require_finite_weights(version: int, *networks: nn.Module) -> None:
    sums = [value.sum() for network in networks for value in network.state_dict().values()]
    if not torch.stack(sums).isfinite().all():  # far cheaper than a test of each
        raise diverged("a weight", version)


def diverged(what: str, version: int) -> DivergedError:
    return DivergedError(
        f"training stopped in update {version + 1}: {what} is not finite. The last checkpoint is sound; "
        "resume from it with a lower ppo.learning_rate or smaller reward weights"
    )
