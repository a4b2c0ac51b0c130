"""SOAP (arXiv:2409.11321): Adam, for each weight matrix in the eigenbases of its gradient's two covariances.

A few directions hold most of a small network's gradient, and Adam learns slowly along all the others. Unlike the
paper's, the moments are turned with the bases, and there is no weight decay. Shapes: O rows, I columns.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.adam import Adam
from sparring.core.game import Arrays
from sparring.models.encoders import Tensors

_BETAS = 0.9, 0.99
_EPSILON = 1e-6
_TINY = 1e-20  # keeps the moments of a dead unit from becoming denormal, which is slow
_STEP_SCALE = 3  # its steps change a network's output far less than Adam's, so one learning rate then suits both
_REFRESH_EVERY = 20  # steps between new bases
_EARLY_REFRESHES = (1, 2, 4, 8)  # moments that were gathered in poor bases would hold it back for long
_LONGEST_SIDE = 512  # a longer one is not rotated, since that costs the cube of its length


class Soap(Adam):
    """Biases and other vectors get plain Adam."""

    def __init__(self, parameters: Mapping[str, nn.Parameter]) -> None:
        super().__init__(parameters)
        self._matrices = {name: _Matrix(own) for name, own in parameters.items() if own.ndim > 1 and own.numel()}

    @torch.no_grad()
    def _move(self, moving: dict[str, nn.Parameter], learning_rate: float) -> None:
        for name in moving.keys() & self._matrices.keys():
            parameter = moving.pop(name)
            assert parameter.grad is not None
            direction = self._matrices[name].direction(parameter.grad.flatten(1))
            parameter.sub_(direction.view(parameter.shape), alpha=_STEP_SCALE * learning_rate)
        if moving:
            super()._move(moving, learning_rate)

    def state(self) -> Tensors:
        return super().state() | self._matrix_state()

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        for key, tensor in self._matrix_state().items():
            if key in state:
                tensor.copy_(torch.tensor(state[key]))

    def _matrix_state(self) -> Tensors:
        return {f"soap/{kind}/{name}": t for name, own in self._matrices.items() for kind, t in own.state().items()}


class _Matrix:
    """The optimiser's state for one weight. Its tensors change in place. Side 0 is the rows, and 1 the columns."""

    def __init__(self, weight: Tensor) -> None:
        self._steps = np.zeros((), np.int64)  # not on the device, so reading it never waits for a GPU
        self._mean, self._square = (weight.new_zeros(weight.flatten(1).shape) for _ in range(2))
        sides = {side: size for side, size in enumerate(self._mean.shape) if 1 < size <= _LONGEST_SIDE}
        self._covariances = {side: weight.new_zeros(size, size) for side, size in sides.items()}
        self._bases = {side: weight.new_ones(size).diag() for side, size in sides.items()}  # in columns

    def direction(self, gradient: Tensor) -> Tensor:  # [O, I]
        self._steps += 1
        (beta1, beta2), steps = _BETAS, int(self._steps)
        for side, covariance in self._covariances.items():
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=beta2, alpha=1 - beta2)
        if steps % _REFRESH_EVERY == 0 or steps in _EARLY_REFRESHES:
            self._refresh_bases()
        rotated = gradient
        for side, basis in self._bases.items():
            rotated = _rotate(rotated, basis, side)
        self._mean.lerp_(rotated + _TINY, 1 - beta1)
        self._square.lerp_(rotated.square().add_(_TINY), 1 - beta2)
        spread = self._square.sqrt().add_(_EPSILON).mul_((1 - beta1**steps) / (1 - beta2**steps) ** 0.5)
        direction = self._mean / spread
        for side, basis in self._bases.items():
            direction = _rotate(direction, basis.T, side)
        return direction

    def _refresh_bases(self) -> None:
        """One step of orthogonal iteration, which is cheaper than an eigendecomposition."""
        for side, basis in self._bases.items():
            covariance = self._covariances[side].add_(_TINY)
            # With the identity added, directions that have no gradient stay as they are.
            stretched = torch.add(covariance @ basis / covariance.trace(), basis, alpha=_EPSILON)
            order = (basis * stretched).sum(0).argsort(descending=True, stable=True)
            new = torch.linalg.qr(stretched[:, order]).Q
            turn = basis.T @ new
            self._mean.copy_(_rotate(self._mean, turn, side))
            self._square.copy_(_rotate(self._square, turn.square(), side))
            basis.copy_(new)

    def state(self) -> Tensors:
        sides = {f"covariance{side}": own for side, own in self._covariances.items()}
        sides |= {f"basis{side}": own for side, own in self._bases.items()}
        return {"steps": torch.from_numpy(self._steps), "mean": self._mean, "square": self._square} | sides


def _rotate(matrix: Tensor, basis: Tensor, side: int) -> Tensor:
    return matrix @ basis if side else basis.T @ matrix
