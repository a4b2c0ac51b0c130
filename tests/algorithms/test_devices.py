"""GPUs, bfloat16 and compiling. The reference is always the CPU in float32."""

import copy
import math
import subprocess
import sys

import numpy as np
import pytest
import torch

import sparring
from sparring.algorithms.batch import TensorBatch
from sparring.algorithms.learner import Coefficients
from sparring.core.errors import SparringError
from sparring.models import precision
from sparring.models.precision import FLOAT32, Precision
from tests.driving import (
    DOORS,
    SMALL,
    configure,
    latest,
    loss_of,
    new_actor,
    new_agent,
    new_learner,
    play,
    played_trajectories,
    train_inline,
)

CPU = torch.device("cpu")
COEFFICIENTS = Coefficients(learning_rate=1e-3, entropy=0.01, reference_kl=0)
EVERYTHING = "tests.toys:Everything"
MEMORY = {"policy.memory": 8}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture(scope="module")
def played():
    return played_trajectories(EVERYTHING, MEMORY, polls=20, sharpness=10)


def gradient(played, device, how):
    config, agent, trajectories = played
    policy, device = copy.deepcopy(agent.policies["default"]), torch.device(device)
    learner = new_learner(policy, config, device=device, precision=how, reference=policy)
    loss_of(learner, trajectories, COEFFICIENTS)[0].backward()
    return torch.cat([parameter.grad.flatten() for parameter in policy.parameters()])


def distance(ours, reference):
    return float((ours.cpu() - reference).norm() / reference.norm())


def test_the_loss_keeps_to_its_device(played):
    # Torch refuses to mix `meta` tensors with the CPU's, as it does a GPU's.
    assert gradient(played, "meta", FLOAT32).shape == gradient(played, "cpu", FLOAT32).shape


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_gives_nearly_the_gradient_of_float32(played, device):
    ours = gradient(played, device, Precision(bfloat16=True))
    assert ours.dtype == torch.float32
    assert 1e-4 < distance(ours, gradient(played, "cpu", FLOAT32)) < 0.15


def test_an_agent_learns_in_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: True)  # torch emulates it where it must
    run = train_inline(DOORS, tmp_path, 5000, {"precision": "bfloat16"})
    assert sparring.match(run, "random", matches=500).low > 0.75


def test_a_device_without_bfloat16_says_so_and_keeps_float32(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    runs = [train_inline(DOORS, tmp_path / name, 500, {"precision": name}) for name in ("float32", "bfloat16")]
    assert caplog.text.count("has no bfloat16") == 1
    assert len({latest(run, "learner/value_loss") for run in runs}) == 1


@pytest.mark.parametrize(
    ("layers", "has_it", "expected"),
    [([128, 128], True, "float32"), ([512, 512], True, "bfloat16"), ([512, 512], False, "float32")],
)
def test_auto_takes_bfloat16_for_a_large_network_and_actors_compute_alike(
    tmp_path, monkeypatch, layers, has_it, expected
):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: has_it)
    settings = {"policy.layers": layers, "ppo.epochs": 1, "ppo.minibatches": 1, "ppo.learning_rate": 0, "device": "cpu"}
    sharp = new_agent(*configure(DOORS, {"policy.layers": layers}), sharpness=300)
    (tmp_path / "sharp.safetensors").write_bytes(sharp.to_bytes())
    run = train_inline(DOORS, tmp_path / "run", 1, settings, init=tmp_path / "sharp.safetensors")
    assert f"dense layers use {expected}" in (tmp_path / "run" / "logs" / "trainer.log").read_text()
    assert latest(run, "learner/kl") < 1e-7  # if only the learner rounded, it would be above 1e-6


def test_auto_keeps_float32_on_a_gpu_whose_actors_have_no_bfloat16(monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: device.type == "cuda")
    assert precision.fastest_precision(10**7, torch.device("cuda"), actors_on_gpu=False) == "float32"


@pytest.mark.parametrize("device", DEVICES)
def test_more_minibatches_do_not_make_an_update_wait_more_often_for_its_device(played, device):
    class Waits(torch.overrides.TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, arguments=(), more=None):
            names = ("item", "tolist", "cpu", "__float__", "__bool__", "__int__", "nonzero", "new_tensor", "tensor")
            self.count += getattr(function, "__name__", "") in names
            return function(*arguments, **more or {})

    def waits(minibatches):
        policy = copy.deepcopy(played[1].policies["default"])
        learner = new_learner(policy, {"minibatches": minibatches}, device=torch.device(device))
        with Waits() as mode:
            learner.update(played[2], COEFFICIENTS, 0)
        return mode.count

    assert 0 < waits(1) == waits(4)


