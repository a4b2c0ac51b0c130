import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from sparring import Categorical, Vector, View
from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.fused_losses import FusedLosses
from sparring.algorithms.learner import Coefficients
from sparring.algorithms.ppo import clipped_policy_loss
from sparring.core.errors import DivergedError
from sparring.models.architecture import PolicySettings
from sparring.models.heads import Choice
from sparring.models.kernels import fused
from sparring.models.policy import Policy
from tests.driving import give_weights, hand_trajectories, loss_of, new_actor, new_learner, play, played_trajectories

CPU = torch.device("cpu")
COEFFICIENTS = Coefficients(learning_rate=1e-3, entropy=0.01, reference_kl=0)
EVERYTHING = "tests.toys:Everything"


def mirror_policy(choices=1):
    """Its value is its observation, and its logits are equal."""
    view = View({"x": Vector(1)}, {"a": Categorical(choices, masked=choices > 1)})
    policy = Policy(view, PolicySettings(layers=(1,), normalise=False))
    for name, parameter in policy.named_parameters():
        parameter.data.fill_(name in ("critic.layers.0.weight", "value.weight"))
    return policy


def sums_of(policy, trajectories, reference=None):
    learner = new_learner(policy, {"gamma": 0.9, "gae_lambda": 1}, reference=reference)
    return loss_of(learner, trajectories, COEFFICIENTS)[1]


def flat_weights(policy):
    return torch.cat([value.flatten().cpu().float() for value in policy.state_dict().values()])


def test_clipping_limits_gains_and_only_huge_losses():
    loss = clipped_policy_loss(torch.tensor([1.5, 1.5, 0.5, 50]), torch.tensor([2.0, -2, -2, -2]), clip=0.2)
    assert loss.tolist() == pytest.approx([-2.4, 3, 1.6, 6])  # -(1.2 * 2), 1.5 * 2, 0.8 * 2, 3 * 2


@pytest.mark.parametrize(("next_value", "target"), [(10, 10), (None, 1)])
def test_truncation_bootstraps_from_the_last_observation_and_termination_from_nothing(next_value, target):
    # 1 + 0.9 * 10, or 1. The next match's first observation, worth 100, has a target of 0 and must not leak in.
    trajectories = hand_trajectories([([3], [1], next_value), ([100], [0], None)])
    assert sums_of(mirror_policy(), trajectories)["target"] == pytest.approx(target)


@pytest.mark.parametrize(("next_value", "gamma", "target"), [(-500, 0.9, -17), (15, 0.9, 14.5), (-500, 1, -499)])
def test_a_bootstrap_is_no_larger_than_rewards_could_make_it(next_value, gamma, target):
    # Rewards of 2 for ever are worth 20 at a discount of 0.9, and have no limit at 1.
    batch = TensorBatch.of(hand_trajectories([([0], [1], 0)]), CPU, largest_reward=2)
    targets, _ = batch.vtrace(torch.tensor([0.0, next_value]), torch.ones(1), gamma=gamma, gae_lambda=1)
    assert targets.item() == pytest.approx(target)


def test_segments_of_unequal_length_do_not_mix():
    trajectories = hand_trajectories([([0, 0, 0], [0, 0, 1], None), ([0], [2], 10), ([0, 0], [0, 0], 100)])
    sums = sums_of(mirror_policy(), trajectories)
    targets = np.array([0.81, 0.9, 1, 11, 81, 90])
    assert [sums[name] for name in ("target", "target_squared")] == pytest.approx([targets.sum(), (targets**2).sum()])


def test_the_loss_uses_the_mask_that_play_used():
    played = {"masks": {"a": np.array([[True, True, False, False]])}, "log_probs": np.float32([-0.693147])}
    sums = sums_of(mirror_policy(4), replace(hand_trajectories([([0], [1], None)]), **played))
    assert sums["policy_loss"] == pytest.approx(-1)  # a ratio of 1, not 0.5, times an advantage of 1
    assert sums["entropy"] == pytest.approx(0.693147)


