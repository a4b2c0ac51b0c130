"""Experience as flat arrays, the same in memory and on the wire.

A trajectory batch is a list of segments, laid end to end with no padding. A segment is consecutive steps of one seat
in one match. Shapes: B segments, N steps in all, K segments that continue, H the size of the RNN state.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from operator import or_
from typing import Any, TypeVar

import numpy as np

from sparring.core.errors import BadMessageError
from sparring.core.game import Arrays, under
from sparring.core.labels import is_distribution, label_size
from sparring.core.spec import Categorical, Head, View, dtype_of

# Far beyond any real input or reward, and small enough that a square summed over a batch is finite in float32.
LARGEST_VALUE = 1e12
_STORED_NAMES = {"demonstrated": "shown"}  # on the wire, where it differs from the field

ArrayT = TypeVar("ArrayT")


@dataclass(frozen=True)
class TrajectoryBatch:
    lengths: np.ndarray  # [B] int32
    continues: np.ndarray  # [B] bool: false only where the seat's match terminated, so that nothing follows
    memory: np.ndarray  # [B, H] the recurrent state before the first step
    next_observations: Arrays  # [K, ...] what followed the last step
    next_masks: Arrays  # [K, choices] what was legal there
    next_discounts: np.ndarray  # [K] on its value, beside gamma: 1, unless a team algorithm's seat left early
    observations: Arrays  # [N, ...]
    masks: Arrays  # [N, choices]
    actions: Arrays  # [N, ...]
    log_probs: np.ndarray  # [N] under the policy that acted
    rewards: np.ndarray  # [N] all that was earned between this action and the seat's next
    versions: np.ndarray  # [N] int32: the version of that policy
    demonstrated: np.ndarray  # [N] bool: a person or a script chose the action, so it is only imitated
    labels: Arrays = field(default_factory=dict)  # by head, as in `core.labels`; empty if no step has a teacher's

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def segments(self) -> int:
        return len(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        """[B] the index of each segment's first step."""
        return np.cumsum(self.lengths) - self.lengths

    def steps_of(self, segments: np.ndarray) -> np.ndarray:
        lengths = self.lengths[segments]
        return np.repeat(self.starts[segments], lengths) + positions(lengths)

    def select(self, segments: np.ndarray) -> "TrajectoryBatch":
        lengths, continues = self.lengths[segments], self.continues[segments]
        steps = self.steps_of(segments)
        nexts = (np.cumsum(self.continues) - 1)[segments[continues]]
        return TrajectoryBatch(
            lengths=lengths,
            continues=continues,
            memory=self.memory[segments],
            next_observations=take(self.next_observations, nexts),
            next_masks=take(self.next_masks, nexts),
            next_discounts=self.next_discounts[nexts],
            observations=take(self.observations, steps),
            masks=take(self.masks, steps),
            actions=take(self.actions, steps),
            log_probs=self.log_probs[steps],
            rewards=self.rewards[steps],
            versions=self.versions[steps],
            demonstrated=self.demonstrated[steps],
            labels=take(self.labels, steps),
        )

    @staticmethod
    def join(batches: Sequence["TrajectoryBatch"]) -> "TrajectoryBatch":
        if len(batches) == 1:
            return batches[0]
        if labels := next((own.labels for own in batches if own.labels), None):
            batches = [own if own.labels else replace(own, labels=_zero_rows(labels, own.steps)) for own in batches]
        joined: dict[str, Any] = {}
        for key, first in vars(batches[0]).items():
            parts = [getattr(trajectories, key) for trajectories in batches]
            if isinstance(first, dict):
                joined[key] = {name: np.concatenate([part[name] for part in parts]) for name in first}
            else:
                joined[key] = np.concatenate(parts)
        return TrajectoryBatch(**joined)

    def to_arrays(self) -> Arrays:
        arrays = {}
        for key, value in vars(self).items():
            if isinstance(value, dict):
                arrays.update({f"{key}/{name}": array for name, array in value.items()})
            else:
                arrays[_STORED_NAMES.get(key, key)] = value
        return arrays

    @staticmethod
    def from_trusted_arrays(arrays: Arrays) -> "TrajectoryBatch":
        """The inverse of `to_arrays`."""
        parts: dict[str, Any] = {
            f.name: arrays.get(_STORED_NAMES.get(f.name, f.name), under(arrays, f"{f.name}/"))
            for f in fields(TrajectoryBatch)
        }
        return TrajectoryBatch(**parts)

    @staticmethod
    def from_untrusted_arrays(arrays: Arrays, view: View, memory_size: int, longest: int) -> "TrajectoryBatch":
        """As `from_trusted_arrays`, for untrusted arrays: it checks all that the learner relies on."""
        _check_layout(arrays, view, memory_size, longest)
        # Observations first: one that is not finite spoils the log-probability too, and is the cause to name.
        for key, array in sorted(arrays.items(), key=lambda item: (not item[0].startswith("observations/"), item[0])):
            if array.dtype == np.float32 and array.size and not max(array.max(), -array.min()) <= LARGEST_VALUE:
                raise BadMessageError(f"{key} holds a value that is not finite, or is beyond {LARGEST_VALUE:g}")
        trajectories = TrajectoryBatch.from_trusted_arrays(arrays)
        for name, head in view.actions.items():
            chosen = trajectories.actions[name]
            if isinstance(head, Categorical) and (chosen.min() < 0 or chosen.max() >= head.size):
                raise BadMessageError(f"actions/{name} holds a choice outside 0 to {head.size - 1}")
        illegal = find_illegal(view, trajectories.masks, trajectories.actions)
        if illegal:
            raise BadMessageError(f"actions/{illegal[0]} holds a choice that its mask forbids")
        if ((trajectories.next_discounts < 0) | (trajectories.next_discounts > 1)).any():
            raise BadMessageError("next_discounts holds a number outside 0 to 1")
        if trajectories.versions.min() < 0:
            raise BadMessageError("versions holds a negative number")
        for name, labels in trajectories.labels.items():
            if not is_distribution(view.actions[name], labels, trajectories.masks.get(name)):
                raise BadMessageError(f"labels/{name} is not a distribution over legal actions")
        return trajectories


