"""Show runs in a browser, live while they train, until Ctrl-C.

The page has ratings, scores, rewards, losses, speed, warnings and replays. Several runs are overlaid.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, or one sweep's")
    options.add_address(parser, 8770)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.api import open_dashboard

    return {"url": open_dashboard(arguments.runs, host=arguments.host, port=arguments.port)}


def describe(result: dict[str, Any]) -> str:
    return "The dashboard has stopped."
