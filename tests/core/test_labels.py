import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring import Categorical, Continuous
from sparring.core.labels import as_labels, is_distribution, point_mass
from sparring.models.heads import ActionDistribution, Choice, Gaussian

HEADS = {
    "kind": Categorical(3),
    "spell": Categorical(2, when=("kind", (1, 2))),
    "power": Continuous(1, when=("spell", (1,))),
}
TEACHER = {"kind": np.array([[0.5, 0.25, 0.25]]), "spell": np.array([[0.2, 0.8]]), "power": np.array([[0.3, 0.4]])}


def test_a_head_counts_as_often_as_the_teacher_uses_it():
    labels = as_labels(HEADS, TEACHER, 1)
    assert labels["spell"][0] == pytest.approx([0.1, 0.4])
    assert labels["power"][0] == pytest.approx([0.4, 0.3, 0.4])


def test_a_temperature_of_a_half_squares_the_probabilities():
    labels = as_labels(HEADS, TEACHER, 0.5)
    assert labels["kind"][0] == pytest.approx([4 / 6, 1 / 6, 1 / 6])
    assert labels["spell"][0] == pytest.approx([1 / 17 / 3, 16 / 17 / 3])
    assert labels["power"][0, 1:] == pytest.approx([0.3, 0.4 * 0.5**0.5])


def test_the_loss_is_the_mean_negative_log_probability_of_the_teachers_actions():
    rng, count = np.random.default_rng(0), 200_000
    actions = {
        "kind": torch.tensor(rng.choice(3, count, p=TEACHER["kind"][0])),
        "spell": torch.tensor(rng.choice(2, count, p=TEACHER["spell"][0])),
        "power": torch.tensor(rng.normal(0.3, 0.4, (count, 1))),
    }

    def student(rows):
        kind, spell = (Choice(torch.tensor(own).log().expand(rows, -1)) for own in ([0.1, 0.2, 0.7], [0.6, 0.4]))
        power = Gaussian(torch.full((rows, 1), -0.2), torch.tensor([-0.5]))
        return ActionDistribution(HEADS, {"kind": kind, "spell": spell, "power": power})

    sampled = -student(count).log_prob(actions).mean().item()
    labels = {name: torch.from_numpy(own) for name, own in as_labels(HEADS, TEACHER, 1).items()}
    assert student(1).cross_entropy(labels).item() == pytest.approx(sampled, abs=0.01)
    assert student(1).cross_entropy({name: own * 0 for name, own in labels.items()}).item() == 0


def test_a_teacher_that_gives_only_actions_is_certain_of_them():
    assert point_mass(HEADS["kind"], np.array([2, 0])).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert point_mass(HEADS["power"], np.array([[0.5]])).tolist() == [[0.5, 0]]


@given(st.integers(0, 2**32), st.floats(0.01, 100))
def test_whatever_a_teacher_gives_is_accepted_from_a_worker(seed, temperature):
    rng = np.random.default_rng(seed)
    given = {name: rng.dirichlet([0.05] * HEADS[name].size, 20) for name in ("kind", "spell")}
    labels = as_labels(HEADS, given | {"power": rng.normal(0, 100, (20, 2))}, temperature)
    assert all(labels[name].dtype == np.float32 and is_distribution(HEADS[name], labels[name], None) for name in HEADS)
