"""torch's own layers are the reference."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from sparring.core.spec import Image
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import ImageEncoder
from sparring.models.kernels.fused import linear
from sparring.models.kernels.layers import Elu, Gru

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        torch.manual_seed(0)
        yield


def assert_same_with_gradients(found, expected, leaves):
    assert_close(found, expected)
    outer = torch.randn_like(expected)
    gradients = [torch.autograd.grad(result, leaves, outer) for result in (found, expected)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(3, 5), (700, 300), (2, 70_000)])
def test_elu_is_torchs(device, shape):
    values = torch.randn(shape, device=device) * 3
    values[0, :5] = torch.tensor([0, -1e-9, -1e30, 1e30, -100])
    values.requires_grad_()
    assert_same_with_gradients(Elu()(values.clone()), nn.functional.elu(values), [values])


def test_elu_keeps_what_is_not_a_number():
    assert Elu()(torch.full((200, 200), torch.nan)).isnan().all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("steps", "sequences"), [(1, 1), (1, 4), (6, 1), (33, 8)])
@pytest.mark.parametrize("size", [7, 40])
def test_the_gru_is_torchs(device, steps, sequences, size):
    gru = Gru(5, size).to(device)
    inputs = torch.randn(steps, sequences, 5, device=device, requires_grad=True)
    memory = torch.randn(sequences, size, device=device, requires_grad=True)
    leaves = [inputs, memory, *gru.parameters()]
    assert_same_with_gradients(gru.unroll(inputs, memory), gru(inputs, memory[None])[0], leaves)
    assert_same_with_gradients(gru.step(inputs[0], memory), gru(inputs, memory[None])[0][0], leaves)


@pytest.mark.parametrize("rows", [1, 4, 17, 40])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_wide_layers_act_as_torchs_do(rows, mode):
    layer, gru, inputs, memory = nn.Linear(601, 500), Gru(601, 300), torch.randn(601, rows).t(), torch.randn(rows, 300)
    with mode():
        for _ in range(2):
            assert_close(linear(inputs, layer.weight, layer.bias), layer(inputs))
            assert_close(gru.step(inputs, memory), gru(inputs[None], memory[None])[0][0])
            layer.weight.neg_()  # as when new weights arrive


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("convolutions", [[], [[16, 4, 2], [8, 3, 2]]])
def test_the_image_encoder_is_its_layers_on_pixels_from_0_to_1(device, convolutions):
    encoder = ImageEncoder(
        Image(30, 40, 3), PolicySettings(convolutions=convolutions, image_layers=[4], activation="elu")
    )
    encoder.to(device)
    pixels = torch.randint(256, (9, 30, 40, 3), dtype=torch.uint8, device=device)
    plain = pixels.permute(0, 3, 1, 2) / 255
    for convolution in encoder.layers[::2]:
        plain = nn.functional.elu(convolution(plain))
    expected = nn.functional.elu(encoder.dense[0](plain.permute(0, 2, 3, 1).flatten(1)))
    assert_same_with_gradients(encoder(pixels), expected, list(encoder.parameters()))
