"""Serve a player to a game that connects over HTTP, without training, until Ctrl-C.

If PLAYER is a local run folder, each new checkpoint replaces the last, even in matches that are running.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("player", metavar="PLAYER", help=options.PLAYER_HELP)
    parser.add_argument("--opponent", metavar="PLAYER", help="plays the other side (default: PLAYER takes every seat)")
    parser.add_argument("--game", help=f"{options.GAME_HELP} (default: what the player was trained for)")
    parser.add_argument("--port", type=options.count, metavar="P", help="default: game.port; 0 picks a free one")
    text = "the address to listen on (default: game.host, which is 127.0.0.1); unless loopback, clients need a token"
    parser.add_argument("--host", help=text)
    parser.add_argument("--greedy", action="store_true", help=options.GREEDY_HELP)
    options.add_seed(parser)
    options.add_set(parser)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.api import serve

    named = options.pick(
        arguments, "player", "opponent", "game", "host", "port", "seed", "greedy", "allow_changed_code"
    )
    return options.given_fields(serve(settings=options.settings_of(arguments), **named))


def describe(result: dict[str, Any]) -> str:
    record = ": {wins} won, {draws} drawn, {losses} lost" if "wins" in result else ""
    return ("Served {matches} matches" + record + "; {aborted} more were aborted.").format(**result)
