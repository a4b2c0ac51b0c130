"""The reference is torch's own layers in float64."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sparring.models.architecture import PolicySettings
from sparring.models.encoders import Dense
from sparring.models.kernels import sparse, sparse_products


@pytest.fixture(autouse=True, scope="module")
def always_skip_zeros():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse, "_products", lambda: sparse_products)
        patch.setattr(sparse, "_FEWEST_STEPS", 1)
        patch.setattr(sparse, "_FEWEST_PRODUCTS", 1)
        yield
    torch.set_num_threads(threads)


def outputs_and_gradients(network, inputs, slopes):
    inputs = inputs.clone().requires_grad_()
    outputs = network(inputs)
    return outputs, *torch.autograd.grad(outputs, [inputs, *network.parameters()], slopes)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    steps=st.sampled_from([1, 2, 63, 64, 65, 200, 2049]),
    size=st.sampled_from([1, 64, 92, 128]),
    widths=st.lists(st.sampled_from([64, 96, 128, 192]), min_size=1, max_size=3),
    shift=st.sampled_from([-40, -2, 0, 40]),  # from all zeros to none
)
def test_outputs_and_gradients_are_torchs(steps, size, widths, shift):
    torch.manual_seed(0)
    network = Dense(size, tuple(widths), PolicySettings())
    for name, parameter in network.named_parameters():  # whole numbers, so that no rounding can flip a ReLU
        parameter.data = torch.randint_like(parameter, -1, 2) + shift * name.endswith("bias")
    inputs, slopes = torch.randint(-2, 3, (size, steps)).float().t(), torch.randn(widths[-1], steps).t()
    ours = outputs_and_gradients(network, inputs, slopes)
    theirs = outputs_and_gradients(nn.Sequential(*copy.deepcopy(network)).double(), inputs.double(), slopes.double())
    assert ("ReluLayer" in ours[0].grad_fn.name()) == (widths[-1] != 96)
    for own, reference in zip(ours, theirs, strict=True):
        assert (own - reference).abs().max() <= 1e-5 * reference.abs().max()


def test_a_value_that_is_not_finite_is_not_hidden():
    network, inputs = Dense(64, (64, 64), PolicySettings()), torch.ones(3, 64)
    inputs[1, 5] = torch.nan
    outputs, _, by_weight, *_ = outputs_and_gradients(network, inputs, torch.ones(3, 64))
    assert outputs.isnan().all(1).tolist() == [False, True, False]
    assert by_weight.isnan().any()
