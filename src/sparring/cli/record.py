"""Record the first player's steps against the second, to clone or imitate."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.cli import options

if TYPE_CHECKING:
    from sparring.training.imitation import Recorded


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("players", nargs=2, metavar="PLAYER", help=options.PLAYER_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the recording to write")
    options.add_force(parser)
    options.add_match_options(parser)


def run(arguments: Namespace) -> "Recorded":
    from sparring.training.imitation import record

    first, second = arguments.players
    return record(first, second, arguments.out, force=arguments.force, **options.match_options_of(arguments))


def describe(result: "Recorded") -> str:
    return "Wrote {steps:,} steps of {matches:,} matches, with a score of {score:.3f}, to {out}".format(**vars(result))