def test_the_log_barrier_raises_a_legal_action_that_has_all_but_died_out():
    logits = torch.tensor([[0.0, -30, 5]], requires_grad=True)
    barrier = Choice(*fused.log_softmax(logits, torch.tensor([[True, True, False]]))).log_barrier()
    barrier.backward()
    assert barrier.item() == pytest.approx(15)  # (0 + 30) / 2
    assert logits.grad[0].tolist() == pytest.approx([0.5, -0.5, 0])  # each probability, less 1/2


def test_the_reference_term_is_the_kl_divergence_from_it():
    reference = mirror_policy(2)
    reference.heads.output.bias.data = torch.tensor([0.9, 0.1]).log()
    trajectories = replace(hand_trajectories([([0], [0], None)]), masks={"a": np.ones((1, 2), bool)})
    expected = 0.5 * math.log(0.5 / 0.9) + 0.5 * math.log(0.5 / 0.1)
    assert sums_of(mirror_policy(2), trajectories, reference=reference)["reference_kl"] == pytest.approx(expected)


@pytest.mark.parametrize("memory", [0, 16])
@pytest.mark.parametrize("separate_critic", [True, False])
def test_without_lag_the_learner_has_the_actors_log_probabilities(memory, separate_critic):
    settings = {"policy.memory": memory, "policy.separate_critic": separate_critic, "acting.segment_steps": 4}
    config, agent, first = played_trajectories(EVERYTHING, settings)
    policy = agent.policies["default"]
    new_learner(policy, config).update(first, COEFFICIENTS, 0)  # moves the normaliser too
    actor = new_actor(config, agent.spec, agent)
    play(actor, 20)
    for version in range(1, 200, 10):  # the same weights, but lanes are cut and flushed as if they were new
        give_weights(actor, agent, version)
        for _ in range(3):
            actor.step()
    trajectories = actor.report().batches["latest/default"]
    assert 0 < trajectories.continues.sum() < trajectories.segments
    if memory:
        assert (
            0 < trajectories.memory.any(axis=1).sum() < trajectories.segments
        )  # some begin in mid-match, and some after an ending
    batch = TensorBatch.of(trajectories, CPU)
    log_probs = policy.evaluate(batch.observations, batch.masks, batch.layout)[0].log_prob(batch.actions)
    assert trajectories.log_probs.std() > 0.3
    np.testing.assert_allclose(log_probs.detach(), trajectories.log_probs, atol=1e-5, rtol=1e-5)


def test_an_update_is_the_same_in_one_pass_or_many():
    _, agent, trajectories = played_trajectories(EVERYTHING, {"policy.memory": 8})
    before, after = flat_weights(agent.policies["default"]), []
    for pass_steps in (10_000, 7):
        policy = copy.deepcopy(agent.policies["default"])
        learner = new_learner(policy, {"pass_steps": pass_steps, "epochs": 1, "optimiser": "adam"})
        learner.update(trajectories, COEFFICIENTS, 0)
        after.append(flat_weights(policy))
    assert (after[0] - before).abs().median() > 1e-4
    torch.testing.assert_close(*after, atol=1e-4, rtol=1e-4)


def test_a_restored_learner_goes_on_exactly_as_the_first_would():
    config, agent, trajectories = played_trajectories(EVERYTHING)
    first = new_learner(agent.policies["default"], config)
    first.update(trajectories, COEFFICIENTS, 0)
    second = new_learner(copy.deepcopy(first.policy), config)
    second.restore(first.state())
    for learner in (first, second):
        learner.update(trajectories, COEFFICIENTS, 1)
    assert second.version == 2
    assert torch.equal(flat_weights(first.policy), flat_weights(second.policy))


def test_each_head_reports_its_part_of_the_entropy():
    config, agent, trajectories = played_trajectories(EVERYTHING, {"ppo.epochs": 1}, sharpness=0)
    metrics = new_learner(agent.policies["default"], config).update(trajectories, Coefficients(0, 0, 0), 0)
    assert metrics["entropy_of/spell"] == pytest.approx(math.log(2) * (trajectories.actions["kind"] == 2).mean())
    assert metrics["entropy_of/kind"] == pytest.approx(np.log(trajectories.masks["kind"].sum(1)).mean())


