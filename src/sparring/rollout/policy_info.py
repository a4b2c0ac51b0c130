"""A policy's value estimate and action probabilities at one decision, for replays. Shapes: n seats, A choices."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from sparring.core.game import Arrays
from sparring.core.spec import Categorical, View
from sparring.models.heads import Choice
from sparring.models.policy import Policy, SegmentLayout
from sparring.models.precision import moved
from sparring.replays.records import LONGEST_NAME, MOST_LIKELY, MOST_NAMES, MOST_SEARCHED, Record

NameChoices = Callable[[str, Sequence[int]], Sequence[str]]  # given the head


@dataclass(frozen=True)
class PolicyInfo:
    """Of one seat. It is empty for a player that is not one of our policies."""

    value: float | None = None
    chances: Arrays = field(default_factory=dict)  # categorical head: [A]
    normals: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # continuous head: mean, spread


@torch.inference_mode()
def policy_info(policy: Policy, observations: Arrays, masks: Arrays, memory: np.ndarray) -> list[PolicyInfo]:
    """Runs a separate forward pass, so that play is the same with and without it. `memory` is [n, H]."""
    seats, before = len(memory), moved(memory, policy.device)
    inputs, legal = ({key: moved(array, policy.device) for key, array in own.items()} for own in (observations, masks))
    values: Sequence[float | None] = [None] * seats
    if policy.value_meaning.kind == "none":
        distribution = policy(inputs, legal, before)[0]
    else:
        each = torch.arange(seats, device=policy.device)  # a segment of one step
        distribution, estimates = policy.evaluate(inputs, legal, SegmentLayout(each, before, seats, 1))
        estimates = policy.state_values(distribution, estimates, legal)
        values = [value if math.isfinite(value) else None for value in estimates.tolist()]
    infos = [PolicyInfo(value) for value in values]
    for head, part in distribution.cpu().parts.items():
        if isinstance(part, Choice):
            for info, chances in zip(infos, part.log_probs.exp().numpy(), strict=True):
                info.chances[head] = chances
        else:
            for info, mean in zip(infos, part.mean.numpy(), strict=True):
                info.normals[head] = (mean, part.log_std.exp().numpy())
    return infos


def describe_actions(view: View, taken: Mapping[str, np.ndarray], info: PolicyInfo, name: NameChoices) -> list[Record]:
    """A record for each head that the action uses."""
    records: dict[str, Record] = {}
    for key, head in view.actions.items():
        if head.when and not (head.when[0] in records and int(taken[head.when[0]]) in head.when[1]):
            continue
        if isinstance(head, Categorical):
            records[key] = _choice(key, int(taken[key]), info.chances.get(key), name)
            continue
        records[key] = {"head": key, "taken": ", ".join(f"{number:.2f}" for number in taken[key])[:LONGEST_NAME]}
        for label, numbers in zip(("mean", "spread"), info.normals.get(key, ()), strict=False):
            records[key][label] = [round(number, 3) for number in numbers[:MOST_NAMES].tolist()]
    return list(records.values())


def _choice(head: str, taken: int, chances: np.ndarray | None, name: NameChoices) -> Record:
    order = [] if chances is None else np.argsort(-chances, kind="stable")[:MOST_LIKELY].tolist()
    most_probable = [choice for choice in order if chances is not None and chances[choice] > 0]  # an illegal one has 0
    names = [str(text)[:LONGEST_NAME] for text in name(head, [taken, *most_probable])]
    record: Record = {"head": head, "taken": names[0]}
    if chances is not None:
        record["chance"], *odds = (round(chance, 4) for chance in chances[[taken, *most_probable]].tolist())
        record["likeliest"] = [list(pair) for pair in zip(names[1:], odds, strict=True)]
    return record


def describe_search(visits: np.ndarray, values: np.ndarray, name: Callable[[list[int]], Sequence[str]]) -> list[list]:
    """The most visited moves, each with its name, visits and value. Both arrays are [A]."""
    choices = [choice for choice in np.lexsort((-values, -visits))[:MOST_SEARCHED].tolist() if visits[choice]]
    return [
        [str(text)[:LONGEST_NAME], int(visits[choice]), round(float(values[choice]), 3)]
        for text, choice in zip(name(choices), choices, strict=True)
    ]
