import math

import numpy as np
import pytest
import torch
from torch import distributions

from sparring import Categorical, Continuous, Entities, SparringError, Vector, View
from sparring.models.agent import Agent, DamagedFileError, Extras
from sparring.models.architecture import PolicySettings
from sparring.models.heads import ActionDistribution, Choice, Gaussian
from sparring.models.normaliser import Normaliser
from sparring.models.policy import Policy
from tests.driving import DOORS, configure, new_agent, same_weights


def with_logits(view, logits, masks):
    policy = Policy(view, PolicySettings())
    policy.heads.output.weight.data.zero_()
    policy.heads.output.bias.data = torch.tensor(logits)
    rows = len(next(iter(masks.values())))
    return policy({"x": torch.zeros(rows, 1)}, masks, torch.zeros(rows, 0))[0]


def test_a_masked_action_is_never_chosen_even_with_the_top_logit():
    view = View({"x": Vector(1)}, {"a": Categorical(5)})
    mask = torch.tensor([False, True, False, True, False]).repeat(200_000, 1)
    distribution = with_logits(view, [50.0, 0, 60, math.log(3), 70], {"a": mask})
    shares = distribution.sample(torch.Generator().manual_seed(0))["a"].bincount(minlength=5) / 200_000
    assert shares[[0, 2, 4]].tolist() == [0, 0, 0]
    assert shares[[1, 3]].tolist() == pytest.approx([0.25, 0.75], abs=0.005)
    assert distribution.greedy()["a"].unique().tolist() == [3]


@pytest.mark.parametrize("draw", [0.0, 1 - 2**-24])
def test_not_even_the_extreme_random_numbers_reach_a_masked_action(monkeypatch, draw):
    monkeypatch.setattr(torch, "rand", lambda *shape, generator: torch.full(shape, draw))
    logits = torch.randn(1000, 7, generator=torch.Generator().manual_seed(0))
    logits[:, [0, 6]] = -1e9
    assert set(Choice(logits.log_softmax(1)).sample(None).tolist()) <= {1, 2, 3, 4, 5}


def test_a_head_that_is_not_used_adds_nothing():
    heads = {
        "kind": Categorical(2),
        "spell": Categorical(4, when=("kind", (1,))),
        "aim": Categorical(8, when=("spell", (0,))),
    }
    masks = {name: torch.ones(3, head.size, dtype=torch.bool) for name, head in heads.items()}
    distribution = with_logits(View({"x": Vector(1)}, heads), [0.0] * 14, masks)
    actions = {"kind": torch.tensor([0, 1, 1]), "spell": torch.tensor([0, 3, 0]), "aim": torch.tensor([5, 5, 5])}
    choices = [2, 2 * 4, 2 * 4 * 8]
    assert distribution.log_prob(actions).tolist() == pytest.approx([-math.log(n) for n in choices])
    assert sum(distribution.entropies(actions)).tolist() == pytest.approx([math.log(n) for n in choices])


def test_the_distributions_agree_with_torchs():
    torch.manual_seed(0)
    logits, means, log_stds = torch.randn(2, 6, 5), torch.randn(2, 6, 3), torch.randn(2, 3)
    heads = {"a": Categorical(5), "b": Continuous(3)}
    ours = [
        ActionDistribution(heads, {"a": Choice(logits[n].log_softmax(1)), "b": Gaussian(means[n], log_stds[n])})
        for n in (0, 1)
    ]
    choices = [distributions.Categorical(logits=logits[n]) for n in (0, 1)]
    normals = [distributions.Independent(distributions.Normal(means[n], log_stds[n].exp()), 1) for n in (0, 1)]
    actions = ours[0].sample(torch.Generator())
    close = torch.testing.assert_close
    close(ours[0].log_prob(actions), choices[0].log_prob(actions["a"]) + normals[0].log_prob(actions["b"]))
    close(sum(ours[0].entropies(actions)), choices[0].entropy() + normals[0].entropy())
    close(ours[0].kl(ours[1], actions), distributions.kl_divergence(*choices) + distributions.kl_divergence(*normals))


