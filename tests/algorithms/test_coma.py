import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from sparring import Categorical, Vector, View
from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.coma import COMALearner, counterfactual_advantage, td_lambda_targets
from sparring.algorithms.learner import Coefficients, LearnerSetup
from sparring.algorithms.settings import AlgorithmSettings
from sparring.algorithms.teamwork import ACTIONS
from sparring.models.architecture import PolicySettings
from sparring.models.policy import Policy
from tests.driving import hand_trajectories, loss_of, new_learner, played_trajectories

CPU = torch.device("cpu")
COEFFICIENTS = Coefficients(learning_rate=1e-2, entropy=0, reference_kl=0)


def learner_for(algorithm, more=None, **coma):
    settings = {"algorithm": algorithm, "coma": coma} | (more or {})
    config, agent, trajectories = played_trajectories("tests.toys:Relay", settings, sharpness=1)
    return new_learner(agent.policies["default"], config, agent.spec), trajectories


def test_the_advantage_is_the_choices_value_less_the_policys_mean():
    values, probabilities = torch.tensor([[1.0, 4, 10], [2, 99, 6]]), torch.tensor([[0.5, 0.3, 0.2], [0.25, 0, 0.75]])
    advantages = counterfactual_advantage(values, probabilities, torch.tensor([1, 0]))
    assert advantages.tolist() == pytest.approx([0.3, -3])  # 4 - (0.5 + 1.2 + 2), 2 - (0.5 + 4.5)


def test_targets_are_the_lambda_return_of_the_actions_taken():
    batch = TensorBatch.of(hand_trajectories([([0, 0], [1, 2], None), ([0], [3], 0)]), CPU)
    taken, values = torch.tensor([7.0, 10, 7]), torch.tensor([-1.0, -1, -1, 20])
    targets = td_lambda_targets(batch, taken, values, torch.ones(3), gamma=0.9, gae_lambda=0.8)
    assert targets.tolist() == pytest.approx([4.24, 2, 21])  # 1 + 0.9 * (0.2 * 10 + 0.8 * 2), 2, 3 + 0.9 * 20


def test_the_whole_loss_holds_the_team_mates_choice_fixed():
    view = View({"x": Vector(1)}, {"a": Categorical(2, masked=False)})
    settings = PolicySettings(layers=(1,), normalise=False)
    policy = Policy(view, settings)
    team_view = replace(view, observations=view.observations | {ACTIONS: Vector(2)})
    learner = COMALearner(LearnerSetup(policy, AlgorithmSettings(algorithm="coma", policy=settings), team_view))
    critic = learner.central_critic
    for parameter in (*policy.parameters(), *critic.parameters()):
        parameter.data.zero_()
    policy.heads.output.bias.data = torch.tensor([0.75, 0.25]).log()
    # Beside a mate who chose 1, the choices are worth 2 and 10. Beside one who chose 0, both are worth nothing.
    critic.joint.weight.data[0, -1], critic.gains.weight.data[:, 0] = 1, torch.tensor([2.0, 10])
    trajectories = hand_trajectories([([0], [0], None)] * 2)
    trajectories = replace(trajectories, actions={"a": np.int32([1, 1])}, log_probs=np.log(np.float32([0.25, 0.25])))
    trajectories.observations[ACTIONS], trajectories.next_observations[ACTIONS] = (
        np.float32([[0, 2], [0, 1]]),
        np.zeros((0, 2), "f4"),
    )
    loss, sums = loss_of(learner, trajectories, COEFFICIENTS)
    assert sums["policy_loss"] == pytest.approx(-6)  # advantages of 10 - (1.5 + 2.5) and 0, negated
    loss.backward()
    assert policy.heads.output.bias.grad.tolist() == pytest.approx([4.5, -4.5])  # -6 * ((0, 1) - (0.75, 0.25))


def test_the_target_network_follows_only_at_its_cadence():
    learner, trajectories = learner_for("coma", target_every=2)
    critic = learner.central_critic
    first = critic.target.gains.weight.clone()
    learner.update(trajectories, COEFFICIENTS, 0)
    assert torch.equal(critic.target.gains.weight, first)
    assert not torch.equal(critic.gains.weight, first)
    learner.update(trajectories, COEFFICIENTS, 1)
    assert torch.equal(critic.target.gains.weight, critic.gains.weight)


