import numpy as np
import pytest
import torch
from torch import nn

from sparring.algorithms.adam import Adam
from sparring.algorithms.soap import Soap
from sparring.models.policy import as_arrays


def stepped(optimiser, weight, gradients, learning_rate=0.01):
    for gradient in gradients:
        weight.grad = gradient
        optimiser.step(learning_rate)
    return weight.detach().clone()


def random_gradients(count, *shape):
    return list(torch.randn(count, *shape, generator=torch.Generator().manual_seed(0)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 600), (1, 60, 3, 3)])
def test_with_no_side_to_rotate_it_is_adam_at_three_times_the_rate(shape):
    own, peer = nn.Parameter(torch.zeros(shape)), nn.Parameter(torch.zeros(shape))
    gradients = random_gradients(20, *shape)
    adam = torch.optim.Adam([peer], 0.03, betas=(0.9, 0.99), eps=1e-6)
    for peer.grad in gradients:
        adam.step()
    assert stepped(Soap({"weight": own}), own, gradients).numpy() == pytest.approx(peer.detach().numpy(), abs=1e-3)


def test_its_bases_become_the_eigenvectors_of_the_gradients_covariances():
    weight, mixing = nn.Parameter(torch.zeros(4, 3)), torch.tensor([[3.0, 2, 1], [0, 1, -1], [0.1, 0, 0.1]])
    soap = Soap({"weight": weight})
    stepped(soap, weight, [gradient @ mixing for gradient in random_gradients(400, 4, 3)])
    vectors = np.linalg.eigh((mixing.T @ mixing).numpy())[1][:, ::-1]
    assert np.abs(vectors.T @ soap.state()["soap/basis1/weight"].numpy()) == pytest.approx(np.eye(3), abs=0.1)


def test_it_fits_correlated_inputs_far_sooner_than_adam():
    def error_after(kind):
        noise, wanted = random_gradients(1, 256, 16)[0], random_gradients(1, 4, 16)[0]
        inputs, weight = noise[:, :1] + 0.03 * noise, nn.Parameter(torch.zeros(4, 16))
        optimiser = kind({"weight": weight})
        for _ in range(300):
            weight.grad = None
            ((weight - wanted) @ inputs.T).square().mean().backward()
            optimiser.step(0.01 if kind is Soap else 0.03)
        return float((weight.detach() - wanted).square().mean())

    assert error_after(Soap) < error_after(Adam) / 10


def test_a_weight_with_no_gradient_stays_as_it_is():
    weight = nn.Parameter(torch.ones(3, 3))
    assert stepped(Soap({"weight": weight}), weight, [torch.zeros(3, 3)] * 50).tolist() == [[1] * 3] * 3


def test_it_goes_on_from_its_state_as_if_it_had_not_stopped():
    weight, gradients = nn.Parameter(torch.zeros(3, 5)), random_gradients(70, 3, 5)
    first = Soap({"weight": weight})
    copy = nn.Parameter(stepped(first, weight, gradients[:30]))
    second = Soap({"weight": copy})
    second.restore(as_arrays(first.state()))
    assert torch.equal(stepped(second, copy, gradients[30:]), stepped(first, weight, gradients[30:]))
