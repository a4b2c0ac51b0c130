"""Formats results as text."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.training.status import RunStatus

MATRIX_PLAYERS = 12


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the others right."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[n]) if n < left else cell.rjust(widths[n]) for n, cell in enumerate(row))
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in lines)


def run_summary(status: "RunStatus") -> str:
    if not status.updates and not status.training:
        return f"{status.run}: no update yet, as it stopped before its first batch; a first start also compiles code"
    updates = "1 update" if status.updates == 1 else f"{status.updates:,} updates"
    return (
        f"{status.run}: {status.steps:,} steps and {updates} in {status.seconds / 60:.1f} minutes, "
        f"at {status.steps_per_s:,.0f} steps/s"
    ) + (f"; its best version is {status.best}" if status.best else "")


def workers_table(status: "RunStatus") -> str:
    rows = [["worker", "steps", "steps/s", "lag", "rejected", "last seen"]]
    for w in status.workers:
        seen = _ago(max(0, time.time() - w.last_seen))
        rows.append([w.name, f"{w.steps:,}", f"{w.steps_per_s:,.0f}", f"{w.lag:.1f}", f"{w.rejected:,}", seen])
    errors = [f"{w.name} was last refused because {w.last_error}" for w in status.workers if w.last_error]
    return "\n".join([table(rows), *errors])


def _ago(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def standings_text(standings: Mapping[str, Any]) -> str:
    players = standings["players"]
    rows = [["", "player", "Elo", "95% interval", "matches"]]
    for place, p in enumerate(players, 1):
        rows.append([str(place), p.name, f"{p.rating:.0f}", f"{p.low:.0f} to {p.high:.0f}", f"{p.matches:,}"])
    parts = [table(rows, left=2)]
    if standings["unrated"]:
        parts.append(f"Not rated yet: {', '.join(standings['unrated'])}")
    if len(players) > 1:
        count = min(len(players), MATRIX_PLAYERS)
        places = [round(n * (len(players) - 1) / (count - 1)) for n in range(count)]
        matrix = [["", "", *(str(place + 1) for place in places)]]
        for place in places:
            scores = [standings["scores"][players[place].name].get(players[other].name) for other in places]
            matrix.append([str(place + 1), players[place].name, *("." if s is None else f"{s:.2f}" for s in scores)])
        some = f", for {count} players across the table" if count < len(players) else ""
        parts.append(f"Score of each row against each column{some}:\n{table(matrix, left=2)}")
    if standings["cycles"]:
        cycles = "".join(f"\n  {a} beats {b}, {b} beats {c}, and {c} beats {a}" for a, b, c in standings["cycles"])
        parts.append(f"Warning: results are cyclic, so a higher rating does not mean a win against all below:{cycles}")
    return "\n\n".join(parts)


def assignments(changes: dict[str, object]) -> str:
    return " ".join(f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in changes.items())
