"""The rollout buffer: it collects the steps of learning seats into segments.

A lane is one seat of one slot. Its last step stays open, gathering reward, until the seat acts again or its match
ends. Shapes: L lanes, T steps a segment at most, n lanes in a call.
"""

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import View, dtype_of
from sparring.core.trajectories import TrajectoryBatch, bounded, positions, take


class RolloutBuffer:
    def __init__(self, view: View, memory_size: int, lanes: int, segment_steps: int, max_age: int) -> None:
        """A segment is cut once it began `max_age` versions ago, so that a slow lane's steps are learned from soon."""
        size = lanes * segment_steps  # every array of steps is [L * T, ...]
        self._segment_steps = segment_steps
        self._max_age = max_age
        self._lengths = np.zeros(lanes, np.int32)
        self._memory = np.zeros((lanes, memory_size), np.float32)  # the RNN state before each lane's first step
        self._open_memory = self._memory.copy()  # and before its open step
        self._observations = {name: np.zeros((size, *s.shape), dtype_of(s)) for name, s in view.observations.items()}
        self._masks = {name: np.zeros((size, choices), bool) for name, choices in view.masks.items()}
        self._actions = {name: np.zeros((size, *head.shape), dtype_of(head)) for name, head in view.actions.items()}
        self._log_probs = np.zeros(size, np.float32)
        self._rewards = np.zeros(size, np.float32)
        self._versions = np.zeros(size, np.int32)
        self._demonstrated = np.zeros(size, bool)
        self._labels: Arrays = {}  # only while there is a teacher
        self._closed: list[TrajectoryBatch] = []
        self.ready_steps = 0

    def record(
        self,
        lanes: np.ndarray,  # [n]
        earned: np.ndarray,  # [n] since each lane's previous action
        observations: Arrays,
        masks: Arrays,
        memory: np.ndarray,  # [n, H] before this step
        actions: Arrays,
        log_probs: np.ndarray,
        version: int,
    ) -> None:
        lengths, firsts = self._write_rewards(lanes, earned), lanes * self._segment_steps
        aged = (lengths > 0) & (self._versions[firsts] <= version - self._max_age)
        cut = np.flatnonzero((lengths == self._segment_steps) | aged)
        if len(cut):
            self._close(lanes[cut], take(observations, cut), take(masks, cut))
            lengths[cut] = 0
        if memory.shape[1]:
            self._memory[lanes[lengths == 0]], self._open_memory[lanes] = memory[lengths == 0], memory
        rows = firsts + lengths
        for stored, new in ((self._observations, observations), (self._masks, masks), (self._actions, actions)):
            for name, array in stored.items():
                array[rows] = new[name]
        for array in self._labels.values():
            array[rows] = 0
        self._log_probs[rows] = log_probs
        self._versions[rows], self._demonstrated[rows] = version, False
        self._lengths[lanes] = lengths + 1

    def amend(self, lanes: np.ndarray, observations: Arrays) -> None:
        """Replace these inputs of the step that each lane has just recorded."""
        for name, array in observations.items():
            self._observations[name][self._open_rows(lanes)] = array

    def demonstrate(self, lanes: np.ndarray, actions: Arrays) -> None:
        """Replaces the actions just recorded with demonstrated ones, and marks those as legal."""
        rows = self._open_rows(lanes)
        self._demonstrated[rows] = True
        for name, array in self._actions.items():
            array[rows] = actions[name]
        for name, array in self._masks.items():
            array[rows, actions[name]] = True

    def label(self, lanes: np.ndarray, labels: Arrays) -> None:
        """Gives each lane's open step a teacher's labels, unless it has no step or somebody else chose the action."""
        kept = np.flatnonzero((self._lengths[lanes] > 0) & ~self._demonstrated[self._open_rows(lanes)])
        rows = self._open_rows(lanes[kept])
        for name, own in take(labels, kept).items():
            if name not in self._labels:
                self._labels[name] = np.zeros((len(self._rewards), own.shape[1]), np.float32)
            self._labels[name][rows] = own * self._masks[name][rows] if name in self._masks else own

    def drop_labels(self) -> None:
        self._labels = {}

    def credit(self, lanes: np.ndarray, steps_back: int, amounts: np.ndarray) -> np.ndarray:
        """Adds a late reward to the step `steps_back` before the open one, or else to the segment's first step.

        Returns [n] bool: false where the lane has no step before the open one, so that nothing was added.
        """
        held = self._lengths[lanes] > 1
        rows = np.maximum(self._open_rows(lanes) - steps_back, lanes * self._segment_steps)
        self._rewards[rows[held]] += amounts[held]
        return held

    def open_observations(self, lanes: np.ndarray) -> Arrays:
        """The observations of each lane's open step. They mean nothing for a lane that has none."""
        return take(self._observations, self._open_rows(lanes))

    def terminate(self, lanes: np.ndarray, earned: np.ndarray) -> None:
        self._close(lanes[self._write_rewards(lanes, earned) > 0])

    def truncate(
        self, lanes: np.ndarray, earned: np.ndarray, observations: Arrays, masks: Arrays, discounts: np.ndarray
    ) -> None:
        """Closes segments that bootstrap from the value of their row of `observations`, times their discount."""
        begun = np.flatnonzero(self._write_rewards(lanes, earned))
        observations = self.open_observations(lanes) | observations  # a planner's inputs exist only at a decision
        self._close(lanes[begun], take(observations, begun), take(masks, begun), discounts[begun])

    def abort(self, lanes: np.ndarray) -> None:
        """Drops the open step, whose reward is unknown. The steps before it bootstrap from its observation."""
        self._lengths[lanes] = np.maximum(self._lengths[lanes] - 1, 0)
        lanes = lanes[self._lengths[lanes] > 0]
        dropped = self._open_rows(lanes) + 1
        self._close(lanes, take(self._observations, dropped), take(self._masks, dropped))

    def flush_waiting(self, version: int) -> None:
        """Lanes that have long not acted hand over all but their open step, which begins a new segment."""
        lanes = np.flatnonzero(self._lengths > 1)
        lanes = lanes[self._versions[self._open_rows(lanes)] <= version - self._max_age]
        lasts = self._open_rows(lanes)
        self.abort(lanes)  # closes all but the open step, which is put back below
        steps = (*self._observations.values(), *self._masks.values(), *self._actions.values(), *self._labels.values())
        for array in (*steps, self._log_probs, self._versions, self._demonstrated):
            array[lanes * self._segment_steps] = array[lasts]
        self._memory[lanes], self._lengths[lanes] = self._open_memory[lanes], 1

    def collect(self) -> TrajectoryBatch | None:
        """The segments that were closed since the last call."""
        closed, self._closed, self.ready_steps = self._closed, [], 0
        return TrajectoryBatch.join(closed) if closed else None

    def _open_rows(self, lanes: np.ndarray) -> np.ndarray:
        return lanes * self._segment_steps + self._lengths[lanes] - 1

    def _write_rewards(self, lanes: np.ndarray, earned: np.ndarray) -> np.ndarray:
        """Writes the reward of each lane's open step, and gives the lanes' lengths."""
        lengths = self._lengths[lanes]
        # An empty lane writes to its first row. That is harmless: the reward of its first step overwrites it.
        self._rewards[lanes * self._segment_steps + np.maximum(lengths - 1, 0)] = earned
        return lengths

    def _close(
        self,
        lanes: np.ndarray,
        next_observations: Arrays | None = None,
        next_masks: Arrays | None = None,
        next_discounts: np.ndarray | None = None,
    ) -> None:
        if not len(lanes):
            return
        lengths = self._lengths[lanes]
        rows = np.repeat(lanes * self._segment_steps, lengths) + positions(lengths)
        if next_discounts is None:
            next_discounts = np.ones(len(lanes) if next_observations else 0, np.float32)
        self._closed.append(
            TrajectoryBatch(
                lengths=lengths,
                continues=np.full(len(lanes), next_observations is not None),
                memory=self._memory[lanes],
                next_observations=next_observations or take(self._observations, rows[:0]),
                next_masks=next_masks or take(self._masks, rows[:0]),
                next_discounts=next_discounts,
                observations=take(self._observations, rows),
                masks=take(self._masks, rows),
                actions=take(self._actions, rows),
                log_probs=self._log_probs[rows],
                rewards=bounded(self._rewards[rows]),
                versions=self._versions[rows],
                demonstrated=self._demonstrated[rows],
                labels=take(self._labels, rows),
            )
        )
        self.ready_steps += len(rows)
        self._lengths[lanes] = 0