def test_a_wild_shown_action_does_not_stop_training():
    config, agent, trajectories = played_trajectories(EVERYTHING)
    wild = trajectories.actions | {"power": np.full_like(trajectories.actions["power"], 1e12)}
    trajectories = replace(trajectories, actions=wild, demonstrated=np.ones(trajectories.steps, bool))
    assert (
        new_learner(agent.policies["default"], config).update(trajectories, replace(COEFFICIENTS, imitation=1), 0)[
            "imitation_loss"
        ]
        < 100
    )


def test_a_long_gradient_is_cut_to_length():
    policy = mirror_policy()
    learner = new_learner(policy, {"epochs": 1, "minibatches": 1, "max_grad_norm": 0.001})
    stats = learner.update(hand_trajectories([([5], [1], None), ([9], [3], None)]), COEFFICIENTS, 0)
    assert stats["grad_norm"] > 1
    assert torch.cat([parameter.grad.flatten() for parameter in policy.parameters()]).norm() == pytest.approx(0.001)


def test_a_value_that_is_not_finite_stops_the_update_before_the_weights_move():
    policy = mirror_policy()
    learner = new_learner(policy, {"minibatches": 1})
    learner.update(hand_trajectories([([1], [1], None), ([2], [0], None)]), COEFFICIENTS, 0)
    before = flat_weights(policy)
    with pytest.raises(DivergedError, match="update 2"):
        learner.update(hand_trajectories([([1], [math.inf], None)]), COEFFICIENTS, 0)
    assert torch.equal(flat_weights(policy), before)


@pytest.mark.parametrize("stored", [0.999, 1.5])
def test_a_deviation_that_the_entropy_bonus_drove_to_its_limit_can_come_back(stored):
    _, agent, trajectories = played_trajectories(EVERYTHING)
    learner = new_learner(policy := agent.policies["default"], {"epochs": 1, "minibatches": 1})
    policy.heads.log_std.data.fill_(stored)
    learner.update(trajectories, Coefficients(0.01, 1e6, 0), 0)
    assert set(policy.heads.log_std.tolist()) == {1}
    learner.reset_optimiser()
    learner.update(trajectories, Coefficients(0.01, -1e6, 0), 0)
    assert policy.heads.log_std.detach().numpy() == pytest.approx(0.99)  # Adam's first step is the learning rate


@pytest.mark.parametrize(("clip", "gamma", "largest_reward"), [(0.2, 0.9, 0.01), (0.05, 1, 5), (4, 0.99, 0)])
def test_the_compiled_losses_are_torchs(monkeypatch, clip, gamma, largest_reward):
    _, agent, trajectories = played_trajectories("tests.toys:Everything", polls=60)
    rng, policy = np.random.default_rng(0), agent.policies["default"]
    trajectories = replace(
        trajectories,
        log_probs=trajectories.log_probs + rng.normal(size=trajectories.steps).astype(np.float32),
        demonstrated=rng.random(trajectories.steps) < 0.1,
        next_discounts=rng.random(len(trajectories.next_discounts), np.float32),
    )
    learner = new_learner(policy, {"clip": clip, "gamma": gamma})
    learner.update(trajectories, Coefficients(0, 0, 0), 0)  # so that advantages and values have scales
    policy.value.bias.data += 2

    def figures():
        loss, sums = learner.loss(TensorBatch.of(trajectories, learner.device, largest_reward), COEFFICIENTS)
        return sums.values.float(), *torch.autograd.grad(loss, list(policy.parameters()))

    batch = TensorBatch.of(trajectories, learner.device)
    assert FusedLosses.supports(batch.rewards, torch.zeros(len(batch.layout.places)), batch)
    assert not FusedLosses.supports(batch.rewards, batch.rewards, batch)  # no values to bootstrap from
    compiled = figures()
    monkeypatch.setattr(FusedLosses, "supports", lambda *_: False)
    torch.testing.assert_close(compiled, figures(), rtol=1e-4, atol=1e-3)
