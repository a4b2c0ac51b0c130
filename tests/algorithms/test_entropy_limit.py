import math
from dataclasses import replace

import numpy as np
import pytest

import sparring
from sparring import Categorical, SparringError, Vector, View
from sparring.algorithms.entropy_limit import EntropyLimiter, largest_entropy
from tests.driving import DOORS, configure, hand_trajectories, latest, train_inline


def test_the_weight_falls_while_entropy_is_above_the_limit_and_comes_back_below_it():
    limiter = EntropyLimiter(steady_weight=0.1)
    limiter.observe(0.9, limit=0.7, scheduled=0.1)
    assert limiter.weight(0.1) == pytest.approx(0.1 * math.exp(-0.5 * 0.2 - 5 * 0.2))
    for share, weight in ((0.9, 0.001), (0.5, 0.1)):
        for _ in range(100):
            limiter.observe(share, limit=0.7, scheduled=0.1)
        assert limiter.weight(0.1) == weight
    assert limiter.weight(0) == 0


def test_the_largest_entropy_counts_legal_choices_of_used_heads_in_the_policys_own_steps():
    view = View({"x": Vector(1)}, {"a": Categorical(3), "b": Categorical(5, masked=False, when=("a", (1,)))})
    trajectories = replace(
        hand_trajectories([([0, 0, 0], [0, 0, 0], None)]),
        masks={"a": np.array([[1, 1, 0], [1, 1, 1], [1, 0, 0]], bool)},
        actions={"a": np.array([0, 1, 0]), "b": np.zeros(3, int)},
        demonstrated=np.array([False, False, True]),
    )
    assert largest_entropy(view, trajectories) == pytest.approx((math.log(2) + math.log(3 * 5)) / 2)


def test_a_chosen_entropy_weight_is_not_limited():
    assert configure(DOORS)[0].ppo.entropy_limit_points == (0.9, 0.3)
    assert configure(DOORS, {"ppo.entropy": 0.05})[0].ppo.entropy_limit_points == (1,)


def test_a_policy_learns_under_a_bonus_that_would_keep_it_uniform(tmp_path):
    def score(name, limit):
        settings = {"ppo.entropy": 30, "ppo.entropy_limit": limit, "ppo.batch_steps": 512}
        return sparring.match(train_inline(DOORS, tmp_path / name, 30_000, settings).run, "random", matches=1000)

    assert score("free", 1).low < 0.53
    assert score("limited", 0.3).low > 0.75  # always the right door would score 0.875
    assert latest(tmp_path / "limited", "learner/entropy_weight") < 30


def test_continuous_actions_have_no_limit():
    with pytest.raises(SparringError, match="entropy has no maximum"):
        configure("gymnasium:Pendulum-v1", {"ppo.entropy_limit": 0.5})
