import pytest
import torch

from sparring.algorithms.outliers import clip_outliers
from sparring.models.normaliser import Normaliser
from tests.driving import hand_trajectories, metrics_of, train_inline
from tests.toys import Mishap


@pytest.mark.parametrize(
    ("what", "size", "at", "normalise", "algorithm"),
    [
        ("reward", 1e9, 100, True, "ppo"),
        ("reward", -1e30, 700, True, "ppo"),
        ("reward", 1e9, 100, True, "dqn"),
        ("observation", 1e9, 100, True, "ppo"),
        ("observation", 1e30, 700, False, "ppo"),
    ],
)
def test_one_absurd_number_does_not_stop_learning(tmp_path, caplog, what, size, at, normalise, algorithm):
    settings = {"game.args": {"what": what, "size": size, "at": at, "normalise": normalise}, "algorithm": algorithm}
    settings |= {"dqn.minibatch_steps": 64, "ppo.entropy": 0.02}
    Mishap.steps = 0
    run = train_inline("tests.toys:Mishap", tmp_path, 10_000, settings)
    assert metrics_of(run)[-1]["evaluation/default/return"] > 0.9
    assert caplog.text.count(f"one {what}") == 1


def test_a_large_reward_that_recurs_soon_counts_whole():
    sizes, trajectories = {}, hand_trajectories([([0] * 100, [0.5] * 99 + [1e5], None)])
    assert [clip_outliers(trajectories, sizes).rewards[-2:].tolist() for _ in range(6)] == [[0.5, 15]] * 5 + [
        [0.5, 1e5]
    ]


def test_rewards_that_are_all_large_or_all_rare_are_left_alone():
    for rewards in ([1e7] * 100, [0] * 99 + [100]):
        assert clip_outliers(hand_trajectories([([0] * 100, rewards, None)]), {}).rewards.tolist() == rewards


def test_an_absurd_input_in_the_first_batch_does_not_flatten_the_others():
    normaliser = Normaliser(1)
    normaliser.absorb(normaliser.moments(torch.tensor([[-1.0], [1.0]] * 50 + [[1e9]])))
    assert normaliser.variance.item() == pytest.approx(1, abs=0.01)
