"""An exported policy gives the same action probabilities as the trained one."""

import json
import math

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from sparring import Entities, Image
from sparring.export.onnx import onnx_bytes
from sparring.games.common import extras
from sparring.games.rocket.importers.nexto import nexto_as_onnx
from sparring.models.heads import Choice
from sparring.models.policy import as_tensors
from tests.driving import DOORS, configure, new_agent
from tests.players.bots import nexto_file


def seen_by(view, rows, rng):
    observations = {}
    for name, space in view.observations.items():
        if isinstance(space, Image):
            observations[name] = rng.integers(256, size=(rows, *space.shape), dtype=np.uint8)
        else:
            present = rng.random((rows, space.rows, 1)) < 0.4 if isinstance(space, Entities) else 1
            observations[name] = (rng.normal(100, 2, (rows, *space.shape)) * present).astype(np.float32)
    return observations, {name: rng.random((rows, size)) < 0.6 for name, size in view.masks.items()}


def seasoned_agent(game, settings=None):
    """Its choices are far from uniform, and its normalisers have seen inputs near 100."""
    agent = new_agent(*configure(game, settings), sharpness=100)
    for policy in agent.policies.values():
        observations = seen_by(policy.view, 200, np.random.default_rng(1))[0]
        policy.absorb_input_moments(policy.input_moments(as_tensors(observations)))
    return agent


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def run(session, inputs):
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def largest_gap(agent, session, rows, steps):
    """Each side carries its own memory, so that errors can add up."""
    rng, gap = np.random.default_rng(rows), 0
    prefixes = {f"{key}/" if len(agent.policies) > 1 else "": policy for key, policy in agent.policies.items()}
    ours = {prefix: torch.zeros(rows, policy.memory_size) for prefix, policy in prefixes.items()}
    theirs = {f"{prefix}memory": memory.numpy() for prefix, memory in ours.items() if memory.numel()}
    for _ in range(steps):
        inputs, expected = dict(theirs), {}
        for prefix, policy in prefixes.items():
            observations, masks = seen_by(policy.view, rows, rng)
            inputs |= {f"{prefix}observation/{name}": array for name, array in observations.items()}
            inputs |= {f"{prefix}mask/{name}": array for name, array in masks.items()}
            with torch.no_grad():
                distribution, ours[prefix] = policy(as_tensors(observations), as_tensors(masks), ours[prefix])
            for name, part in distribution.parts.items():
                if isinstance(part, Choice):
                    expected[f"{prefix}probabilities/{name}"] = part.log_probs.exp()
                else:
                    expected[f"{prefix}mean/{name}"] = part.mean
                    expected[f"{prefix}std/{name}"] = part.log_std.exp().expand(rows, -1)
            if policy.memory_size:
                expected[f"{prefix}next_memory"] = ours[prefix]
        outputs = run(session, inputs)
        assert {name: array.shape for name, array in outputs.items()} == {n: t.shape for n, t in expected.items()}
        gap = np.max([gap, *(np.abs(outputs[name] - tensor.numpy()).max() for name, tensor in expected.items())])
        theirs = {name: outputs[name.replace("memory", "next_memory")] for name in theirs}
    return gap


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("tests.toys:Everything", {"policy.memory": 32}),
        ("tests.toys:Everything", {"policy.activation": "elu", "policy.separate_critic": False}),
        ("tests.toys:Skill", {"game.args.kind": "aim", "policy.activation": "tanh", "policy.normalise": False}),
        ("tests.toys:Everything", {"policy.layers": [], "policy.memory": 8, "policy.image_layers": [8]}),
        ("tests.toys:Skill", {"game.args.kind": "look"}),
        ("tests.toys:Skill", {"game.args.kind": "point"}),
        ("tests.toys:Unequal", {"policy.memory": 8}),
        ("tests.toys:Marching", {"policy.sharing": "role", "game.args.sizes": [2]}),
        ("rocket", {"policy.memory": 64}),
    ],
)
def test_onnx_runtime_matches_torch_at_any_batch_size_and_over_many_steps(game, settings):
    agent = seasoned_agent(game, settings)
    model = onnx_bytes(agent)
    onnx.checker.check_model(model, full_check=True)
    session = session_of(model)
    for rows, steps in ((1, 300 if agent.settings.memory else 5), (2, 3), (37, 3)):
        assert largest_gap(agent, session, rows, steps) < 1e-4


