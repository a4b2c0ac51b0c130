"""Run a game's simulator over the real game's protocol, until Ctrl-C.

It listens on the port, or connects to it if the real game is a client.
"""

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
    from sparring.api import simulate

    named = options.pick(arguments, "game", "host", "port", "allow_anyone")
    return {"addresses": simulate(settings=options.settings_of(arguments), **named)}


def describe(result: dict[str, Any]) -> str:
    return "The simulator has stopped."
