"""Play a round-robin between any players, from any runs, and rate them."""

from argparse import ArgumentParser, Namespace
from typing import Any

from sparring.cli import options, text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("players", metavar="PLAYER", nargs="+", help=options.PLAYER_HELP)
    options.add_match_options(parser)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.evaluation.matches import tournament

    table, played_on = tournament(arguments.players, **options.match_options_of(arguments))
    return vars(table) | {"played_on": played_on}


def describe(result: dict[str, Any]) -> str:
    return f"{text.standings_text(result)}\n\nPlayed on the {result['played_on']}"
