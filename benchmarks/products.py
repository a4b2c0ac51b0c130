"""A ReLU layer's forward and backward pass by each way that sparring has, in GFLOP/s of a dense product on one core.

    python -m benchmarks.products

For AVX2 alone, set ATEN_CPU_CAPABILITY=avx2 NUMBA_CPU_NAME=x86-64 NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+bmi.
"""

import timeit
from statistics import NormalDist
from unittest.mock import patch

import torch

from sparring.models.kernels import fused, sparse, sparse_products
from sparring.workers.process_setup import keep_freed_memory

STEPS = 1536
WAYS = {
    "torch": lambda *operands: torch.nn.functional.linear(*operands).relu_(),
    "compiled": lambda *operands: fused._Linear.apply(*operands, True),
    "skipping zeros": lambda *operands: sparse.ReluLayer.apply(*operands, True),
}


def gigaflops(way, width, zeros):
    """That share of the inputs and of the outputs is zero."""
    shift = -NormalDist().inv_cdf(zeros)
    inputs, weight = (torch.randn(STEPS, width) + shift).relu(), torch.randn(width, width) / width**0.5
    bias, slopes = shift * inputs.square().mean().sqrt().repeat(width), torch.randn(STEPS, width)
    leaves = [leaf.requires_grad_() for leaf in (inputs, weight, bias)]
    seconds = min(timeit.repeat(lambda: torch.autograd.grad(way(*leaves), leaves, slopes), number=1, repeat=50))
    return 6 * STEPS * width**2 / seconds / 1e9


def main():
    torch.set_num_threads(1)
    keep_freed_memory()
    with patch.object(sparse, "_products", lambda: sparse_products):
        for width, zeros in ((128, 0.5), (128, 0.75), (256, 0.5), (256, 0.75)):
            speeds = ", ".join(f"{name} {gigaflops(way, width, zeros):.0f}" for name, way in WAYS.items())
            print(f"{width} wide, {zeros:.0%} zeros: {speeds}")


if __name__ == "__main__":
    main()
