"""Play a round-robin between any players, from any runs, and rate them."""

from argparse import ArgumentParser, Namespace

from sparring.cli import options, text

describe = text.standings_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("players", metavar="PLAYER", nargs="+", help=options.PLAYER_HELP)
    options.add_match_options(parser)


def run(arguments: Namespace) -> object:
    from sparring.training.matches import tournament

    return tournament(arguments.players, **options.match_options_of(arguments))
