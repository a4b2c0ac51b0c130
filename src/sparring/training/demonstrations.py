"""Recordings, sorted by the policy that is to imitate them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparring.core.errors import SparringError
from sparring.core.spec import View, dtype_of
from sparring.core.trajectories import TrajectoryBatch
from sparring.games.common.recordings import Recording
from sparring.models.agent import Agent, describe_view
from sparring.models.architecture import policy_key


def demonstrations_for(agent: Agent, recordings: Mapping[str, Recording]) -> dict[str, TrajectoryBatch]:
    """By policy. `recordings` are by file name. Each segment begins with an empty memory."""
    found: dict[str, list[TrajectoryBatch]] = {}
    for label, recording in recordings.items():
        for (mode, seat), trajectories in recording.batches.items():
            key = policy_key(recording.spec, agent.settings.sharing, recording.spec.modes[mode], seat)
            policy, view = agent.policies.get(key), recording.view_of((mode, seat))
            if policy is None or policy.view != view or recording.game.get("name") != agent.game["name"]:
                needs = describe_view(policy.view) if policy else f"no policy named {key}"
                raise SparringError(
                    f"{label} is of {recording.game.get('name')} with {describe_view(view)}, "
                    f"and this is {agent.game['name']} with {needs}; record it with the same settings"
                )
            memory, demonstrated = (
                np.zeros((trajectories.segments, policy.memory_size), np.float32),
                np.ones(trajectories.steps, bool),
            )
            found.setdefault(key, []).append(replace(trajectories, memory=memory, demonstrated=demonstrated))
    return {key: TrajectoryBatch.join(batches) for key, batches in found.items()}


def with_demonstrations(
    batch: TrajectoryBatch, demonstrated: TrajectoryBatch, view: View, steps: float, rng: np.random.Generator
) -> TrajectoryBatch:
    """`batch`, and about `steps` from `demonstrated`. What only a central critic would see is left 0."""
    sample = demonstrated.select(
        rng.integers(demonstrated.segments, size=max(1, round(steps * demonstrated.segments / demonstrated.steps)))
    )
    for name, space in view.observations.items():
        sample.observations.setdefault(name, np.zeros((sample.steps, *space.shape), dtype_of(space)))
        sample.next_observations.setdefault(name, np.zeros((sample.continues.sum(), *space.shape), dtype_of(space)))
    return TrajectoryBatch.join([batch, replace(sample, versions=np.full(sample.steps, batch.versions.max()))])
