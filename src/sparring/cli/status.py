"""Show how far a run has got, and who has played for it."""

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
    return f"{summary}\n\n{text.workers_table(status)}" if status.workers else summary
