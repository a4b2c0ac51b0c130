"""Turns an agent into one ONNX model, from observations, masks and RNN state to probabilities and the next state."""

import logging
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.core.errors import SparringError
from sparring.core.game import Recipe, WrapsEnvironment, under
from sparring.core.spec import Continuous, dtype_of
from sparring.games.common.extras import require_extra
from sparring.games.registry import is_real_game, make_game, without_local_keys
from sparring.models.agent import Agent
from sparring.models.architecture import policy_key
from sparring.models.heads import Choice
from sparring.models.onnx import layout
from sparring.models.onnx.tracing import as_onnx
from sparring.models.policy import Policy
from sparring.settings import suggest

log = logging.getLogger(__name__)
_LARGEST_BYTES = 2_000_000_000  # protobuf's limit
_EXAMPLE_ROWS = 2


def onnx_bytes(agent: Agent, only: str | None = None, table: Mapping[str, Any] | None = None) -> bytes:
    """All of the agent's policies, or `only` one. If there are several, each one's tensors begin with its name.

    With the `table` of a trusted game, the file also says how to build the inputs from the environment's own.
    """
    require_extra("onnx", "an ONNX export")
    if only is not None and only not in agent.policies:
        raise SparringError(f"the player has no policy {only!r}; {suggest(only, agent.policies)}")
    policies = agent.policies if only is None else {only: agent.policies[only]}
    size = sum(tensor.nbytes for policy in policies.values() for tensor in policy.acting_state().values())
    if size > _LARGEST_BYTES:
        raise SparringError(f"the weights take {size / 1e9:.1f} GB, and an ONNX file holds 2; export one with --policy")

    steps = [_PolicyStep(policy, f"{key}/" if len(policies) > 1 else "") for key, policy in policies.items()]
    examples = {name: example for step in steps for name, example in step.examples.items()}
    batches = {name: f"{step.prefix}batch" for step in steps for name in (*step.examples, *step.outputs)}
    try:
        model = as_onnx(_PolicySteps(steps), examples, batches)
    except Exception as error:  # the exporter's errors have no common base
        if not (code := agent.settings.own_encoder):
            raise
        reason = str(error).strip().partition("\n")[0]
        raise SparringError(
            f"torch cannot export the encoder {code} ({reason}); it must not branch on its inputs' values or number"
        ) from error
    description = layout.ExportDescription(
        format=layout.ONNX_FORMAT,
        game=without_local_keys(agent.game),
        real_game=agent.real_game or is_real_game(agent.game),
        sharing=agent.settings.sharing,
        policies={
            key: layout.ExportedPolicy(prefix=step.prefix, view=step.policy.view, memory=step.policy.memory_size)
            for key, step in zip(policies, steps, strict=True)
        },
        fingerprint=agent.fingerprint,
        teachers=agent.teachers,
        seats=_seats(agent, table),
    )
    model.metadata_props.add(key=layout.METADATA_KEY, value=description.model_dump_json())
    return model.SerializeToString()


def seat_prefixes(agent: Agent) -> dict[str, list[str]]:
    """By mode, for each seat: the prefix in `onnx_bytes(agent)` of the policy that plays it."""
    spec, sharing, several = agent.spec, agent.settings.sharing, len(agent.policies) > 1
    return {
        name: [f"{policy_key(spec, sharing, mode, seat)}/" if several else "" for seat in range(mode.seats)]
        for name, mode in spec.modes.items()
    }


def _seats(agent: Agent, table: Mapping[str, Any] | None) -> dict[str, list[Recipe]]:
    spec, sharing = agent.spec, agent.settings.sharing
    seats: dict[str, list[Recipe]] = {
        name: [{"policy": policy_key(spec, sharing, mode, seat)} for seat in range(mode.seats)]
        for name, mode in spec.modes.items()
    }
    if table and ":" in table["name"]:  # a plugin's game has no other form than its view
        try:
            with closing(make_game(table, 1)) as game:
                agent.require_fit(game.spec, "the player")
                for name in seats if isinstance(game, WrapsEnvironment) else ():
                    for seat, coder in zip(seats[name], game.coders(name), strict=False):  # type: ignore[attr-defined]
                        seat |= coder.recipe()
        except SparringError as error:
            log.warning("the file will not say how to build its inputs: %s", error)
    return seats


class _PolicyStep(nn.Module):
    """One policy's forward pass over plain tensors, in the order of `examples` and `outputs`."""

    def __init__(self, policy: Policy, prefix: str) -> None:
        super().__init__()
        self.policy, self.prefix = policy, prefix
        view, memory = policy.view, policy.memory_size
        inputs = {
            layout.OBSERVATION + name: np.ones((_EXAMPLE_ROWS, *space.shape), dtype_of(space))
            for name, space in view.observations.items()
        }
        inputs |= {layout.MASK + name: np.ones((_EXAMPLE_ROWS, size), bool) for name, size in view.masks.items()}
        outputs = [
            kind + name
            for name, head in view.actions.items()
            for kind in ((layout.MEAN, layout.STD) if isinstance(head, Continuous) else (layout.PROBABILITIES,))
        ]
        if memory:
            inputs[layout.MEMORY] = np.zeros((_EXAMPLE_ROWS, memory), np.float32)
            outputs.append(layout.NEXT_MEMORY)
        self.examples = {prefix + name: torch.from_numpy(array) for name, array in inputs.items()}
        self.outputs = [prefix + name for name in outputs]

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        inputs: dict = under(dict(zip(self.examples, tensors, strict=True)), self.prefix)  # type: ignore[arg-type]
        observations, masks = under(inputs, layout.OBSERVATION), under(inputs, layout.MASK)
        distribution, memory = self.policy(observations, masks, inputs.get(layout.MEMORY))
        outputs: list[Tensor] = []
        for part in distribution.parts.values():
            if isinstance(part, Choice):
                outputs.append(part.log_probs.exp())
            else:
                outputs += [part.mean, part.log_std.exp().expand_as(part.mean)]
        return [*outputs, memory] if self.policy.memory_size else outputs


class _PolicySteps(nn.Module):
    """Several policies side by side."""

    def __init__(self, steps: list[_PolicyStep]) -> None:
        super().__init__()
        self.steps = nn.ModuleList(steps)
        self._counts = [len(step.examples) for step in steps]

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        outputs: list[Tensor] = []
        for step, count in zip(self.steps, self._counts, strict=True):
            outputs += step(*tensors[:count])
            tensors = tensors[count:]
        return tuple(outputs)
