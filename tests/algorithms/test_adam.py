import torch
from torch import nn

from sparring.algorithms.adam import Adam
from sparring.models.policy import as_arrays


def test_it_steps_as_torchs_does_also_after_a_restore_and_without_a_gradient():
    torch.manual_seed(0)
    ours = {name: nn.Parameter(torch.randn(3, 4)) for name in "ab"}
    theirs = {name: nn.Parameter(parameter.detach().clone()) for name, parameter in ours.items()}
    optimiser, reference = Adam(ours), torch.optim.Adam(theirs.values(), 0.1, eps=1e-5)
    for names in ("a", "ab", "b", "ab"):
        saved, optimiser = as_arrays(optimiser.state()), Adam(ours)
        optimiser.restore(saved)
        for name in "ab":
            ours[name].grad = theirs[name].grad = torch.randn(3, 4) if name in names else None
        optimiser.step(0.1)
        reference.step()
        torch.testing.assert_close(ours, theirs)
