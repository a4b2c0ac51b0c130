import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring import Categorical, Vector, View
from sparring.algorithms.dqn import ActionValues, double_q_targets, dqn_loss
from sparring.algorithms.replay_buffer import ReplayBuffer, n_step_returns
from sparring.models.architecture import PolicySettings
from sparring.models.policy import Policy
from tests.driving import DOORS, hand_trajectories, metrics_of, train_inline

DQN = {"algorithm": "dqn", "dqn.minibatch_steps": 128, "dqn.target_every": 20, "ppo.learning_rate": 0.003}
SEGMENTS = st.lists(
    st.tuples(st.lists(st.integers(-9, 9), min_size=1, max_size=6), st.booleans()), min_size=1, max_size=5
)


def judged(value, advantages, legal):
    policy = Policy(View({"x": Vector(1)}, {"a": Categorical(3)}), PolicySettings(layers=(1,)))
    for parameter in policy.parameters():
        parameter.data.zero_()
    policy.value.bias.data[:], policy.heads.output.bias.data = value, torch.tensor(advantages)
    return ActionValues.of(policy, {"x": torch.zeros(1, 1)}, {"a": torch.tensor([legal])})


def test_an_actions_value_is_the_states_plus_its_lead_over_the_legal_mean():
    values = judged(10, [1.0, 99, 5], [True, False, True])
    assert [values.of_actions({"a": torch.tensor([a])}).item() for a in (0, 2)] == pytest.approx([8, 12])


def test_the_online_network_picks_a_legal_action_and_the_target_network_prices_it():
    legal = [True, False, True]
    online, target = judged(0, [3.0, 99, 1], legal), judged(10, [1.0, 99, 5], legal)
    assert double_q_targets(torch.tensor([1.0]), torch.tensor([0.5]), online, target).item() == pytest.approx(
        5
    )  # 1 + 8 / 2


@pytest.mark.parametrize(("target", "loss"), [(12.5, 2 * 0.125), (15, 2 * 2.5)])
def test_the_loss_is_hubers_times_the_weight(target, loss):
    now = judged(10, [1.0, 99, 5], [True, False, True])
    found = dqn_loss(now, {"a": torch.tensor([2])}, torch.tensor([float(target)]), torch.tensor([2.0]))
    assert [part.item() for part in found] == pytest.approx([loss, target - 12], abs=1e-5)


def test_returns_stop_at_an_ending_and_run_up_to_a_cut():
    returns, spans, discounts = n_step_returns(
        hand_trajectories([([0] * 3, [1, 2, 4], None), ([0] * 3, [8, 16, 32], 0)]), 2, 0.5
    )
    assert returns.tolist() == [2, 4, 4, 16, 32, 32]
    assert spans.tolist() == [2, 2, 1, 2, 2, 1]
    assert discounts.tolist() == [0.25, 0, 0, 0.25, 0.25, 0.5]


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.integers(1, 4), st.integers(4, 40))
def test_every_drawn_transition_is_one_that_a_plain_loop_finds(batches, n_steps, capacity):
    memory, expected, serial = ReplayBuffer(capacity, n_steps, 0.5, 0.6), {}, 0
    for segments in batches:
        written = []
        for rewards, continues in segments:
            written.append(
                (list(range(serial, serial + len(rewards))), rewards, serial + len(rewards) if continues else None)
            )
            for time in range(len(rewards)):
                span = rewards[time : time + n_steps]
                sequel = serial + time + len(span) if time + len(span) < len(rewards) + continues else None
                expected[serial + time] = (sum(r / 2**k for k, r in enumerate(span)), sequel, 0.5 ** len(span))
            serial += len(rewards) + continues
        memory.add(hand_trajectories(written))
    places, _ = memory.sample(2000, 1, np.random.default_rng(0))
    drawn = memory.transitions(places)
    steps, sequels = drawn.observations["x"].reshape(2, -1).tolist()
    assert set(steps) == {step for step in expected if step >= serial - capacity}
    for step, sequel, total, discount in set(zip(steps, sequels, drawn.returns, drawn.discounts, strict=True)):
        assert total == expected[step][0]
        assert (sequel, discount) == expected[step][1:] if expected[step][1] is not None else discount == 0


def test_steps_are_drawn_by_their_error_and_weighted_against_it():
    memory = ReplayBuffer(10, 1, 0.9, priority=0.5)
    memory.add(hand_trajectories([([0, 1], [0, 0], None)]))
    memory.prioritise(np.array([0, 1]), np.array([1.0, -9]))
    places, weights = memory.sample(20_000, 1, np.random.default_rng(0))
    assert places.mean() == pytest.approx(0.75, abs=0.01)  # 3 / (1 + 3)
    assert (places * weights).mean() == pytest.approx(0.5, abs=0.01)


def test_it_learns_nim_through_masks_and_goes_on_after_a_resume(tmp_path):
    run = train_inline("examples.nim:Nim", tmp_path, 30_000, DQN | {"policy.layers": [64, 64], "ppo.batch_steps": 512})
    assert sparring.match(run, "random", matches=500).low > 0.8
    assert sparring.match(sparring.resume(run, steps=2000, quiet=True), "random", matches=500).low > 0.8


def test_a_conditional_head_is_judged_by_its_best_choice_whatever_the_rewards_size(tmp_path):
    settings = DQN | {"rewards.reward": 1000, "dqn.epsilon": 0.5, "league.random": 0, "league.past": 0}
    run = train_inline("tests.toys:Shop", tmp_path, 8000, settings)
    more = sparring.resume(run, steps=1000, settings={"dqn.epsilon": 0, "metrics_every_s": 1000}, quiet=True)
    assert metrics_of(more)[-1]["reward/reward"] > 950


def test_epsilon_is_the_chance_of_a_random_action(tmp_path):
    run = train_inline(DOORS, tmp_path, 5000, DQN)
    more = sparring.resume(run, steps=4000, settings={"dqn.epsilon": 0.4, "metrics_every_s": 1000}, quiet=True)
    assert metrics_of(more)[-1]["reward/reward"] == pytest.approx(0.7, abs=0.03)  # 0.6 + 0.4 / 4


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [(DOORS, {"policy.memory": 8}, "dqn has no memory"), ("tests.toys:Everything", {}, "continuous actions")],
)
def test_what_it_cannot_do_is_refused(tmp_path, game, settings, message):
    with pytest.raises(sparring.SparringError, match=message):
        train_inline(game, tmp_path, 1, DQN | settings)
