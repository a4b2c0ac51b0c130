"""Play matches for a run that trains elsewhere, until Ctrl-C."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options

if TYPE_CHECKING:
    from sparring.workers.worker import WorkerSummary


def add_arguments(parser: ArgumentParser) -> None:
    options.add_worker_options(parser, "one for each core")


def run(arguments: Namespace) -> "WorkerSummary":
    from sparring.api import work

    return work(**options.worker_options_of(arguments))


def describe(summary: "WorkerSummary") -> str:
    return f"{summary.name} sent {summary.sent_bytes / 1e6:,.1f} MB, and waited for the learner {summary.waits:,} times"
