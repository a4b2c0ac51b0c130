"""Prioritised replay (arXiv:1511.05952) of n-step transitions. Shapes: C capacity, N steps, n steps sampled."""

from dataclasses import dataclass

import numpy as np

from sparring.core.game import Arrays
from sparring.core.trajectories import TrajectoryBatch, positions, take

_SMALLEST_ERROR = 1e-3  # so that every step keeps a chance


@dataclass(frozen=True)
class Transitions:
    observations: Arrays  # [2n, ...] those of the steps, then those that their targets continue from
    masks: Arrays  # [2n, choices]
    actions: Arrays  # [n]
    returns: np.ndarray
    discounts: np.ndarray  # of the value that follows; 0 where the match terminated first
    demonstrated: np.ndarray


def n_step_returns(
    trajectories: TrajectoryBatch, n_steps: int, gamma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[N] each: the discounted rewards, how many steps they span, and the discount of the value that follows them."""
    lengths = trajectories.lengths
    ahead = np.repeat(lengths, lengths) - positions(lengths)  # steps left, this one included
    spans = np.minimum(n_steps, ahead)
    rewards, returns = np.pad(trajectories.rewards, (0, n_steps)), np.zeros(trajectories.steps, np.float32)
    for offset in range(n_steps):
        returns += np.where(offset < spans, gamma**offset * rewards[offset : offset + trajectories.steps], 0)
    goes_on = (spans < ahead) | np.repeat(trajectories.continues, trajectories.lengths)
    return returns, spans, np.where(goes_on, gamma**spans, 0).astype(np.float32)


class ReplayBuffer:
    """A ring of steps. What followed a segment comes after it, as a row that is never sampled.

    A step's next state is thus newer than the step, and is never overwritten first.
    """

    def __init__(self, capacity: int, n_steps: int, gamma: float, priority: float) -> None:
        self._capacity, self._n_steps, self._gamma, self._power = capacity, n_steps, gamma, priority
        self._arrays: dict[str, Arrays] = {}  # [C, ...]
        self._priorities = np.zeros(capacity)
        self._added = 0

    def add(self, trajectories: TrajectoryBatch) -> None:
        returns, spans, discounts = n_step_returns(trajectories, self._n_steps, self._gamma)
        step_rows = np.arange(trajectories.steps) + np.repeat(
            np.cumsum(trajectories.continues) - trajectories.continues, trajectories.lengths
        )
        next_rows = step_rows[(trajectories.starts + trajectories.lengths - 1)[trajectories.continues]] + 1
        next_indices = (self._added + step_rows + spans * (discounts > 0)) % self._capacity
        own = {
            "returns": returns,
            "discounts": discounts,
            "demonstrated": trajectories.demonstrated,
            "next_indices": next_indices,
        }
        size, highest = len(step_rows) + len(next_rows), self._priorities.max() or 1  # new steps come up soon
        steps = {
            "observations": trajectories.observations,
            "masks": trajectories.masks,
            "actions": trajectories.actions,
            "own": own,
        }
        nexts = {"observations": trajectories.next_observations, "masks": trajectories.next_masks}
        for rows, groups, priority in ((step_rows, steps, highest), (next_rows, nexts, 0)):
            kept = slice(rows.searchsorted(size - self._capacity), None)
            indices = (self._added + rows[kept]) % self._capacity
            self._priorities[indices] = priority
            for group, arrays in groups.items():
                stored = self._arrays.setdefault(group, {})
                for name, array in arrays.items():
                    if name not in stored:
                        stored[name] = np.zeros((self._capacity, *array.shape[1:]), array.dtype)
                    stored[name][indices] = array[kept]
        self._added += size

    def sample(self, count: int, importance: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Indices, and the weight of each in the loss, with a mean of 1."""
        running = np.cumsum(self._priorities[: self._added])
        indices = running.searchsorted((1 - rng.random(count)) * running[-1])
        weights = self._priorities[indices] ** -importance
        return indices, (weights / weights.mean()).astype(np.float32)

    def transitions(self, indices: np.ndarray) -> Transitions:
        own = take(self._arrays["own"], indices)
        both = np.concatenate([indices, own.pop("next_indices")])
        observations, masks = (take(self._arrays[group], both) for group in ("observations", "masks"))
        return Transitions(observations, masks, take(self._arrays["actions"], indices), **own)

    def prioritise(self, indices: np.ndarray, errors: np.ndarray) -> None:
        self._priorities[indices] = (np.abs(errors) + _SMALLEST_ERROR) ** self._power
