"""Running means and deviations that are stored with the weights."""

import torch
from torch import Tensor, nn

from sparring.models.kernels import fused

OUTLIER = 100.0  # deviations
SMALLEST_VARIANCE = 1e-4  # keeps an input that has hardly varied yet from being blown up


class Normaliser(nn.Module):
    count: Tensor
    mean: Tensor
    variance: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("shift", torch.zeros(size))

    def forward(self, values: Tensor) -> Tensor:  # [..., size]
        return fused.normalise(values, self.shift, self.scale)

    def moments(self, values: Tensor) -> Tensor:
        """[3, size] count, sum and sum of squares about the current mean. Moments of several batches add up."""
        centred = values.double() - self.mean  # [N, size]
        if self.count > 0:  # nothing is ever forgotten, so one absurd value would flatten an input for good
            reach = OUTLIER / self.scale.double()
            centred.clamp_(-reach, reach)
        elif len(centred):  # with no deviation yet, a value is judged by nine tenths of its own batch
            median = centred.median(0).values
            distances = (centred - median).abs()
            spread = distances.kthvalue(1 + (len(centred) - 1) * 9 // 10, 0).values.clamp(min=1)
            centred = torch.where(distances > OUTLIER * spread, median, centred)
        return torch.stack([torch.full_like(self.mean, len(values)), centred.sum(0), centred.square_().sum(0)])

    def absorb(self, moments: Tensor) -> None:
        added, total, squares = moments[0, 0], moments[1], moments[2]
        if added == 0:
            return
        count = self.count + added
        step = total / count
        self.variance.copy_((self.variance * self.count + squares) / count - step.square())
        self.mean += step
        self.count.copy_(count)
        self.shift.copy_(self.mean)
        self.scale.copy_(self.variance.clamp(min=SMALLEST_VARIANCE).rsqrt())
