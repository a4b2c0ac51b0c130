"""Show runs in a browser, live while they train, until Ctrl-C.

Ratings, scores, rewards, losses, speed, warnings and replays. Several runs are overlaid.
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
    from sparring.web.server import WebServer
    from sparring.workers.stopping import stop_on_signal

    dashboard = Dashboard(arguments.runs)
    with stop_on_signal() as stop, WebServer(dashboard.routes(), host=arguments.host, port=arguments.port) as server:
        print(f"The dashboard is at {server.link} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        dashboard.read_ahead()
        while not stop.wait(0.5):
            pass
    return {"url": server.url}


def describe(result: dict[str, Any]) -> str:
    return "The dashboard has stopped."
