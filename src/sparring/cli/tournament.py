"""Play a round-robin between any players, from any runs, and rate them."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options, text

if TYPE_CHECKING:
    from sparring.evaluation.matches import Tournament


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("players", metavar="PLAYER", nargs="+", help=options.PLAYER_HELP)
    options.add_match_options(parser)
    options.add_search(parser, "every run and policy file")


def run(arguments: Namespace) -> "Tournament":
    from sparring.evaluation.matches import tournament

    return tournament(arguments.players, search=arguments.search, **options.match_options_of(arguments))


def describe(result: "Tournament") -> str:
    return f"{text.standings_text(vars(result))}\n\nPlayed on the {result.played_on}"
