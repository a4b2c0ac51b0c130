"""Show a run's ratings, who beats whom, and where results are cyclic."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparring.cli import text

if TYPE_CHECKING:
    from sparring.league.report import LeagueReport


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder, or its URL")
    parser.add_argument("--mode", help="the mode to show (default: the one with the most rated matches)")


def run(arguments: Namespace) -> "LeagueReport":
    from sparring.league.report import standings

    return standings(arguments.run, mode=arguments.mode)


def describe(result: "LeagueReport") -> str:
    table = text.standings_text(vars(result))
    if result.returns and not result.modes:
        cells = ("{name}", "{mean_return:.4g}", "{low:.4g} to {high:.4g}", "{matches:,}")
        rows = [[cell.format(**vars(row)) for cell in cells] for row in result.returns]
        table = text.table([["player", "return", "95% interval", "matches"], *rows])
    if result.best:
        table += f"\n\n@best is {result.best}"
    others = [mode for mode in result.modes if mode != result.mode]
    return f"Mode {result.mode} (--mode shows {', '.join(others)})\n{table}" if others else table
