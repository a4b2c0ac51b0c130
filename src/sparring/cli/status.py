"""Show how far a run has got, its stages and checkpoints, and who has played for it."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import text

if TYPE_CHECKING:
    from sparring.training.status import RunStatus


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")


def run(arguments: Namespace) -> "RunStatus":
    from sparring.training.status import status

    return status(arguments.run)


def describe(status: "RunStatus") -> str:
    summary = f"{text.run_summary(status)} ({'training' if status.training else 'stopped'})"
    stages = [["stage", "steps", "changed"]] + [
        [own.name, f"{own.first_step:,} to {own.last_step:,}", _assignments(own.changes)] for own in status.stages
    ]
    checkpoints = [["checkpoint", "steps"], *([name, f"{steps:,}"] for name, steps in status.checkpoints.items())]
    tables = [text.table(stages, left=3)] * (len(status.stages) > 1) + [text.table(checkpoints)] * (
        len(checkpoints) > 1
    )
    return "\n\n".join([summary, *tables, *([text.workers_table(status)] if status.workers else [])])


def _assignments(changes: dict[str, object]) -> str:
    return " ".join(f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in changes.items())