def take(arrays: Arrays, rows: np.ndarray) -> Arrays:
    return {name: array.take(rows, axis=0) for name, array in arrays.items()}


def _zero_rows(arrays: Arrays, rows: int) -> Arrays:
    return {name: np.zeros((rows, *array.shape[1:]), array.dtype) for name, array in arrays.items()}


def bounded(array: np.ndarray) -> np.ndarray:
    """Clips finite numbers to `LARGEST_VALUE`. NaN and infinity stay, so that a later check can name their source."""
    if array.dtype.kind != "f" or not array.size or max(array.max(), -array.min()) <= LARGEST_VALUE:
        return array
    return np.where(np.isfinite(array), array.clip(-LARGEST_VALUE, LARGEST_VALUE), array)


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each step's place in its segment: lengths 2, 3 give 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def heads_in_use(heads: Mapping[str, Head], actions: Mapping[str, ArrayT]) -> dict[str, ArrayT]:
    """For each head that has a `when`, [N] whether the actions use it. They may be arrays or tensors."""
    used: dict[str, ArrayT] = {}
    for name, head in heads.items():
        if head.when:
            parent, choices = head.when
            chosen: Any = reduce(or_, (actions[parent] == choice for choice in choices))
            used[name] = chosen & used[parent] if parent in used else chosen
    return used


def find_illegal(view: View, masks: Arrays, actions: Arrays) -> tuple[str, int] | None:
    """The first head and row where a head that is in use chose what its mask forbids."""
    for name in view.masks:
        legal = masks[name][np.arange(len(actions[name])), actions[name]]
        if not legal.all() and (illegal := ~legal & heads_in_use(view.actions, actions).get(name, True)).any():
            return name, int(illegal.argmax())
    return None


def check_array(arrays: Arrays, key: str, shape: tuple[int, ...], dtype: Any) -> None:
    array = arrays.get(key)
    if array is None:
        raise BadMessageError(f"{key} is missing")
    if array.shape != shape or array.dtype != dtype:
        raise BadMessageError(f"{key} is {array.dtype}{list(array.shape)}, not {np.dtype(dtype)}{list(shape)}")
    if array.dtype == bool and array.size and array.view(np.uint8).max() > 1:
        raise BadMessageError(f"{key} holds a byte that is neither true nor false")


def _check_layout(arrays: Arrays, view: View, memory_size: int, longest: int) -> None:
    segments = arrays["lengths"].size if "lengths" in arrays else 0
    check_array(arrays, "lengths", (segments,), np.int32)
    check_array(arrays, "continues", (segments,), bool)
    lengths = arrays["lengths"]
    if not segments or lengths.min() < 1 or lengths.max() > longest:
        raise BadMessageError(f"a trajectory batch needs segments of 1 to {longest} steps")
    steps, nexts = int(lengths.sum(dtype=np.int64)), int(arrays["continues"].sum())
    expected: dict[str, tuple[tuple[int, ...], Any]] = {
        "memory": ((segments, memory_size), np.float32),
        "next_discounts": ((nexts,), np.float32),
        "log_probs": ((steps,), np.float32),
        "rewards": ((steps,), np.float32),
        "versions": ((steps,), np.int32),
        _STORED_NAMES["demonstrated"]: ((steps,), bool),
    }
    for name, space in view.observations.items():
        expected[f"observations/{name}"] = ((steps, *space.shape), dtype_of(space))
        expected[f"next_observations/{name}"] = ((nexts, *space.shape), dtype_of(space))
    expected.update({f"actions/{name}": ((steps, *head.shape), dtype_of(head)) for name, head in view.actions.items()})
    for name, size in view.masks.items():
        expected[f"masks/{name}"], expected[f"next_masks/{name}"] = ((steps, size), bool), ((nexts, size), bool)
    for name, head in view.actions.items() if under(arrays, "labels/") else ():
        expected[f"labels/{name}"] = ((steps, label_size(head)), np.float32)
    for key, (shape, dtype) in expected.items():
        check_array(arrays, key, shape, dtype)
    if len(arrays) != len(expected) + 2:
        raise BadMessageError("a trajectory batch holds an array that this game does not have")
