"""Show a run's progress, stages, checkpoints and workers."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import text

if TYPE_CHECKING:
    from sparring.training.status import RunStatus

_CHANGES = 20  # the newest; --json has all


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")


def run(arguments: Namespace) -> "RunStatus":
    from sparring.training.status import status

    return status(arguments.run)


def describe(status: "RunStatus") -> str:
    parts = [f"{text.run_summary(status)} ({'training' if status.training else 'stopped'})"]
    if len(status.stages) > 1:
        rows = [[s.name, f"{s.first_step:,} to {s.last_step:,}", text.assignments(s.changes)] for s in status.stages]
        parts.append(text.table([["stage", "steps", "changed"], *rows], left=3))
    if status.changes:
        rows = [[f"{change.steps:,}", text.assignments(change.settings)] for change in status.changes[-_CHANGES:]]
        parts.append(text.table([["step", "set while training"], *rows], left=2))
    if status.checkpoints:
        rows = [[name, f"{steps:,}"] for name, steps in status.checkpoints.items()]
        parts.append(text.table([["checkpoint", "steps"], *rows]))
    if status.workers:
        parts.append(text.workers_table(status))
    return "\n\n".join(parts)
