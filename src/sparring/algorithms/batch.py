"""A chunk as tensors on the learner's device. Shapes are those of `Chunk`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sparring.core.trajectories import Chunk, positions
from sparring.models import precision as arithmetic
from sparring.models.encoders import Tensors
from sparring.models.policy import Sequences


@dataclass(frozen=True)
class Batch:
    observations: Tensors  # [N + K, ...]
    masks: Tensors
    actions: Tensors
    log_probs: Tensor
    rewards: Tensor
    next_discounts: Tensor
    shown: Tensor  # [N] 1 where a person or a script chose the action, else 0
    layout: Sequences

    @staticmethod
    def of(chunk: Chunk, device: torch.device) -> "Batch":
        moved = partial(arithmetic.moved, device=device)
        continuing = np.flatnonzero(chunk.continues)
        return Batch(
            observations={
                name: moved(np.concatenate([array, chunk.next_observations[name]]))
                for name, array in chunk.observations.items()
            },
            masks={name: moved(array) for name, array in chunk.masks.items()},
            actions={name: moved(array) for name, array in chunk.actions.items()},
            log_probs=moved(chunk.log_probs),
            rewards=moved(chunk.rewards),
            next_discounts=moved(chunk.next_discounts),
            shown=moved(chunk.shown.astype(np.float32)),
            layout=Sequences(
                time=moved(np.concatenate([positions(chunk.lengths), chunk.lengths[continuing]])),
                segment=moved(np.concatenate([np.repeat(np.arange(chunk.segments), chunk.lengths), continuing])),
                memory=moved(chunk.memory),
                steps=chunk.steps,
                longest=int(chunk.lengths.max()),
            ),
        )

    def by_time(self, flat: Tensor) -> Tensor:
        """[N] or [N + K] as [T + 1, B], with 0 where there is nothing."""
        layout = self.layout
        padded = flat.new_zeros(layout.longest + 1, len(layout.memory))
        padded[layout.time[: len(flat)], layout.segment[: len(flat)]] = flat
        return padded

    def values_by_time(self, at_steps: Tensor, following: Tensor) -> Tensor:
        """[N] and [K] as [T + 1, B], to bootstrap from."""
        return self.by_time(torch.cat([at_steps, following * self.next_discounts]))

    def by_step(self, padded: Tensor) -> Tensor:
        """[T, B] as [N]."""
        layout = self.layout
        return padded[layout.time[: layout.steps], layout.segment[: layout.steps]]
