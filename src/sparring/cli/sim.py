"""Run a game's simulator over the real game's protocol, until Ctrl-C.

It listens on the port, or connects to it if the real game is a client.
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help="a preset or a TOML file of a game that has a simulator")
    parser.add_argument("--port", type=options.count, metavar="P", help="default: the real game's; 0 picks a free one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on or call (default: %(default)s)")
    text = "allow a --host that is not loopback, although the game's protocol has no authentication"
    parser.add_argument("--allow-anyone", action="store_true", help=text)
    options.add_set(parser)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.core.errors import SparringError
    from sparring.evaluation.seating import choose_game
    from sparring.games.registry import is_called_by_game, serve_simulator
    from sparring.web.tokens import is_loopback
    from sparring.workers.stopping import stop_on_signal

    if arguments.port is not None and not 0 <= arguments.port <= 65535:
        raise SparringError(f"--port is {arguments.port}; it must be from 0 to 65535")
    table = choose_game([], arguments.game, options.settings_of(arguments))
    serving = serve_simulator(table, arguments.host, arguments.port)
    if not (is_called_by_game(table) or arguments.allow_anyone or is_loopback(arguments.host)):
        raise SparringError(
            f"--host {arguments.host} is not loopback, and {table['name']}'s protocol has no token, so anyone who can "
            "reach it could play; use a tunnel, or add --allow-anyone"
        )
    with stop_on_signal() as stop, serving as addresses:
        verb = "calls" if is_called_by_game(table) else "listens on"
        print(f"The {table['name']} simulator {verb} {', '.join(addresses)}", file=sys.stderr, flush=True)
        while not stop.wait(0.2):
            pass
    return {"addresses": addresses}


def describe(result: dict[str, Any]) -> str:
    return "The simulator has stopped."
