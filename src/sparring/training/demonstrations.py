"""Recordings, sorted by the policy that is to imitate them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.spec import View, dtype_of
from sparring.core.trajectories import Chunk
from sparring.games.common.recordings import Recording
from sparring.models.agent import Agent, describe_view
from sparring.models.architecture import policy_key


def demonstrations_for(agent: Agent, recordings: Mapping[str, Recording]) -> dict[str, Chunk]:
    """By policy. `recordings` are by file name. Each segment begins with an empty memory."""
    found: dict[str, list[Chunk]] = {}
    for label, recording in recordings.items():
        for (mode, seat), chunk in recording.chunks.items():
            key = policy_key(recording.spec, agent.settings.sharing, recording.spec.modes[mode], seat)
            policy, view = agent.policies.get(key), recording.view_of((mode, seat))
            if policy is None or policy.view != view or recording.game.get("name") != agent.game["name"]:
                needs = describe_view(policy.view) if policy else f"no policy named {key}"
                raise SparringError(
                    f"{label} is of {recording.game.get('name')} with {describe_view(view)}, "
                    f"and this is {agent.game['name']} with {needs}; record it with the same settings"
                )
            memory, shown = np.zeros((chunk.segments, policy.memory_size), np.float32), np.ones(chunk.steps, bool)
            found.setdefault(key, []).append(replace(chunk, memory=memory, shown=shown))
    return {key: Chunk.join(chunks) for key, chunks in found.items()}


def with_demonstrations(batch: Chunk, shown: Chunk, view: View, steps: float, rng: np.random.Generator) -> Chunk:
    """`batch`, and about `steps` from `shown`. What only a central critic would see is left 0."""
    sample = shown.select(rng.integers(shown.segments, size=max(1, round(steps * shown.segments / shown.steps))))
    for name, space in view.observations.items():
        sample.observations.setdefault(name, np.zeros((sample.steps, *space.shape), dtype_of(space)))
        sample.next_observations.setdefault(name, np.zeros((sample.continues.sum(), *space.shape), dtype_of(space)))
    return Chunk.join([batch, replace(sample, versions=np.full(sample.steps, batch.versions.max()))])
