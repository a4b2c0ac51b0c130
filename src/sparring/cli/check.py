"""Play a game at random, and report its faults, side bias and speed. Exits with 2 if it has a fault."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import options

if TYPE_CHECKING:
    from sparring.evaluation.check import CheckReport


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help=options.GAME_HELP)
    parser.add_argument("--matches", type=options.count, default=1000, metavar="N", help="per mode (default: 1000)")
    parser.add_argument("--seconds", type=float, default=10, metavar="T", help="time limit (default: 10)")
    options.add_seed(parser)
    options.add_set(parser, "game.max_steps=500")


def run(arguments: Namespace) -> "CheckReport":
    from sparring.api import check

    return check(
        settings=options.settings_of(arguments), **options.pick(arguments, "game", "matches", "seconds", "seed")
    )


def describe(report: "CheckReport") -> str:
    lines = [f"{report.game}: {report.matches:,} matches, {report.decisions_per_s:,.0f} decisions/s on one core"]
    for mode in report.modes:
        length = "" if mode.mean_steps is None else f" of {mode.mean_steps:,.1f} steps"
        lines.append(
            f"mode {mode.mode}: {mode.matches:,} matches{length}, {mode.truncated} truncated, {mode.aborted} aborted"
        )
        lines += [f"  team {t.team} scores {t.score:.2f} ({t.low:.2f} to {t.high:.2f})" for t in mode.teams]
    lines.append(f"The viewer gets {' and '.join(report.shows) or 'no scene'} from it.")
    lines += [f"Warning: {warning}" for warning in report.warnings]
    lines += [f"Problem: {problem}" for problem in report.problems] or ["No problems found."]
    return "\n".join(lines)
