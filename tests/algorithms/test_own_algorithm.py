"""`algorithm = "MODULE:NAME"`."""

import sys

import pytest
import torch

import sparring
from sparring.algorithms.learner import Coefficients
from sparring.algorithms.ppo import PPOLearner
from sparring.config.settings import Config
from sparring.settings import parse_settings
from tests.driving import DOORS, configure, loss_of, metrics_of, new_learner, played_trajectories, train_inline

FAVOUR = "tests.extensions:FavourFirst"


def test_the_example_adds_its_term_to_the_loss_and_the_metrics():
    settings = {"algorithm": "examples.own_loss:LogBarrierPPO", "own.weight": 0.5}
    config, agent, trajectories = played_trajectories(DOORS, settings, sharpness=0)
    policy, coefficients = agent.policies["default"], Coefficients(0, 0, 0)
    (own, sums), (plain, _) = (loss_of(new_learner(policy, s), trajectories, coefficients) for s in (config, {}))
    expected = trajectories.steps * 0.5 * torch.tensor(4.0).log()  # a uniform policy over four doors
    assert [(own - plain).item(), sums["log_barrier"].item()] == pytest.approx([expected.item()] * 2, rel=1e-4)


def test_a_term_steers_learning_and_a_subclass_keeps_its_parents_team_critic(tmp_path):
    run = train_inline(DOORS, tmp_path / "run", 4000, {"algorithm": FAVOUR, "own.weight": 20})
    assert [sparring.load(run).act([100, 100, 101, 100], greedy=True)] == [0]  # the reward is behind door 2
    assert any("learner/favour" in row for row in metrics_of(run))
    assert configure(DOORS, {"algorithm": FAVOUR})[0].chosen_algorithm.team_critic
    assert sparring.resume(run, steps=1, settings={"algorithm": "ppo"}, quiet=True).updates == run.updates + 1


@pytest.mark.parametrize(("name", "single_process"), [("Reinforce", True), ("RECORD", False)])
def test_a_learner_written_from_nothing_learns_and_resumes(tmp_path, name, single_process):
    settings = {"algorithm": f"tests.extensions:{name}", "single_process": single_process, "actors": 1}
    run = train_inline(DOORS, tmp_path / "run", 10_000, settings)
    assert sparring.match(run, "random", matches=500).low > 0.75
    assert sparring.resume(run, steps=1, settings={"single_process": True}, quiet=True).updates == run.updates + 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "a2c"}, "ppo, mappo, coma, dqn, alphazero, or MODULE:NAME"),
        ({"algorithm": "tests.extensions:Stateful"}, "subclass of sparring.Learner"),
        ({"algorithm": "tests.extensions:Unfinished"}, "lacks learn, load_tensors"),
        ({"algorithm": FAVOUR, "own.wieght": 1}, "did you mean own.weight"),
        ({"algorithm": FAVOUR, "own.whole": True}, r"favour has shape \[\]; give one number a step"),
        ({"own.weight": 1}, "unknown key own.weight"),
    ],
)
def test_mistakes_are_named(tmp_path, settings, message):
    with pytest.raises(sparring.SparringError, match=message):
        train_inline(DOORS, tmp_path / "run", 500, settings)


def test_reading_a_config_imports_nothing_that_it_names(monkeypatch):
    monkeypatch.delitem(sys.modules, "tests.extensions", raising=False)
    config = parse_settings(Config, {"algorithm": FAVOUR, "policy": {"encoder": "tests.extensions:Stateful"}})
    assert config.own_code == [FAVOUR, "tests.extensions:Stateful"] and "tests.extensions" not in sys.modules


def test_a_loss_may_hold_a_gradient():
    class Penalised(PPOLearner):
        second_derivatives = True

        def extra_losses(self, batch, losses):
            if not torch.is_grad_enabled():
                return {}
            (slope,) = torch.autograd.grad(losses.policy_loss.sum(), self.policy.heads.output.weight, create_graph=True)
            return {"penalty": slope.square().sum().expand(batch.layout.steps)}

    config, agent, trajectories = played_trajectories(DOORS, polls=100)
    learner = Penalised(new_learner(agent.policies["default"], config).setup)
    assert learner.update(trajectories, Coefficients(1e-3, 0, 0), 0)["penalty"] > 0