@pytest.mark.parametrize(
    "choice", ["pass", "matmul.fp32_precision = 'tf32'", "torch.set_float32_matmul_precision('medium')"]
)
def test_tf32_is_on_in_an_update_and_a_users_own_choice_stays(choice):
    script = f"""import torch; from sparring.models.precision import tensor_float_32
matmul = torch.backends.cuda.matmul; {choice}
with tensor_float_32(): print(matmul.fp32_precision)
print(matmul.fp32_precision == "tf32")"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["tf32", str(choice != "pass")]


@needs_gpu
def test_large_arrays_arrive_whole_while_the_gpu_is_busy():
    gpu = torch.device("cuda")
    load, totals = torch.ones(4096, 4096, device=gpu), []
    for number in range(20):
        arrived = precision.moved(np.full(1 << 20, number, np.int32), gpu)
        load @ load
        totals.append(arrived.sum())
    assert torch.stack(totals).tolist() == [number << 20 for number in range(20)]


@pytest.mark.parametrize("device", DEVICES)
def test_compiling_keeps_the_gradient(device, monkeypatch):
    graphs = []
    if device == "cpu":  # building C++ would take a minute, so the traced graph is run as it is
        traced = torch.compile(precision.Trunk.forward, dynamic=True, backend=lambda g, _: graphs.append(g) or g)
        monkeypatch.setattr(precision, "_compiled", lambda: traced)
    played = played_trajectories(DOORS)
    assert distance(gradient(played, device, Precision(compiled=True)), gradient(played, "cpu", FLOAT32)) < 1e-3
    assert graphs or device != "cpu"


def test_a_missing_compiler_is_named(monkeypatch):
    def backend(graph, inputs):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(precision, "_compiled", lambda: torch.compile(precision.Trunk.forward, backend=backend))
    with pytest.raises(SparringError, match=r"no C\+\+ compiler.*set compile=false"):
        gradient(played_trajectories(DOORS), "cpu", Precision(compiled=True))


@needs_gpu
def test_a_gpu_makes_the_update_that_the_cpu_does(played):
    config, agent, trajectories = played
    learners = [
        new_learner(copy.deepcopy(agent.policies["default"]), config, device=torch.device(d)) for d in ("cpu", "cuda")
    ]
    on_cpu, on_gpu = (learner.update(trajectories, COEFFICIENTS, 0) for learner in learners)
    assert (on_gpu["entropy"], on_gpu["value_loss"]) == pytest.approx(
        (on_cpu["entropy"], on_cpu["value_loss"]), rel=0.05
    )


def test_steps_played_with_acting_gpu_have_the_log_probabilities_of_the_cpu():
    """Without a GPU the actor keeps to its CPU, as a volunteer's may have to."""
    config, spec = configure(EVERYTHING, MEMORY | {"acting.gpu": True})
    agent = new_agent(config, spec, sharpness=10)
    batch = TensorBatch.of(play(new_actor(config, spec, agent), 20).batches["latest/default"], CPU)
    distribution = agent.policies["default"].distribution(batch.observations, batch.masks, batch.layout)
    assert torch.allclose(distribution.log_prob(batch.actions), batch.log_probs, atol=5e-3)


@needs_gpu
@pytest.mark.parametrize("algorithm", ["ppo", "mappo", "coma", "dqn"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_algorithm_learns_and_resumes_on_a_gpu(tmp_path, algorithm, precision):
    settings = SMALL | {"algorithm": algorithm, "precision": precision, "device": "cuda", "acting.gpu": True}
    run = sparring.train(DOORS, run=tmp_path, steps=20_000, settings=settings | {"actors": 1}, quiet=True)
    assert sparring.match(sparring.resume(run, steps=1, quiet=True), "random", matches=500).low > 0.75
    assert math.isfinite(latest(run, "learner/value_loss"))


def test_bfloat16_on_a_cpu_meets_few_numbers_of_rows(played, monkeypatch):
    seen, forward = set(), precision.Trunk.forward
    monkeypatch.setattr(precision.Trunk, "forward", lambda *a: seen.add(len(a[1]["numbers"])) or forward(*a))
    trunk = played[1].policies["default"].trunk
    for rows in range(60, 81):
        inputs = {name: torch.from_numpy(array[[0] * rows]) for name, array in played[2].observations.items()}
        features, embeddings = Precision(bfloat16=True).encode(trunk, inputs, {"units": torch.ones(rows, 4) > 0})
        assert len(features) == len(embeddings["units"]) == rows
    assert seen == {60, 64, 72, 80}
