"""Acting without torch. The reference is the same policy in torch's own operators."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sparring.core.spec import Categorical, Continuous, Entities, Image, Vector, View
from sparring.models import compiled_policy
from sparring.models.architecture import PolicySettings
from sparring.models.compiled_policy import compile_policy
from sparring.models.kernels import fused
from sparring.models.policy import Policy, as_tensors
from sparring.models.precision import Precision

SEATS = 300
HEADS = {
    "kind": Categorical(3),
    "spell": Categorical(70, masked=False, when=("kind", (0, 2))),
    "power": Categorical(5, when=("spell", tuple(range(30)))),
}
VECTORS = View({"own": Vector(7), "raw": Vector(2, normalise=False)}, HEADS)
UNITS = View(
    {"own": Vector(7), "units": Entities(4, 3)},
    HEADS | {"target": Categorical(4, when=("kind", (1,)), points_at="units")},
)
CASES = [
    (VECTORS, {}, True),
    (VECTORS, {}, False),
    (UNITS, {"entity_attention": False, "sharpening": 2}, True),
    (VECTORS, {"activation": "tanh", "vector_layers": [5, 9], "layers": [33]}, False),
    (VECTORS, {"activation": "elu", "layers": [], "memory": 21}, True),
    (UNITS, {"entity_attention": False, "entity_width": 12, "memory": 32}, True),
    (UNITS, {"entity_attention": False, "activation": "elu", "normalise": False}, True),
]


def policy_and_inputs(view, settings):
    rng = np.random.default_rng(0)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        policy = Policy(view, PolicySettings(**settings)).requires_grad_(False)
    policy.heads.output.weight *= 10
    observations = {
        name: rng.normal(1, 2, (SEATS, *s.shape)).astype(np.float32) for name, s in view.observations.items()
    }
    if "units" in observations:
        observations["units"][rng.random((SEATS, 4)) < 0.5] = 0
    policy.absorb_input_moments(policy.input_moments(as_tensors(observations)))
    masks = {name: (rng.random((SEATS, size)) < 0.5) | (np.arange(size) == 1) for name, size in view.masks.items()}
    return policy, (observations, masks, rng.normal(size=(SEATS, policy.memory_size)).astype(np.float32))


@pytest.mark.parametrize("greedy", [False, True])
@pytest.mark.parametrize(("view", "settings", "has_numba"), CASES)
def test_the_same_draws_give_torchs_actions(monkeypatch, view, settings, has_numba, greedy):
    policy, (observations, masks, memory) = policy_and_inputs(view, settings)
    monkeypatch.setattr(fused, "compiled", lambda module: None)
    if not has_numba:
        monkeypatch.setattr(compiled_policy, "compiled", lambda module: None)
    distribution, after = policy(as_tensors(observations), as_tensors(masks), torch.from_numpy(memory))
    expected = distribution.greedy() if greedy else distribution.sample(torch.Generator().manual_seed(1))
    for array in (*observations.values(), *masks.values()):
        array.flags.writeable = False
    draws = torch.rand(len(view.actions), SEATS, generator=torch.Generator().manual_seed(1)).numpy()
    generator = None if greedy else SimpleNamespace(random=lambda *_: draws)
    actions, log_probs, remembered = compile_policy(policy).act(observations, masks, memory, generator)
    assert {name: own.tolist() for name, own in actions.items()} == {name: t.tolist() for name, t in expected.items()}
    assert log_probs == pytest.approx(distribution.log_prob(expected).numpy(), abs=2e-5)
    assert remembered == pytest.approx(after.numpy(), abs=1e-5)


@pytest.mark.parametrize("module", ["plain", "rows"])
def test_the_most_extreme_draws_take_a_legal_choice(module):
    mask, draws = np.array([[False, True, True, False]] * 2), np.array([0, 1 - 2**-24], np.float32)
    choices, _ = compiled_policy.compiled(module).choose(np.full((2, 4), 0.1, np.float32), mask, draws)
    assert choices.tolist() == [2, 1]


@pytest.mark.parametrize(
    "view", [UNITS, View({"screen": Image(8, 8, 1)}, HEADS), View(VECTORS.observations, {"push": Continuous(1)})]
)
def test_attention_images_and_continuous_actions_are_left_to_torch(view):
    assert compile_policy(Policy(view, PolicySettings())) is None


def test_an_actor_does_not_load_numba_for_a_small_network(monkeypatch):
    policy, inputs = policy_and_inputs(VECTORS, {})
    policy.precision = Precision(spares_memory=True)
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    monkeypatch.setattr(compiled_policy, "compiled", lambda module: pytest.fail("it was loaded"))
    assert len(compile_policy(policy).act(*inputs, None)[1]) == SEATS


@pytest.mark.parametrize(("part", "name"), [(0, "own"), (1, "kind")])
@pytest.mark.parametrize("change", [-1, 1])
def test_an_observation_or_a_mask_of_another_size_is_refused(part, name, change):
    policy, inputs = policy_and_inputs(VECTORS, {})
    inputs[part][name] = np.ones((SEATS, inputs[part][name].shape[1] + change), inputs[part][name].dtype)
    with pytest.raises(ValueError, match="does not have the size"):
        compile_policy(policy).act(*inputs, None)
