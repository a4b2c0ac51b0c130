"""Adam on torch's fused kernel, with its state as named arrays for a checkpoint."""

from collections.abc import Mapping

import torch
from torch import nn

from sparring.core.game import Arrays
from sparring.models.encoders import Tensors
from sparring.models.policy import CRITIC_PREFIXES

_KINDS = ("exp_avg", "exp_avg_sq", "step")
_CRITIC = (*CRITIC_PREFIXES, "central.")
_FIXED = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-5, "weight_decay": 0, "amsgrad": False, "maximize": False}


class Adam:
    """Calls torch's fused kernel directly: `torch.optim.Adam` would spend a second importing torch's compiler."""

    def __init__(self, parameters: Mapping[str, nn.Parameter]) -> None:
        self._parameters = dict(parameters)
        self._moments: dict[str, list[torch.Tensor]] = {}  # by parameter, in the order of `_KINDS`

    def step(self, learning_rate: float, policy_lr_scale: float = 1) -> None:
        """The learning rate of all but the critic is scaled by `policy_lr_scale`. At 0 their moments stay too."""
        groups: dict[float, dict[str, nn.Parameter]] = {}
        for name, parameter in self._parameters.items():
            share = 1 if name.startswith(_CRITIC) else policy_lr_scale
            if share and parameter.grad is not None:
                groups.setdefault(share, {})[name] = parameter
        for share, moving in groups.items():
            self._move(moving, share * learning_rate)

    @torch.no_grad()
    def _move(self, moving: dict[str, nn.Parameter], learning_rate: float) -> None:
        for name in moving.keys() - self._moments.keys():
            zeros = torch.zeros_like(moving[name])
            self._moments[name] = [zeros, zeros.clone(), zeros.new_zeros(())]
        means, squares, steps = map(list, zip(*(self._moments[name] for name in moving), strict=True))
        parameters: list = list(moving.values())
        gradients = [parameter.grad for parameter in parameters]
        torch._foreach_add_(steps, 1)
        torch._fused_adam_(parameters, gradients, means, squares, [], steps, lr=learning_rate, **_FIXED)  # type: ignore[call-overload]

    def state(self) -> Tensors:
        return {f"{kind}/{name}": own[n] for name, own in self._moments.items() for n, kind in enumerate(_KINDS)}

    def restore(self, state: Arrays) -> None:
        for name, parameter in self._parameters.items():
            if f"step/{name}" in state:
                means, squares, step = (torch.tensor(state[f"{kind}/{name}"]) for kind in _KINDS)
                # The fused kernel needs the moments laid out as their parameter is.
                moments = [torch.empty_like(parameter).copy_(saved) for saved in (means, squares)]
                self._moments[name] = [*moments, step.to(parameter.device)]
