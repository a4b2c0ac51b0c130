"""Measure a player's mean return, by team and role. It works in games with one team too."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options, text

if TYPE_CHECKING:
    from sparring.evaluation.returns import Evaluation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("player", metavar="PLAYER", help=options.PLAYER_HELP)
    parser.add_argument("--against", metavar="PLAYER", help="plays the other teams (default: PLAYER takes every seat)")
    options.add_match_options(parser)


def run(arguments: Namespace) -> "Evaluation":
    from sparring.evaluation.returns import evaluate

    return evaluate(arguments.player, against=arguments.against, **options.match_options_of(arguments))


def describe(result: "Evaluation") -> str:
    line = (
        f"mean return {result.mean_return:.4g} (95% interval {result.low:.4g} to {result.high:.4g}) over "
        f"{result.matches:,} matches of {result.mean_length:,.1f} steps, on the {result.played_on}"
    )
    rows = [
        [name, f"{own.mean_return:.4g}", f"{own.low:.4g} to {own.high:.4g}"]
        for groups in (result.teams, result.roles)
        for name, own in groups.items()
        if len(groups) > 1
    ]
    return "\n".join([line, *([text.table([["", "return", "95% interval"], *rows])] if rows else [])])
