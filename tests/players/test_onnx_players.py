import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

import sparring
from sparring import Categorical, SparringError, Vector, View
from sparring.export.onnx import onnx_bytes
from sparring.games.rocket.importers import nexto
from sparring.games.rocket.importers.nexto_network import FoldedNexto
from sparring.models.onnx.model import OnnxModel
from sparring.players.external import ExternalPolicy, read_player_model
from sparring.players.loading import load_player
from sparring.rollout.controllers import PolicyController
from sparring.rollout.external_controllers import OnnxController
from tests.driving import DOORS, configure, new_agent, train_inline
from tests.export.test_onnx import seasoned_agent, seen_by
from tests.players.bots import SHORT, ShapedLikeNexto, form_in, linear_model, nexto_file, written

THREE = View({"seen": Vector(1)}, {"move": Categorical(3)})


def controller_of(data, view, rows, rng=None):
    (graph,) = OnnxModel(data, "model").graphs.values()
    return OnnxController(graph, view, rows, rng or np.random.default_rng(), greedy=rng is None)


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("tests.toys:Recall", {"policy.memory": 16}),
        ("tests.toys:Unequal", {}),
        ("tests.toys:Opposites", {"policy.sharing": "team"}),
        ("examples.nim:Nim", {"policy.memory": 8}),
    ],
)
def test_an_export_plays_the_same_matches_as_its_agent(tmp_path, game, settings):
    agent = new_agent(*configure(game, settings), sharpness=100)
    (tmp_path / "a.safetensors").write_bytes(agent.to_bytes())
    (tmp_path / "a.onnx").write_bytes(onnx_bytes(agent))
    (tmp_path / "b.safetensors").write_bytes(new_agent(*configure(game, settings), seed=1, sharpness=100).to_bytes())
    own, exported = (
        sparring.match(tmp_path / name, tmp_path / "b.safetensors", game=game, matches=60, greedy=True)
        for name in ("a.safetensors", "a.onnx")
    )
    assert own == exported


def test_an_export_takes_its_agents_actions_with_every_kind_of_head_and_forgets_at_each_beginning():
    agent, rng = seasoned_agent("tests.toys:Everything", {"policy.memory": 16}), np.random.default_rng(0)
    (policy,), model = agent.policies.values(), onnx_bytes(agent)
    both = PolicyController(policy, 8, rng, greedy=True), controller_of(model, policy.view, 8)
    for _ in range(40):
        lanes, (observations, masks) = rng.permutation(8)[:5], seen_by(policy.view, 5, rng)
        masks = {name: mask | ~mask.any(1, keepdims=True) for name, mask in masks.items()}
        masks["target"] &= observations["units"].any(2)
        for controller in both:
            controller.begin(lanes[:1])
        masks["kind"][:, 1] = False  # so that a row with no target may leave that head unused
        masks["kind"][:, 0] = True
        own, exported = (controller.decide(lanes, None, observations, masks) for controller in both)
        assert all(np.allclose(own[name], exported[name], atol=1e-4) for name in policy.view.actions)
    observations, masks = seen_by(policy.view, 1, rng)
    many = [{name: array.repeat(5000, 0) for name, array in part.items()} for part in (observations, masks)]
    many[1] = {name: np.ones_like(mask) for name, mask in many[1].items()}
    sampled = controller_of(model, policy.view, 5000, rng).decide(np.arange(5000), None, *many)
    assert sampled["power"].std(0) == pytest.approx([math.exp(-0.5)] * 2, rel=0.05)  # a new policy's deviation


@pytest.mark.parametrize(
    ("then", "output"), [(None, "y"), ("Softmax", "y"), (None, "logits/move"), ("Softmax", "probabilities/move")]
)
def test_logits_and_probabilities_are_both_sampled_under_the_mask(tmp_path, then, output):
    model = linear_model(tmp_path / "m.onnx", [[0, math.log(3), 5]], then=then, names=("x", output))
    rows = 40_000
    seats = (
        np.arange(rows),
        None,
        {"seen": np.ones((rows, 1), np.float32)},
        {"move": np.tile([True, True, False], (rows, 1))},
    )
    shares = np.bincount(
        controller_of(model.read_bytes(), THREE, rows, np.random.default_rng(0)).decide(*seats)["move"]
    )
    assert shares / rows == pytest.approx([0.25, 0.75], abs=0.01)
    assert set(controller_of(model.read_bytes(), THREE, rows).decide(*seats)["move"]) == {1}


