"""A user's own network, and the residual encoder."""

import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import torch

import sparring
from sparring.algorithms.batch import TensorBatch
from sparring.models.agent import Agent
from sparring.models.architecture import PolicySettings
from sparring.models.encoders import ResidualEncoder
from sparring.players.loading import load_player
from tests.driving import DOORS, SMALL_FLAGS, configure, new_agent, new_learner, played_trajectories, train_inline

STATEFUL = "tests.extensions:Stateful"
OWN = {"policy.encoder": STATEFUL}


def batch_norm_of(run):
    return load_player(str(run)).agent.policies["default"].trunk.own.module.layers[1]


@pytest.fixture(scope="module")
def own_encoder_run(tmp_path_factory):
    return train_inline(DOORS, tmp_path_factory.mktemp("encoder") / "run", 8000, OWN).run


def test_with_no_lag_the_learner_gives_the_probabilities_that_the_actor_had():
    _, agent, trajectories = played_trajectories("tests.toys:Everything", OWN | {"policy.memory": 8}, sharpness=10)
    policy, batch = agent.policies["default"].train(), TensorBatch.of(trajectories, torch.device("cpu"))
    log_ratios = batch.log_ratios(policy.evaluate(batch.observations, batch.masks, batch.layout)[0])
    assert log_ratios.abs().max() < 1e-3


def test_it_learns_resumes_and_exports_with_equal_probabilities(own_encoder_run, tmp_path):
    run = shutil.copytree(own_encoder_run, tmp_path / "run")
    assert sparring.match(run, "random", matches=500).low > 0.75
    assert batch_norm_of(run).num_batches_tracked == sparring.status(run).updates  # once after each
    assert sparring.resume(run, steps=1000, quiet=True).updates == batch_norm_of(run).num_batches_tracked

    seen, mask = 100 + np.random.default_rng(0).random((7, 4), np.float32), np.ones((7, 4), bool)
    session = onnxruntime.InferenceSession(sparring.export_policy(run, tmp_path / "own.onnx").out)
    (exported,) = session.run(None, {"observation/observation": seen, "mask/action": mask})
    policy = load_player(str(run)).agent.policies["default"]
    trained = policy({"observation": torch.from_numpy(seen)}, {"action": torch.from_numpy(mask)}, None)[0]
    np.testing.assert_allclose(exported, trained.parts["action"].log_probs.exp().detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("Relay", {"algorithm": "mappo", "ppo.averaging": 0.1, "league.exploiters": 0.1}),
        ("Relay", {"algorithm": "coma"}),
        ("Doors", {"algorithm": "dqn", "ppo.learning_rate": 0.003}),
        ("Recall", {"policy.memory": 32, "policy.layers": []}),
    ],
)
def test_it_learns_with_team_critics_replay_and_memory(tmp_path, game, settings):
    run = train_inline(f"tests.toys:{game}", tmp_path / "run", 20_000, OWN | settings)
    assert sparring.evaluate(run, matches=400).low > 0.7  # by chance, 0.25 or 0.5


def test_it_trains_through_a_worker_that_allows_it(server, launch, tmp_path):
    flags = [*SMALL_FLAGS, "--set=actors=0", f"--set=policy.encoder={STATEFUL}", "--redis", server.url()]
    trainer = launch("train", DOORS, "--run", tmp_path / "run", *flags, "--steps=40000")
    options = ["worker", server.url(), "--actors=1", "--cache", tmp_path, "--allow=tests.toys"]
    assert f"add --allow {STATEFUL}" in launch(*options).communicate()[1]
    launch(*options, f"--allow={STATEFUL}")
    assert trainer.wait() == 0
    assert sparring.match(tmp_path / "run", "random", matches=500).low > 0.75


def test_a_loose_file_imports_its_encoder_only_with_a_player_file(own_encoder_run, tmp_path, monkeypatch):
    loose = shutil.copy(f"{own_encoder_run}/league/v5.safetensors", tmp_path)
    monkeypatch.delitem(sys.modules, "tests.extensions")
    with pytest.raises(sparring.SparringError, match=f'allow = \\["{STATEFUL}"\\]'):
        sparring.match(loose, "random", game=DOORS)
    assert "tests.extensions" not in sys.modules
    assert train_inline(DOORS, tmp_path / "next", 1, OWN | {"league.evaluation": 0}, init=loose).updates == 1
    (tmp_path / "player.toml").write_text(f'player = "v5.safetensors"\nallow = ["{STATEFUL}"]')
    assert sparring.match(tmp_path / "player.toml", "random", game=DOORS, matches=500).low > 0.7


