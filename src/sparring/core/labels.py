"""A label is what a teacher would have done at a student's step. Shapes: N steps, A choices or dimensions of a head.

A categorical head's labels are [N, A] probabilities. A continuous head's are [N, 1 + 2A]: a weight, the means and the
deviations. The probabilities add up to the chance that the teacher uses that head, and so does the weight. A step with
no label has zeros.
"""

from collections.abc import Mapping

import numpy as np

from sparring.core.game import Arrays
from sparring.core.spec import Categorical, Head

_LARGEST = 3  # of a mean or a deviation. Actions are clipped at 1, so more would only make the loss large
_ROUNDING = 1e-3


def label_size(head: Head) -> int:
    return head.size if isinstance(head, Categorical) else 1 + 2 * head.size


def point_mass(head: Head, actions: np.ndarray) -> np.ndarray:
    """The distribution of a teacher that gives only `actions`: [N, A] probabilities, or [N, 2A] as above."""
    if isinstance(head, Categorical):
        return (actions[:, None] == np.arange(head.size)).astype(np.float32)
    return np.hstack([actions, np.zeros_like(actions)])


def as_labels(heads: Mapping[str, Head], distributions: Arrays, temperature: float) -> Arrays:
    """`distributions` are by head, as from `point_mass`."""
    labels: Arrays = {}
    for name, head in heads.items():
        own = distributions[name].astype(np.float32, copy=False)
        used = np.ones((len(own), 1), np.float32)
        if head.when:
            used = labels[head.when[0]][:, list(head.when[1])].sum(1, keepdims=True)
        if isinstance(head, Categorical):
            own = own if temperature == 1 else (own / own.max(1, keepdims=True)) ** np.float32(1 / temperature)
            labels[name] = own * (used / own.sum(1, keepdims=True))
        else:
            scales = np.array([1, temperature**0.5], np.float32).repeat(head.size)
            labels[name] = np.hstack([used, (own * scales).clip(-_LARGEST, _LARGEST)])
    return labels


def is_distribution(head: Head, labels: np.ndarray, mask: np.ndarray | None) -> bool:
    """Whether these are labels at all. That bounds what one of them can add to a loss."""
    weights = labels if isinstance(head, Categorical) else labels[:, :1]
    is_legal = mask is None or not (labels * ~mask).any()
    return bool(is_legal and weights.min() >= 0 and weights.sum(1).max() <= 1 + _ROUNDING) and (
        isinstance(head, Categorical) or np.abs(labels).max() <= _LARGEST
    )
