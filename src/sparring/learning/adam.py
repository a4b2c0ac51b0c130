"""Adam on torch's fused kernel, with its state as named arrays for a checkpoint."""

from collections.abc import Mapping

import torch
from torch import nn
from torch.optim.adam import adam

from sparring.core.game import Arrays
from sparring.policy.encoders import Tensors

_KINDS = ("exp_avg", "exp_avg_sq", "step")
_FIXED = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-5, "weight_decay": 0, "amsgrad": False, "maximize": False}


class Adam:
    """`torch.optim.Adam` takes the same steps, but making one imports torch's compiler, which takes over a second."""

    def __init__(self, parameters: Mapping[str, nn.Parameter]) -> None:
        self.learning_rate = 0.0
        self._parameters = dict(parameters)
        self._moments: dict[str, list[torch.Tensor]] = {}  # by parameter, in the order of `_KINDS`

    @torch.no_grad()
    def step(self) -> None:
        moving = {name: parameter for name, parameter in self._parameters.items() if parameter.grad is not None}
        for name in moving.keys() - self._moments.keys():
            zeros = torch.zeros_like(moving[name])
            self._moments[name] = [zeros, zeros.clone(), zeros.new_zeros(())]
        means, squares, steps = map(list, zip(*(self._moments[name] for name in moving), strict=True))
        parameters: list = list(moving.values())
        gradients = [parameter.grad for parameter in parameters]
        adam(parameters, gradients, means, squares, [], steps, fused=True, lr=self.learning_rate, **_FIXED)  # type: ignore[arg-type]

    def state(self) -> Tensors:
        return {f"{kind}/{name}": own[n] for name, own in self._moments.items() for n, kind in enumerate(_KINDS)}

    def restore(self, state: Arrays) -> None:
        for name, parameter in self._parameters.items():
            if f"step/{name}" in state:
                means, squares, step = (torch.tensor(state[f"{kind}/{name}"]) for kind in _KINDS)
                # The fused kernel needs the moments laid out as their parameter is.
                moments = [torch.empty_like(parameter).copy_(saved) for saved in (means, squares)]
                self._moments[name] = [*moments, step.to(parameter.device)]
