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


def learner_for(algorithm, target_every=1):
    settings = {"algorithm": algorithm, "coma.target_every": target_every}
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
