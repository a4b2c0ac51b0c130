"""Plays an ONNX graph, whose tensors are matched to a view by the contract in docs/outside-players.md.

Shapes: n seats, A choices or dimensions of a head, H numbers of RNN state.
"""

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Continuous, View
from sparring.models.agent import describe_view
from sparring.models.onnx import layout
from sparring.models.onnx.model import Graph

LOGITS, ACTION = "logits/", "action/"
_LARGEST_MEMORY = 65536
_UNLIKELY = -1e9  # for a legal choice that the model rules out; an illegal one gets minus infinity


class OnnxPlayer:
    def __init__(self, graph: Graph, view: View) -> None:
        """Raises `SparringError` if the graph does not fit the view."""
        self._graph, self._view = graph, view
        self._sources = self._find_sources()  # input: the tensor's name by the contract
        self._outputs = self._find_outputs()  # head: output
        memory = graph.inputs.get(layout.MEMORY)
        self.memory_size = int(memory.shape[1] or 0) if memory and len(memory.shape) == 2 else 0
        if memory and not (0 < self.memory_size <= _LARGEST_MEMORY and layout.NEXT_MEMORY in graph.outputs):
            raise self._mismatch(f"its memory must be [batch, 1 to {_LARGEST_MEMORY}], with an output next_memory")
        extra = [layout.NEXT_MEMORY, *(kind + name for name in view.actions for kind in (layout.STD, layout.LABELS))]
        self._wanted = [*self._outputs.values(), *(name for name in extra if name in graph.outputs)]

    def run(self, observations: Arrays, masks: Arrays, memory: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """Returns the graph's outputs, and the next RNN state [n, H]."""
        offered = {layout.OBSERVATION + name: array for name, array in observations.items()}
        offered |= {layout.MASK + name: array for name, array in masks.items()} | {layout.MEMORY: memory}
        outputs = self._graph.run({name: offered[source] for name, source in self._sources.items()}, self._wanted)
        return outputs, self._shaped(outputs, layout.NEXT_MEMORY, memory.shape) if self.memory_size else memory

    def choose(
        self, outputs: Arrays, masks: Arrays, rows: int, rng: np.random.Generator | None
    ) -> tuple[Arrays, np.ndarray]:
        """Returns the actions, and [n] their negative log-probability. Without `rng`, they are greedy."""
        actions, surprisal = {}, np.zeros(rows)
        for name, head in self._view.actions.items():
            output = self._outputs[name]
            if isinstance(head, Continuous):
                actions[name] = self._shaped(outputs, output, (rows, head.size))
                if rng and layout.STD + name in outputs:
                    spread = self._shaped(outputs, layout.STD + name, (rows, head.size))
                    actions[name] = actions[name] + spread * rng.standard_normal(spread.shape)
                    surprisal += np.inf
            elif outputs[output].dtype.kind in "iu":
                actions[name] = outputs[output].ravel()
            else:
                logits = self._logits(output, self._shaped(outputs, output, (rows, head.size)), masks.get(name))
                # With Gumbel noise, the argmax is a sample of the softmax.
                actions[name] = (logits + rng.gumbel(size=logits.shape) if rng else logits).argmax(1)
                if rng:
                    surprisal += np.logaddexp.reduce(logits, 1) - logits[np.arange(rows), actions[name]]
        return actions, surprisal

    def distributions(self, outputs: Arrays, masks: Arrays, rows: int) -> Arrays:
        """For each head that has one, as `core.labels.as_labels` takes them."""
        found = {}
        for name, head in self._view.actions.items():
            output, shape = self._outputs[name], (rows, head.size)
            if isinstance(head, Continuous):
                if layout.STD + name in outputs:
                    found[name] = np.hstack([outputs[output], self._shaped(outputs, layout.STD + name, shape)])
                continue
            output = layout.LABELS + name if layout.LABELS + name in outputs else output
            if outputs[output].dtype.kind == "f":
                logits = self._logits(output, self._shaped(outputs, output, shape), masks.get(name))
                logits = logits.clip(min=2 * _UNLIKELY)  # the mask of a head that is not in use may be empty
                found[name] = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float32)
        return found

    def _logits(self, output: str, scores: np.ndarray, mask: np.ndarray | None) -> np.ndarray:  # [n, A]
        if np.isnan(scores).any():
            raise SparringError(f"{self._graph.label} gave NaN in {output!r}; check the model and its observation")
        scores = scores.astype(np.float64)
        sums_to_one = scores.min() >= 0 and np.allclose(scores.sum(1), 1, atol=1e-2)
        if output.startswith(layout.PROBABILITIES) or (sums_to_one and not output.startswith((LOGITS, layout.LABELS))):
            with np.errstate(divide="ignore"):
                scores = np.log(scores.clip(min=0))
        scores = scores.clip(_UNLIKELY, -_UNLIKELY)
        return scores if mask is None else np.where(mask, scores, -np.inf)

    def _shaped(self, outputs: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if outputs[name].shape != shape:
            raise self._mismatch(f"it gave {name!r} the shape {list(outputs[name].shape)}, not {list(shape)}")
        return outputs[name]

    def _find_sources(self) -> dict[str, str]:
        shapes = {layout.OBSERVATION + name: space.shape for name, space in self._view.observations.items()}
        sole = next(iter(shapes)) if len(shapes) == 1 else None
        shapes |= {layout.MASK + name: (size,) for name, size in self._view.masks.items()}
        sources = {}
        for name, port in self._graph.inputs.items():
            if name == layout.MEMORY or name in shapes:
                sources[name] = name
            elif sole and sole not in (*self._graph.inputs, *sources.values()):
                sources[name] = sole
            else:
                raise self._mismatch(f"its input {name!r} is none of {', '.join(shapes)} and memory")
            if not port.shape or port.shape[0] is not None:
                raise self._mismatch(f"its input {name!r} has a fixed batch size; export it with a free first axis")
            if name != layout.MEMORY and not _fits(port.shape[1:], shapes[sources[name]]):
                raise self._mismatch(f"its input {name!r} is {list(port.shape[1:])} for each seat")
        if not sources:
            raise self._mismatch("it has no input")
        return sources

    def _find_outputs(self) -> dict[str, str]:
        found, ports = {}, self._graph.outputs
        unnamed = [name for name in ports if name != layout.NEXT_MEMORY][: len(self._view.actions) == 1]
        for name, head in self._view.actions.items():
            kinds = (layout.PROBABILITIES, LOGITS, ACTION) if isinstance(head, Categorical) else (layout.MEAN, ACTION)
            output = next((output for output in (*(kind + name for kind in kinds), *unnamed) if output in ports), None)
            if output is None:
                raise self._mismatch(f"it has no output {' or '.join(kind + name for kind in kinds)}")
            port = ports[output]
            if port.dtype.kind == "f" and port.shape and not _fits(port.shape[1:], (head.size,)):
                raise self._mismatch(f"its output {output!r} is {list(port.shape[1:])} for each seat")
            found[name] = output
        return found

    def _mismatch(self, reason: str) -> SparringError:
        return SparringError(f"{self._graph.label} does not fit {describe_view(self._view)}: {reason}")


def flat_sizes(graph: Graph) -> tuple[int, int | None] | None:
    """The numbers of inputs and of choices, if the graph takes one flat observation."""
    shapes = [port.shape for name, port in graph.inputs.items() if not name.startswith((layout.MASK, layout.MEMORY))]
    if len(shapes) != 1 or len(shapes[0]) != 2 or shapes[0][1] is None:
        return None
    first = next((port for name, port in graph.outputs.items() if name != layout.NEXT_MEMORY), None)
    return shapes[0][1], first.shape[-1] if first and first.dtype.kind == "f" and first.shape else None


def _fits(declared: tuple[int | None, ...], shape: tuple[int, ...]) -> bool:
    return len(declared) == len(shape) and all(size in (None, own) for size, own in zip(declared, shape, strict=True))
