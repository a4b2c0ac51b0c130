"""The win-rate matrix. Neighbouring versions are pooled until it fits, and any part can be opened up."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.league.ratings import Record
from sparring.league.store import Kind, Member

Span = tuple[int, int]  # the first and the last place, among the versions and then the exploiters


def win_matrix(members: list[Member], records: list[Record], size: int, spans: Sequence[Span] = ()) -> dict[str, Any]:
    """Fixed opponents one by one, then about `size` groups of those in `spans`, or else of all.

    `results[row][column]` is the row's wins, draws and losses against the column.
    """
    played = {name for record in records for name in (record.first, record.second)}
    fixed = [m.name for m in members if m.kind in (Kind.BUILT_IN, Kind.IMPORTED) and m.name in played]
    trained = [m for kind in (Kind.SNAPSHOT, Kind.EXPLOITER) for m in members if m.kind == kind and m.name in played]
    wanted = [p for p in range(len(trained)) if not spans or any(first <= p <= last for first, last in spans)]
    pools = _pooled(wanted, trained, math.ceil(len(wanted) / size))

    names = [[name] for name in fixed] + [[trained[place].name for place in pool] for pool in pools]
    group_of = {name: group for group, pool in enumerate(names) for name in pool}
    rows = [
        (group_of[record.first], group_of[record.second], record.wins, record.draws, record.losses)
        for record in records
        if record.first in group_of and record.second in group_of
    ]
    counts = np.array(rows, int).reshape(-1, 5)
    results = np.zeros((len(names), len(names), 3), int)
    np.add.at(results, (counts[:, 0], counts[:, 1]), counts[:, 2:])
    results = results + results.transpose(1, 0, 2)[..., ::-1]
    results[np.diag_indices(len(names))] = 0  # a group's wins over itself are also its losses

    group_spans = [None] * len(fixed) + [(pool[0], pool[-1]) for pool in pools]
    groups = [{"first": pool[0], "last": pool[-1], "span": span} for pool, span in zip(names, group_spans, strict=True)]
    return {"groups": groups, "results": results.tolist()}


def _pooled(places: list[int], members: list[Member], most: int) -> list[list[int]]:
    """Up to `most` neighbours of one kind in each pool."""
    pools: list[list[int]] = []
    for place in places:
        follows = pools and pools[-1][-1] == place - 1 and members[place - 1].kind == members[place].kind
        if follows and len(pools[-1]) < most:
            pools[-1].append(place)
        else:
            pools.append([place])
    return pools