def test_a_soft_update_moves_the_target_a_share_of_the_way_in_the_critics_units():
    critic = learner_for("coma")[0].central_critic
    critic.value.bias.data[:], critic.target.value.bias.data[:] = 9, 1
    critic.rescale_values(torch.tensor(1.0), torch.tensor(4.0))
    critic.update_target(0.25)
    assert critic.target.value.bias * critic.target.value_scale + critic.target.value_mean == 3  # 1 + (9 - 1) / 4


def test_replayed_steps_are_bounded_and_reach_the_critic_alone():
    learner, trajectories = learner_for("coma", replay_steps=1)
    for seed in range(3):
        learner.update(trajectories, COEFFICIENTS, seed)
    assert len(learner._earlier) == 1
    learner._gradient.zero_()
    learner._replay(100, COEFFICIENTS)
    assert learner.central_critic.gains.weight.grad.any()
    assert not any(parameter.grad.any() for parameter in learner.policy.parameters())


def test_a_replayed_step_that_the_policy_would_not_take_now_teaches_only_its_own_action_value():
    view, settings = View({"x": Vector(1)}, {"a": Categorical(2, masked=False)}), PolicySettings(layers=(1,))
    policy, team_view = Policy(view, settings), replace(view, observations=view.observations | {ACTIONS: Vector(1)})
    config = AlgorithmSettings(algorithm="coma", policy=settings, ppo={"gamma": 1, "gae_lambda": 1})
    learner = COMALearner(LearnerSetup(policy, config, team_view))
    for parameter in (*policy.parameters(), *learner.central_critic.parameters()):
        parameter.data.zero_()
    policy.heads.output.bias.data = torch.tensor([0.25, 0.75]).log()  # the actor was sure of choice 0
    trajectories = hand_trajectories([([0, 0], [0, 8], None)])
    trajectories.observations[ACTIONS], trajectories.next_observations[ACTIONS] = (
        np.zeros((2, 1), "f4"),
        np.zeros((0, 1), "f4"),
    )
    # The action values' targets are 8 / 4 and 8, and the states' a quarter of those.
    losses = learner.replayed_value_loss(TensorBatch.of(trajectories, CPU))
    assert losses.tolist() == pytest.approx([(2**2 + 0.5**2) / 2, (8**2 + 2**2) / 2])


@pytest.mark.parametrize("more", [{}, {"policy.memory": 8}, {"policy.separate_critic": False}])
@pytest.mark.parametrize("algorithm", ["mappo", "coma"])
def test_the_policys_own_value_learns_the_teams_return_for_the_viewer(algorithm, more):
    learner, trajectories = learner_for(algorithm, more | {"ppo.gamma": 0.01})
    (seen,) = (trajectories.observations[name] for name in learner.policy.view.observations)
    trajectories.rewards[:] = 5 + 10 * seen[:, 0]
    for seed in range(40):  # the policy stays as it is, so that these steps are its own
        learner.update(trajectories, replace(COEFFICIENTS, learning_rate=3e-3, policy_lr_scale=0), seed)
    batch = TensorBatch.of(trajectories, CPU)
    values = learner.policy.evaluate(batch.observations, batch.masks, batch.layout)[1]
    assert np.abs(values.detach().numpy()[: len(seen)] - trajectories.rewards).mean() < 2.5  # their mean is off by 4.4


def test_a_change_of_units_keeps_the_action_values():
    learner, trajectories = learner_for("coma")
    learner.update(trajectories, COEFFICIENTS, 0)
    batch = TensorBatch.of(trajectories, CPU)
    before = learner.central_critic.action_values(batch.observations, batch.actions)
    learner.central_critic.rescale_values(torch.tensor(5.0), torch.tensor(30.0))
    torch.testing.assert_close(
        learner.central_critic.action_values(batch.observations, batch.actions), before, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("algorithm", ["mappo", "coma"])
def test_a_restored_learner_has_the_same_critic(algorithm):
    first, trajectories = learner_for(algorithm, target_every=3)
    first.update(trajectories, COEFFICIENTS, 0)
    second = type(first)(replace(first.setup, policy=copy.deepcopy(first.policy), seed=1))
    second.restore(first.state())
    assert first.update(trajectories, COEFFICIENTS, 1) == second.update(trajectories, COEFFICIENTS, 1)