def test_a_foreign_model_joins_a_league_that_goes_on_without_its_file(tmp_path):
    model = linear_model(tmp_path / "opener.onnx", np.eye(4), then="ArgMax")
    assert sparring.match(model, "random", game=DOORS, matches=200).losses == 0
    run = train_inline(DOORS, tmp_path / "run", 500, {"league.imports.opener": str(model), "league.imported": 1})
    model.unlink()
    assert sparring.resume(run, steps=500, quiet=True).steps > run.steps
    assert sparring.match(f"{run.run}@opener", "random", matches=200).losses == 0


@pytest.mark.parametrize("inputs", [172, 64])  # RLGym's size, and that of the preset's observation
def test_a_foreign_model_plays_rocket_league_only_with_a_stated_view(tmp_path, cli, inputs):
    model = linear_model(tmp_path / "m.onnx", np.zeros((inputs, 90)))
    training = ("train", "rocket", "--run", tmp_path / "run", f"--set=league.imports.m={model}")
    form = form_in(cli("match", model, "random", "--game=rocket", code=2))
    assert form == form_in(cli(*training, code=2))
    file = written(tmp_path / "m.toml", form.replace('observation = "MODULE:NAME"', 'observation = "relative"'))
    assert sparring.match(file, "random", matches=1, settings=SHORT | {"game.tick_skip": 3}).draws == 1


def test_a_model_that_a_league_holds_without_a_view_still_plays(tmp_path):
    model = linear_model(tmp_path / "m.onnx", np.zeros((172, 90))).read_bytes()
    (file := tmp_path / "m.safetensors").write_bytes(ExternalPolicy({"name": "rocket"}, model).to_bytes())
    assert sparring.match(file, "random", matches=1, settings=SHORT).draws == 1


def outside_weights(model):
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")


