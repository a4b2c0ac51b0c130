"""Play matches for a run that trains elsewhere, until Ctrl-C."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options

if TYPE_CHECKING:
    from sparring.workers.worker import WorkerSummary


def add_arguments(parser: ArgumentParser) -> None:
    options.add_worker_options(parser, "one for each core")


def run(arguments: Namespace) -> "WorkerSummary":
    worker_options = options.worker_options_of(arguments)

    from sparring.workers.stopping import stop_on_signal
    from sparring.workers.worker import work

    with stop_on_signal() as stop:
        return work(worker_options, stop)


def describe(summary: "WorkerSummary") -> str:
    return f"{summary.name} sent {summary.sent_bytes / 1e6:,.1f} MB, and waited for the learner {summary.waits:,} times"
