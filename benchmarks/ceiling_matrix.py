"""Bare matrix time: the dense products and convolutions of a real run, replayed alone on one core with warm caches."""

import re
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import sparring
from benchmarks.measuring import metrics
from sparring.algorithms.learner import Learner
from sparring.models.kernels import products

aten = torch.ops.aten
MATRIX_OP = re.compile(r"(^|_)(add)?b?(add)?b?m[mv]($|_)|linear|convolution|attention|rnn_layer")
RECORDED_STEPS = 12_000
REPEATS = 3
PATCH_ROWS = 512


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    def made_up(self):
        size = 1 + sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return torch.full((max(size, 0),), 0.01).to(self.dtype).as_strided(self.shape, self.strides)


class Recorder(TorchDispatchMode):
    """Counts each matrix operation by its operands' layout, into `calls`."""

    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with self:  # without autograd, a layer such as `gru` arrives whole
            if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        name = op.overloadpacket.__name__.rstrip("_")
        if name in ("mm", "addmm", "_addmm_activation"):
            self.calls[aten.mm.default, describe(args[:2] if name == "mm" else args[1:3]), ()] += 1
        elif MATRIX_OP.search(name):
            self.calls[op, describe(args), describe(list(kwargs.items()))] += 1
        return op(*args, **kwargs)


def describe(value):
    if isinstance(value, torch.Tensor):
        return value if value.is_mkldnn else Operand(tuple(value.shape), value.stride(), value.dtype)
    return tuple(map(describe, value)) if isinstance(value, list | tuple) else value


def make_up(value):
    if isinstance(value, Operand):
        return value.made_up()
    return list(map(make_up, value)) if isinstance(value, tuple) else value


def record(preset, config, settings):
    """The calls of acting and of learning, each with the number of steps that they served.

    Every seat that no bot plays learns here, and nothing is rated or filmed: those costs count against sparring.
    """
    acting, learning, learned = Counter(), Counter(), []
    recorder, update, league = Recorder(acting), Learner.update, config.league

    def recorded_update(learner, trajectories, *rest, **more):
        recorder.calls = learning if learned else Counter()  # the first update has a pass of its own
        learned.append(trajectories.steps)
        stats = update(learner, trajectories, *rest, **more)
        recorder.calls = acting
        return stats

    settings = settings | {"single_process": True, "device": "cpu", "league.evaluation": 0, "replays.keep": 0}
    settings |= {"league.latest": league.latest + league.past + league.random, "league.past": 0, "league.random": 0}
    steps = config.ppo.batch_steps * int(np.clip(RECORDED_STEPS // config.ppo.batch_steps, 2, 4))
    with (
        tempfile.TemporaryDirectory() as run,
        patch.object(Learner, "update", recorded_update),
        patch("sparring.models.kernels.sparse._products", lambda: None),  # compiled products would go unseen
        patch("sparring.models.kernels.fused.compiled", lambda module: None),
        patch("sparring.rollout.controllers.compile_policy", lambda policy: None),
        recorder,
    ):
        sparring.train(preset, run=run, steps=steps, settings=settings, quiet=True)
        decisions = sum(row.get("play/decisions", 0) for row in metrics(run))
    if not acting or not learning:
        raise SystemExit("acting or learning made no product through torch, so its matrix time is unknown")
    return (acting, decisions), (learning, sum(learned[1:]))


def least_seconds(way):
    """Either clock can only overstate: one counts other processes, and the other is slow to read."""
    times = []
    for _ in range(REPEATS):
        cpu_began, began = time.thread_time(), time.perf_counter()
        way()
        times += [time.perf_counter() - began, time.thread_time() - cpu_began]
    return min(times)


def product_seconds(left, right, *, fixed_weights=False):
    """By the fastest of torch's BLAS, NumPy's, our own, and oneDNN with weights that are laid out in advance."""
    out = left.new_empty(len(left), right.shape[1])
    ways = [partial(torch.mm, left, right, out=out)]
    if left.dtype == torch.float32:
        ways.append(partial(np.matmul, left.numpy(), right.numpy(), out=out.numpy()))
        panels = products.panels_of(right.numpy(), np.zeros(0, np.float32))
        ways.append(partial(products.layer, left.numpy(), panels, right.shape[1], False))
    if fixed_weights and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(right.t().contiguous(), len(left))
        ways.append(partial(torch.ops.mkldnn._linear_pointwise, left.contiguous(), packed, None, "none", [], ""))
    return min(map(least_seconds, ways))


def patches_seconds(weight, output, *, forward=False, to_input=False, to_weight=False):
    """A convolution as products with patches that cost nothing to gather, a cacheful at a time."""
    kernels, places = weight.reshape(len(weight), -1).contiguous(), output.numel() // len(weight)
    rows = min(places, PATCH_ROWS)
    patches, outputs = (kernels.new_full((rows, width), 0.01) for width in reversed(kernels.shape))
    operands = [(patches, kernels.t())] * forward + [(outputs, kernels)] * to_input
    operands += [(outputs.t(), patches)] * to_weight
    return sum(product_seconds(*pair) for pair in operands) * places / rows


def call_seconds(op, args, kwargs, *, fixed_weights):
    if op is aten.mm.default:
        return product_seconds(*args, fixed_weights=fixed_weights)
    whole = partial(op, *args, **dict(kwargs))
    times = [least_seconds(whole)]
    if op is aten.convolution.default:
        times.append(patches_seconds(args[1], whole(), forward=True))
    elif op is aten.convolution_backward.default:
        to_input, to_weight, _ = args[-1]
        times.append(patches_seconds(args[2], args[0], to_input=to_input, to_weight=to_weight))
    return min(times)


def replayed_seconds(calls, *, fixed_weights):
    return sum(
        count * call_seconds(op, make_up(args), make_up(kwargs), fixed_weights=fixed_weights)
        for (op, args, kwargs), count in calls.items()
    )


def matrix_seconds(preset, config, settings):
    """For one step: in acting, and in learning."""
    (acting, decisions), (learning, steps) = record(preset, config, settings)
    torch.set_num_threads(1)
    with torch.no_grad():
        return (
            replayed_seconds(acting, fixed_weights=True) / decisions,
            replayed_seconds(learning, fixed_weights=False) / steps,
        )