def outside_constant_in_a_branch(model):
    tensor = TensorProto(name="t", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    branch = helper.make_graph([helper.make_node("Constant", [], ["t"], value=tensor)], "branch", [], [])
    model.graph.node.append(helper.make_node("If", ["c"], ["z"], then_branch=branch, else_branch=branch))


@pytest.mark.parametrize(
    ("shape", "more", "message"),
    [
        ((4, 4), {"change": outside_weights}, "keeps weights in other files"),
        ((4, 4), {"change": outside_constant_in_a_branch}, "keeps weights in other files"),
        ((4, 4), {"change": lambda model: setattr(model.graph.node[0], "domain", "my.ops")}, "standard operators"),
        ((4, 4), {"change": lambda model: setattr(model.graph.node[0], "op_type", "Loop")}, "no Loop"),
        ((4, 4), {"change": lambda model: setattr(model.graph.node[0], "op_type", "Odd")}, "cannot load"),
        ((4, 4), {"change": lambda model: helper.set_model_props(model, {"sparring": "{}"})}, "damaged metadata"),
        ((4, 4), {"change": lambda model: helper.set_model_props(model, {"sparring": '{"format": 2}'})}, "upgrade"),
        ((4, 4), {"batch": 1}, "fixed batch size"),
        ((5, 4), {}, "its input 'x' is [5]"),
        ((4, 5), {}, "its output 'y' is [5]"),
    ],
)
def test_a_model_outside_the_contract_is_refused(tmp_path, cli, shape, more, message):
    model = linear_model(tmp_path / "m.onnx", np.ones(shape), **more)
    complaint = cli("match", model, "random", "--game", DOORS, code=2)
    assert message in complaint and len(complaint.splitlines()) == 1


def test_a_model_that_gives_nan_is_named(tmp_path, cli):
    model = linear_model(tmp_path / "m.onnx", np.full((4, 4), np.nan))
    assert "m.onnx gave NaN" in cli("match", model, "random", "--game", DOORS, code=2)


@given(st.data())
def test_damaged_bytes_are_read_or_refused_with_a_message(tmp_path_factory, data):
    model = linear_model(tmp_path_factory.getbasetemp() / "m.onnx", np.ones((1, 3))).read_bytes()
    stored = bytearray(ExternalPolicy({"name": "rocket"}, model).to_bytes())
    stored[data.draw(st.integers(0, len(stored) - 1))] = data.draw(st.integers(0, 255))
    try:
        external = read_player_model(bytes(stored[: data.draw(st.none() | st.integers(0, len(stored)))]), "file")
        assert controller_of(external.model, THREE, 1)
    except SparringError as error:
        assert "file" in str(error) or "model" in str(error)


def test_nexto_plays_its_argmax_and_padding_changes_nothing(tmp_path):
    model = nexto_file(tmp_path / "nexto-model.pt")
    view = View({"query": Vector(32), "entities": sparring.Entities(41, 24)}, {"controls": Categorical(90, False)})
    data = load_player(str(tmp_path / "nexto-model.pt")).model.model
    controller = controller_of(data, view, 200, np.random.default_rng(0))
    for cars in (2, 4, 6):
        query, entities = torch.randn(200, 32), torch.randn(200, cars + 35, 24)
        expected = model((query[:, None], entities, torch.zeros(200, cars + 35)))[0].argmax(1)
        padded = torch.cat([entities[:, :cars], torch.zeros(200, 6 - cars, 24), entities[:, cars:]], 1)
        chosen = controller.decide(np.arange(200), None, {"query": query.numpy(), "entities": padded.numpy()}, {})
        assert chosen["controls"].tolist() == expected.tolist() and len(expected.unique()) > 10


def test_nextos_own_layout_is_folded_and_gives_a_student_its_logits_doubled(tmp_path):
    model = nexto_file(tmp_path / "nexto-model.pt", ShapedLikeNexto)
    view = View({"query": Vector(32), "entities": sparring.Entities(41, 24)}, {"controls": Categorical(90, False)})
    controller = controller_of(load_player(str(tmp_path / "nexto-model.pt")).model.model, view, 60)
    query, entities = torch.randn(60, 32), torch.randn(60, 41, 24)
    absent = torch.arange(41) >= torch.tensor([37, 39]).repeat(30)[:, None]
    with torch.no_grad():
        expected = model((query[:, None], entities, absent))[0].mul(2).softmax(1).numpy()
    seen = {"query": query.numpy(), "entities": (entities * ~absent[..., None]).numpy()}
    given = controller.distributions(np.arange(60), seen, {})["controls"]
    assert given / given.sum(1, keepdims=True) == pytest.approx(expected, abs=1e-4)
    assert controller.decide(np.arange(60), None, seen, {})["controls"].tolist() == expected.argmax(1).tolist()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("heads", [4, 2])
def test_a_script_with_nextos_names_is_folded_only_if_that_gives_the_same(tmp_path, monkeypatch, heads):
    nexto_file(tmp_path / "nexto-model.pt", ShapedLikeNexto, heads=heads)
    monkeypatch.setattr(nexto, "_Traced", lambda *_: None)
    assert isinstance(nexto._network_of(torch.jit.load(tmp_path / "nexto-model.pt"), 41), FoldedNexto) == (heads == 4)


def test_nexto_is_unpickled_once_and_then_plays_from_the_league_in_every_mode(tmp_path, monkeypatch, cli):
    nexto_file(file := tmp_path / "nexto-model.pt")
    assert sparring.match(file, "scripted", matches=1, settings=SHORT).draws == 1
    settings = {"game.modes": ["1v1", "2v2", "3v3"], "game.tick_skip": 4, "game.time_limit_s": 1, "game.match_s": 1}
    settings |= {"league.imports.nexto": str(file), "league.imported": 1, "league.latest": 0, "league.past": 0}
    run = train_inline("rocket", tmp_path / "run", 1000, settings | {"acting.matches": 6, "league.evaluation": 0})
    file.unlink()
    monkeypatch.delattr(torch.jit, "load")
    assert sparring.resume(run, steps=500, quiet=True).steps > run.steps
    assert cli("match", f"{run.run}@nexto", run.run, "--mode=3v3", "--matches=2", "--json")["draws"] == 2


def test_other_torchscript_is_refused(tmp_path, cli):
    nexto_file(tmp_path / "other.pt", actions=12)
    assert "cannot be used as Nexto's" in cli("match", tmp_path / "other.pt", "random", code=2)
