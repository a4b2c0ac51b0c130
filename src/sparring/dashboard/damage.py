"""Finds the files of a run that are lost or cut off, which would otherwise read as empty, and says what to do."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from sparring.dashboard.rows import Row
from sparring.dashboard.run_files import RunFiles

_MOST_NAMED = 5


def damaged_files(
    files: RunFiles, status: Mapping[str, Any], last_row: Row, *, ends_mid_row: bool, replays: Sequence[str]
) -> dict[str, str]:
    """Messages, by the part of the page that is affected. A trainer may be ahead of its files, and renews them."""
    folder, found, is_stopped = files.folder, {}, not files.is_training()
    if is_stopped and not status and (files.has(folder.status) or (last_row and not os.path.lexists(folder.status))):
        found["status"] = (
            "status.json is missing, cut off or damaged, so the contributors and the speed are unknown; "
            "`sparring resume` writes it again"
        )
    steps, reached = last_row.get("steps", 0), status.get("logged", status.get("steps"))
    is_short = isinstance(reached, int) and reached > steps
    if is_stopped and (is_short or ends_mid_row):
        found["metrics"] = (
            f"metrics.jsonl is {'cut off' if os.path.lexists(folder.metrics) else 'missing'}: the charts end at "
            f"{steps:,.0f} steps{f' of {reached:,}' if is_short else ''}. Put back a copy if you have one; "
            "the policy is not affected, and `sparring resume` goes on without those rows"
        )
    if replays:
        names = ", ".join(f"replays/{name}" for name in replays[:_MOST_NAMED])
        more = f" and {len(replays) - _MOST_NAMED} more" * (len(replays) > _MOST_NAMED)
        found["replays"] = (
            f"{names}{more}: cut off, damaged or from a later release. Put back a copy, or delete what is named; "
            "`sparring match --replays DIR` stores new matches"
        )
    return found
