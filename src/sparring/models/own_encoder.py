"""Runs a user's torch module as an encoder. Shapes: N steps, F features.

The module stays in evaluation mode, in play and in the loss alike: with dropout or a batch's own statistics, the
learner would not give an action the probability with which the actor took it. Its buffers move between updates.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError, origin
from sparring.core.spec import View, dtype_of
from sparring.own_code.importing import load_factory

_PROBE_ROWS = 3


class OwnEncoder(nn.Module):
    def __init__(self, name: str, view: View) -> None:
        super().__init__()
        self.names, factory = list(view.observations), load_factory(name)
        inputs = _probe(view)
        try:
            with torch.device("cpu"):  # even under "meta": it may hold tensors that no file gives back
                self.module = factory(view)
                if not isinstance(self.module, nn.Module):
                    raise SparringError(
                        f"policy.encoder {name} gave a {type(self.module).__name__}, not a torch module"
                    )
                with torch.no_grad():
                    features = _evaluating(self.module)(inputs)  # this also makes the weights of lazy layers
            for key, parameter in self.module.named_parameters():
                if parameter.dtype != torch.float32:
                    raise SparringError(f"policy.encoder {name} has {key} in {parameter.dtype}; use float32")
                parameter.data = parameter.data.contiguous()  # as its gradient is: the fused optimiser assumes so
            for tensor in self.module.state_dict().values():
                tensor.numpy()  # as it will be stored
        except SparringError:
            raise
        except Exception as error:
            shapes = ", ".join(f"{key}{list(tensor.shape)}" for key, tensor in inputs.items())
            raise SparringError(
                f"policy.encoder {name} raised {type(error).__name__} at {origin(error)}: {error}. Its factory gets "
                f"the view, and its module a dict of {shapes}"
            ) from error
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == _PROBE_ROWS):
            gave = list(features.shape) if isinstance(features, Tensor) else f"a {type(features).__name__}"
            raise SparringError(
                f"policy.encoder {name} gave {gave} for {_PROBE_ROWS} steps; it must give a tensor [N, F]"
            )
        self.size = features.shape[1]

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, inputs: dict[str, Tensor], present: dict[str, Tensor]) -> Tensor:  # [N, F]
        # Copies, since it may change them in place. Normalising has moved the empty rows of entities off zero.
        own = {
            name: inputs[name] * present[name][..., None] if name in present else inputs[name].clone()
            for name in self.names
        }
        return self.module(own).float()


def require_stored_whole(name: str, view: View) -> None:
    """Each process builds the module anew, and is sent only its `state_dict`."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        first, second = OwnEncoder(name, view), OwnEncoder(name, view)
        second.load_state_dict(first.state_dict())
        if not torch.allclose(first(_probe(view), {}), second(_probe(view), {}), atol=1e-5):
            raise SparringError(
                f"two copies of policy.encoder {name} with the same weights give different features; keep each random "
                "tensor with register_buffer, and pass training=self.training to a dropout function"
            )


def own_modules(network: nn.Module) -> list[nn.Module]:
    return [encoder.module for encoder in network.modules() if isinstance(encoder, OwnEncoder)]


def is_own(tensor_name: str) -> bool:
    """Whether an entry of a `state_dict` belongs to a user's module. Those may be infinite, as attention masks are."""
    return ".own.module." in tensor_name


@contextmanager
def training_mode(network: nn.Module, *, dropout: bool) -> Iterator[None]:
    """Puts the user's modules in `network` into training mode."""
    modules = own_modules(network)
    for layer in (layer for module in modules for layer in module.train().modules()):
        if not dropout and isinstance(layer, nn.modules.dropout._DropoutNd):
            layer.eval()
    try:
        yield
    finally:
        for module in modules:
            _evaluating(module)


def _evaluating(module: nn.Module) -> nn.Module:
    for layer in module.eval().modules():
        if isinstance(layer, nn.RNNBase):  # cuDNN has no backward pass for these in evaluation mode
            layer.train().dropout = 0
    return module


def _probe(view: View) -> dict[str, Tensor]:
    spaces = view.observations.items()
    return {name: torch.from_numpy(np.ones((_PROBE_ROWS, *space.shape), dtype_of(space))) for name, space in spaces}