def test_rows_with_nothing_in_them_keep_the_loss_and_gradients_finite():
    policy = Policy(View({"units": Entities(3, 2)}, {"a": Categorical(3, points_at="units")}), PolicySettings())
    distribution, _ = policy(
        {"units": torch.zeros(2, 3, 2)}, {"a": torch.zeros(2, 3, dtype=torch.bool)}, torch.zeros(2, 0)
    )
    actions = {"a": torch.zeros(2, dtype=torch.int32)}
    loss = (distribution.log_prob(actions) + sum(distribution.entropies(actions))).sum()
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in policy.trunk.parameters())


def test_entities_may_come_in_any_order_among_any_empty_rows():
    torch.manual_seed(0)
    policy = Policy(View({"units": Entities(5, 2)}, {"a": Categorical(4, masked=False)}), PolicySettings())
    policy.absorb_input_moments(policy.input_moments({"units": torch.randn(9, 5, 2) + 3}))
    units = torch.cat([torch.randn(1, 2, 2), torch.zeros(1, 3, 2)], dim=1)
    layouts = [units, units[:, [3, 1, 4, 0, 2]], units[:, :2]]
    first, *others = (policy({"units": rows}, {}, torch.zeros(1, 0))[0].parts["a"].log_probs for rows in layouts)
    for other in others:
        torch.testing.assert_close(other, first)


def test_the_normaliser_has_numpys_mean_and_deviation():
    values = np.random.default_rng(0).normal([1e6, -2], [3, 0.5], (1000, 2)).astype(np.float32)
    normaliser = Normaliser(2)
    for part in np.split(values, [10, 400]):
        normaliser.absorb(normaliser.moments(torch.from_numpy(part)))
    exact = values.astype(np.float64)
    expected = (exact - exact.mean(0)) / exact.std(0)
    np.testing.assert_allclose(normaliser(torch.from_numpy(values)), expected, atol=0.02)


def test_one_absurd_value_does_not_flatten_an_input():
    normaliser, values = Normaliser(1), torch.tensor([[-1.0], [1.0]]).repeat(50_000, 1)
    for batch in (values, torch.tensor([[9e11]])):
        normaliser.absorb(normaliser.moments(batch))
    assert normaliser(torch.ones(1)).item() == pytest.approx(1.1**-0.5, abs=0.01)  # it counts as 100: 1 + 100**2 / 1e5


def test_changing_the_values_units_keeps_the_values():
    policy = Policy(View({"x": Vector(1)}, {"a": Categorical(2)}), PolicySettings(layers=(1,)))
    policy.value.weight.data.fill_(2)
    policy.value.bias.data.fill_(1)
    policy.rescale_values(torch.tensor(5.0), torch.tensor(4.0))
    assert (policy.value(torch.tensor([3.0])) * 4 + 5).item() == pytest.approx(7)  # 2 * 3 + 1


def test_a_policy_file_holds_all_of_an_agent():
    agent = new_agent(*configure("tests.toys:Everything", {"policy.memory": 8, "policy.sharing": "team"}))
    loaded, extras = Agent.from_bytes(agent.to_bytes(Extras({"steps": 3}, {"n": np.arange(2)})), "file")
    assert (loaded.spec, loaded.settings, loaded.game) == (agent.spec, agent.settings, agent.game)
    assert list(loaded.policies) == ["team0", "team1"]
    assert same_weights(loaded, agent)
    assert (extras.notes, extras.arrays["n"].tolist()) == ({"steps": 3}, [0, 1])


def test_a_damaged_or_newer_file_is_refused_by_name():
    data = new_agent(*configure(DOORS)).to_bytes()
    for damaged in (b"", data[:5], data[:200], data[:-1], data.replace(b"sparring", b"boxing__")):
        with pytest.raises(DamagedFileError, match=r"mine\.safetensors is cut off"):
            Agent.from_bytes(damaged, "mine.safetensors")
    with pytest.raises(SparringError, match="format 9; upgrade"):
        Agent.from_bytes(data.replace(b'\\"format\\":1', b'\\"format\\":9'), "file")