def test_an_encoder_with_other_layers_is_not_taken_for_a_damaged_checkpoint(own_encoder_run, monkeypatch):
    monkeypatch.setattr("torch.nn.BatchNorm1d", torch.nn.LayerNorm)
    with pytest.raises(sparring.SparringError, match="has other layers than when"):
        load_player(own_encoder_run)


def test_a_transposed_weight_moves_where_its_gradient_is():
    policy = new_agent(*configure(DOORS, {"policy.encoder": "tests.extensions:Odd"})).policies["default"]
    learner, weight = new_learner(policy), policy.trunk.own.module.weight
    weight.grad[0, 1] = 1
    learner._optimiser.step(0.1)
    assert (weight != 1).nonzero().tolist() == [[0, 1]]


def test_its_first_weights_are_its_own_and_follow_the_seed():
    first, again, other = (new_agent(*configure(DOORS, OWN), seed).policies["default"] for seed in (1, 1, 2))
    weights = [policy.trunk.own.module.layers[0].weight for policy in (first, again, other)]
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[0], weights[2])
    assert weights[0].abs().max() <= 4**-0.5  # torch's own bound for 4 inputs


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ("tests.extensions:Unpooled", r"gave \[3, 1, 4\] for 3 steps"),
        ("tests.extensions:not_a_module", "not a torch module"),
        ("tests.extensions:misspelt", r"KeyError at extensions.py:\d+: 'sight'.*observation\[3, 4\]"),
        ("tests.extensions:double", "has weight in torch.float64"),
        ("tests.extensions:random", "keep each random tensor with register_buffer"),
        ("resnet", "MODULE:FACTORY"),
        ("residual", "observes no grid"),
    ],
)
def test_a_wrong_encoder_is_refused_before_anything_is_written(tmp_path, encoder, message):
    with pytest.raises(sparring.SparringError, match=message):
        train_inline(DOORS, tmp_path / "run", 100, {"policy.encoder": encoder})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("game", "encoder", "grid"),
    [
        ("openspiel:connect_four", "residual", sparring.Grid(6, 7, 3, channels_first=True)),
        ("pettingzoo:pettingzoo.classic.connect_four_v3", "residual", sparring.Grid(6, 7, 2)),
        ("openspiel:tic_tac_toe", "", sparring.Grid(3, 3, 3, channels_first=True)),
        ("openspiel:kuhn_poker", "", None),
    ],
)
def test_games_with_a_grid_get_the_residual_encoder(game, encoder, grid):
    config, spec = configure(game)
    assert (config.policy.encoder, spec.views["default"].observations["observation"].grid) == (encoder, grid)
    stored = Agent.from_bytes(new_agent(config, spec).to_bytes(), "file")[0]
    assert stored.policies["default"].view.observations["observation"].grid == grid


@pytest.mark.parametrize(("channels_first", "place"), [(False, (2 * 7 + 4) * 2 + 1), (True, 42 + 2 * 7 + 4)])
def test_the_residual_encoder_knows_which_cells_are_neighbours(channels_first, place):
    space = sparring.Vector(86, grid=sparring.Grid(6, 7, 2, channels_first))
    encoder = ResidualEncoder(space, PolicySettings(residual_blocks=0, activation="tanh"))
    empty, marked = encoder(torch.stack([torch.zeros(86), torch.eye(86)[place]]))  # row 2, column 4, channel 1
    changed = (empty != marked)[:-2].view(6, 7, -1).any(2)
    assert changed.nonzero().tolist() == [[row, column] for row in (1, 2, 3) for column in (3, 4, 5)]


def test_a_board_run_that_stores_no_encoder_resumes_with_the_plain_one(tmp_path):
    run = train_inline("openspiel:connect_four", tmp_path / "run", 256, {"policy.encoder": "", "league.evaluation": 0})
    config = tmp_path / "run" / "config.toml"
    config.write_text(config.read_text().replace('encoder = ""\n', ""))
    assert sparring.resume(run, steps=1, quiet=True).updates == run.updates + 1
