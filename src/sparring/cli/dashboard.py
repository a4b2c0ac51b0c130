"""Show runs in a browser, live while they train, until Ctrl-C.

The page has ratings, scores, rewards, losses, speed, warnings and replays. Several runs are overlaid.
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder")
    options.add_address(parser, 8770)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.dashboard.routes import Dashboard
    from sparring.workers.stopping import stop_on_signal

    def announce(link: str) -> None:
        print(f"The dashboard is at {link} (Ctrl-C stops it)", file=sys.stderr, flush=True)

    dashboard = Dashboard(arguments.runs)
    with stop_on_signal() as stop:
        return {"url": dashboard.serve(arguments.host, arguments.port, stop, announce)}


def describe(result: dict[str, Any]) -> str:
    return "The dashboard has stopped."
