"""An Adam optimiser's state, as named arrays for a checkpoint."""

import torch
from torch import nn

from sparring.core.game import Arrays
from sparring.policy.encoders import Tensors

_KINDS = ("step", "exp_avg", "exp_avg_sq")


def adam_state(optimiser: torch.optim.Adam, parameters: dict[str, nn.Parameter]) -> Tensors:
    states = {name: optimiser.state.get(parameter, {}) for name, parameter in parameters.items()}
    return {f"{kind}/{name}": value for name, state in states.items() for kind, value in state.items()}


def restore_adam(optimiser: torch.optim.Adam, parameters: dict[str, nn.Parameter], state: Arrays) -> None:
    for name, parameter in parameters.items():
        if f"step/{name}" in state:
            saved = {kind: torch.tensor(state[f"{kind}/{name}"], device=parameter.device) for kind in _KINDS}
            optimiser.state[parameter] = saved
