"""Play two players against each other, alternating sides."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from sparring.cli import options
from sparring.cli.text import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="PLAYER", help=options.PLAYER_HELP)
    parser.add_argument("second", metavar="PLAYER")
    options.add_match_options(parser)
    options.add_search(parser, "the first player")
    parser.add_argument("--replays", metavar="DIR", help="store replays of the first 100 matches in this folder")


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.config.redaction import without_secrets
    from sparring.evaluation.matches import match

    own = options.pick(arguments, "replays", "search")
    result = match(arguments.first, arguments.second, **own, **options.match_options_of(arguments))
    return {"first": without_secrets(arguments.first), "second": without_secrets(arguments.second), **asdict(result)}


def describe(result: dict[str, Any]) -> str:
    line = (
        "{first} against {second}: {wins} won, {draws} drawn, {losses} lost, on the {played_on}; "
        "score {score:.3f} (95% interval {low:.3f} to {high:.3f})"
    ).format(**result)
    line += "\nBy side: " + "; ".join(
        "{score:.3f} ({low:.3f} to {high:.3f}) as team {team}".format(**side) for side in result["sides"]
    )
    if result["stats"]:
        rows = [["For a match", "first", "second", "difference", "95% interval"]]
        for name, stat in result["stats"].items():
            cells = ("{first:.2f}", "{second:.2f}", "{difference:+.2f}", "{low:+.2f} to {high:+.2f}")
            rows.append([name, *(cell.format(**stat) for cell in cells)])
        line += "\n" + table(rows)
    if result["opening"]:
        line += "\nThese players would repeat a few games, so the openings were varied."
    if result["distinct"] < result["wins"] + result["draws"] + result["losses"]:
        line += f"\nOnly {result['distinct']} of the matches were different games, and the interval counts only those."
    return line