def test_the_deprecated_exporter_is_not_needed_and_no_path_gets_into_the_model(monkeypatch, tmp_path):
    monkeypatch.delattr("torch.onnx._internal.torchscript_exporter.utils.export", raising=False)
    nexto_file(file := tmp_path / "nexto-model.pt")
    for model in (onnx_bytes(seasoned_agent(DOORS)), nexto_as_onnx(file.read_bytes(), "Nexto")):
        assert b".py" not in model
        assert [(own.domain, own.version) for own in onnx.load_from_string(model).opset_import] == [("", 18)]


def test_the_normaliser_and_the_mask_are_inside():
    agent = new_agent(*configure(DOORS, {"policy.layers": [4]}))
    policy = agent.policies["default"]
    policy.normalisers[0].shift[:], policy.normalisers[0].scale[:] = 100, math.log(3)
    policy.trunk.layers[0].weight.data, policy.heads.output.weight.data = torch.eye(4), torch.eye(4)
    (seen,), (head,) = policy.view.observations, policy.view.actions
    inputs = {
        f"observation/{seen}": np.array([[100, 101, 109, 100]], np.float32),  # logits 0, ln 3, 9 ln 3 and 0
        f"mask/{head}": np.array([[True, True, False, False]]),
    }
    probabilities = run(session_of(onnx_bytes(agent)), inputs)[f"probabilities/{head}"]
    assert probabilities[0, :2] == pytest.approx([0.25, 0.75])
    assert probabilities[0, 2:].tolist() == [0, 0]


def test_the_command_writes_a_model_that_describes_itself_and_prints_no_warning(doors_run, tmp_path, launch):
    out = tmp_path / "new folder" / "doors.onnx"
    printed, complaints = launch("export", doors_run, "--format=onnx", "--out", out, "--json").communicate()
    assert (json.loads(printed)["out"], complaints) == (str(out), "")
    session = session_of(out)
    description = json.loads(session.get_modelmeta().custom_metadata_map["sparring"])
    assert (description["format"], description["game"]["name"]) == (1, DOORS)
    view = description["policies"]["default"]["view"]
    (seen,), (head,) = view["observations"], view["actions"]
    assert [(output.name, output.shape) for output in session.get_outputs()] == [
        (f"probabilities/{head}", ["batch", 4])
    ]
    inputs = {f"observation/{seen}": 100 + np.eye(4, dtype=np.float32), f"mask/{head}": np.ones((4, 4), bool)}
    assert session.run(None, inputs)[0].argmax(1).tolist() == [0, 1, 2, 3]


def test_one_of_several_policies_can_be_exported_alone(tmp_path, cli):
    (file := tmp_path / "agent.safetensors").write_bytes(seasoned_agent("tests.toys:Unequal").to_bytes())
    cli("export", file, "--format=onnx", "--out", tmp_path / "many.onnx", "--policy=many")
    assert [(given.name, given.shape) for given in session_of(tmp_path / "many.onnx").get_inputs()] == [
        ("observation/door", ["batch", 5]),
        ("mask/open", ["batch", 5]),
    ]
    assert "many" in cli("export", file, "--format=onnx", "--out", tmp_path / "no.onnx", "--policy=mny", code=2)


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(doors_run, tmp_path, cli, monkeypatch):
    out = ["--format=onnx", "--out", tmp_path / "model.onnx"]
    assert "random has none" in cli("export", "random", *out, code=2)
    assert "scripted has none" in cli("export", "scripted", *out, code=2)
    assert "name the file" in cli("export", doors_run, "--format=onnx", "--out", tmp_path, code=2)
    monkeypatch.setitem(extras._MODULES, "onnx", ("not_installed",))
    assert "needs the onnx extra" in cli("export", doors_run, *out, code=2)
    assert not list(tmp_path.iterdir())
