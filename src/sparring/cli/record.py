"""Record the first player's steps against the second, to clone or imitate."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from sparring.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("players", nargs=2, metavar="PLAYER", help=options.PLAYER_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the recording to write")
    options.add_force(parser)
    options.add_match_options(parser)


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.training.imitation import record

    return record(arguments.players, arguments.out, force=arguments.force, **options.match_options_of(arguments))


def describe(result: dict[str, Any]) -> str:
    return "Wrote {steps:,} steps of {matches:,} matches, with a score of {score:.3f}, to {out}".format(**result)
