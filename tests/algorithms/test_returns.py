import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring.algorithms.batch import vtrace


def run(rewards, values, ratios, gamma, gae_lambda):
    columns = (torch.tensor(part, dtype=torch.float64)[:, None] for part in (rewards, values, ratios))
    return [part[:, 0].tolist() for part in vtrace(*columns, gamma=gamma, gae_lambda=gae_lambda)]


def test_a_late_reward_reaches_earlier_steps():
    targets, _ = run([0, 0, 1], [0, 0, 0, 0], [1, 1, 1], 0.9, 1)
    assert targets == pytest.approx([0.81, 0.9, 1])


def test_an_action_that_has_become_less_likely_passes_less_back():
    targets, advantages = run([0, 1], [0, 0, 0], [2, 0.5], 0.9, 1)
    assert targets == pytest.approx([0.45, 0.5])  # 1 * 0.9 * (0.5 * 1), then 0.5 * 1
    assert advantages == pytest.approx([0.45, 1])


numbers = st.floats(-10, 10)
steps = st.lists(st.tuples(numbers, numbers, st.floats(0, 3)), min_size=1, max_size=12)


@given(steps, numbers, st.floats(0, 1), st.floats(0, 1))
def test_targets_are_the_papers_sum(rows, last, gamma, gae_lambda):
    rewards, values, ratios = map(list, zip(*rows, strict=True))
    values.append(last)
    weights = np.minimum(ratios, 1)
    deltas = [weights[t] * (rewards[t] + gamma * values[t + 1] - values[t]) for t in range(len(rows))]
    expected = [
        values[s] + sum(gamma ** (t - s) * np.prod(gae_lambda * weights[s:t]) * deltas[t] for t in range(s, len(rows)))
        for s in range(len(rows))
    ]
    assert run(rewards, values, ratios, gamma, gae_lambda)[0] == pytest.approx(expected, abs=1e-9)


@given(steps, numbers, st.floats(0, 1), st.floats(0, 1))
def test_without_lag_advantages_are_gaes(rows, last, gamma, gae_lambda):
    rewards, values, _ = map(list, zip(*rows, strict=True))
    values.append(last)
    deltas = [rewards[t] + gamma * values[t + 1] - values[t] for t in range(len(rows))]
    expected = [sum((gamma * gae_lambda) ** n * d for n, d in enumerate(deltas[s:])) for s in range(len(rows))]
    assert run(rewards, values, [1] * len(rows), gamma, gae_lambda)[1] == pytest.approx(expected, abs=1e-9)
