"""The compiled kernels. The reference is torch's own operators in float64."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from sparring.models import kernels
from sparring.models.kernels import fused, sparse
from tests.driving import ROOT


@pytest.fixture(autouse=True, scope="module")
def always_compiled():
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng():
        patch.setattr(fused, "_FEWEST_NUMBERS", 1)
        patch.setattr(sparse, "_products", lambda: None)
        torch.manual_seed(0)
        yield


def assert_agrees(ours, reference, *leaves):
    """Both give a tuple of tensors. Their values and their gradients are compared."""
    found = []
    for function, kind in ((ours, torch.float32), (reference, torch.float64)):
        inputs = [leaf.detach().to(kind).requires_grad_() for leaf in leaves]
        outputs = function(*inputs)
        assert kind == torch.float64 or isinstance(outputs[0].grad_fn, torch.autograd.function.BackwardCFunction)
        slopes = [torch.arange(out.numel(), dtype=torch.float64).sin().view(out.shape).to(kind) for out in outputs]
        found.append([tensor.double() for tensor in (*outputs, *torch.autograd.grad(outputs, inputs, slopes))])
    torch.testing.assert_close(*found, rtol=1e-5, atol=2e-4)


SIZES = st.sampled_from([1, 2, 7, 16, 17, 32, 50, 64, 65, 90, 128, 200])


@settings(max_examples=150)
@given(
    lead=st.sampled_from([(1,), (5,), (6,), (97,), (129,), (300,), (3, 7)]), size=SIZES, width=SIZES, relu=st.booleans()
)
def test_a_layer_of_any_shape(lead, size, width, relu):
    def whole(*shape):  # so that no rounding can flip a ReLU
        return torch.randint(-2, 3, shape).float()

    def reference(*leaves):
        return (functional.linear(*leaves).relu() if relu else functional.linear(*leaves),)

    inputs = whole(size, *lead).movedim(0, -1) if width % 2 else whole(*lead, size)
    assert_agrees(lambda *x: (fused.linear(*x, relu=relu),), reference, inputs, whole(width, size), whole(width))


@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", "+sse2"])
@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs an x86 CPU")
def test_layers_with_the_vectors_of_other_cpus(features, tmp_path):
    other = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_a_layer_of_any_shape"]
    done = subprocess.run(command, env=os.environ | other, cwd=ROOT, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


@given(choices=SIZES, spread=st.sampled_from([0.01, 3, 100]), legal=st.sampled_from([None, 0.1, 0.9]))
def test_log_probabilities_and_entropies(choices, spread, legal):
    mask = torch.rand(9, choices) < (legal or 1)  # some rows allow nothing

    def reference(logits):
        log_probs = torch.where(mask, logits, -1e9).log_softmax(1)
        return log_probs, torch.special.entr(log_probs.exp().clamp(min=1e-300)).sum(1)

    assert_agrees(lambda x: fused.log_softmax(x, mask if legal else None), reference, spread * torch.randn(9, choices))


@settings(max_examples=30)
@given(entities=st.sampled_from([1, 3, 16]), width=SIZES)
def test_pooling_and_pointing(entities, width):
    present, embedded = torch.rand(11, entities) < 0.5, torch.randn(11, entities, width)

    def pooled(rows):
        kept = [own[seen] if seen.any() else 0 * own for own, seen in zip(rows, present, strict=True)]
        return torch.stack([torch.cat([own.mean(0), own.amax(0)]) for own in kept]), rows * present[..., None]

    assert torch.equal(fused.present(embedded * present[..., None]), present)
    assert_agrees(lambda rows: fused.pool(rows, present), pooled, embedded)
    queries = torch.randn(11, width)
    assert_agrees(lambda *x: (fused.point(*x),), lambda *x: (torch.einsum("new,nw->ne", *x),), embedded, queries)


def test_inputs_are_scaled_and_clipped():
    scaled = fused.normalise(torch.tensor([[3.0, 100], [-50, 2]]), torch.tensor([1.0, 0]), torch.tensor([0.5, 2]))
    assert scaled.tolist() == [[1, 10], [-10, 4]]


def test_a_value_that_is_not_a_number_is_not_hidden():
    values = torch.ones(3, 20)
    values[1, 5] = torch.nan
    values = fused.normalise(values, torch.zeros(20), torch.ones(20))
    log_probs, entropies = fused.log_softmax(fused.linear(values, torch.ones(4, 20), torch.ones(4), relu=True), None)
    assert log_probs.isnan().all(1).tolist() == entropies.isnan().tolist() == [False, True, False]


def test_without_a_working_numba_torch_does_the_work(monkeypatch):
    monkeypatch.setattr(fused, "compiled", kernels.compiled.__wrapped__)
    for break_numba in (
        lambda: monkeypatch.setattr("numba.config.DISABLE_JIT", 1),
        lambda: monkeypatch.setitem(sys.modules, "numba", None),
    ):
        break_numba()
        outputs = fused.linear(torch.ones(2, 3), torch.ones(1, 3, requires_grad=True), torch.ones(1))
        assert (outputs.tolist(), outputs.grad_fn.name()) == ([[4], [4]], "AddmmBackward0")
