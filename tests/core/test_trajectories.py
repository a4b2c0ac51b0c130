import numpy as np
import pytest

from sparring.core.scores import duel_scores, score_interval
from sparring.core.trajectories import TrajectoryBatch
from tests.driving import hand_trajectories

SEGMENTS = [([1, 2], [10, 20], 3), ([4], [40], None), ([5, 6, 7], [50, 60, 70], 8)]


def test_selecting_segments_keeps_each_with_its_own_steps_and_sequel():
    chosen = hand_trajectories(SEGMENTS).select(np.array([2, 1, 0]))
    assert chosen.lengths.tolist() == [3, 1, 2]
    assert chosen.rewards.tolist() == [50, 60, 70, 40, 10, 20]
    assert chosen.observations["x"].ravel().tolist() == [5, 6, 7, 4, 1, 2]
    assert chosen.next_observations["x"].ravel().tolist() == [8, 3]


def test_joining_lays_chunks_end_to_end():
    joined = TrajectoryBatch.join([hand_trajectories(SEGMENTS[:2]), hand_trajectories(SEGMENTS[2:])])
    assert joined.starts.tolist() == [0, 2, 3]
    assert joined.continues.tolist() == [True, False, True]
    assert joined.next_observations["x"].ravel().tolist() == [3, 8]


def test_a_team_is_scored_against_one_rival():
    ranks = np.array([[0, 1, 9], [0, 0, 9], [1, 0, 2], [1, 0, 2]])
    assert duel_scores(ranks, sides=np.array([0, 0, 0, 0]), rivals=np.array([1, 1, 1, 2])).tolist() == [1, 0.5, 0, 1]


@pytest.mark.parametrize(("wins", "matches"), [(0, 10), (170, 200), (200, 200), (1, 1)])
def test_the_interval_is_wilsons(wins, matches):
    from scipy.stats import binomtest

    expected = binomtest(wins, matches).proportion_ci(method="wilson")
    assert score_interval(wins / matches, matches) == pytest.approx(tuple(expected), abs=1e-6)
