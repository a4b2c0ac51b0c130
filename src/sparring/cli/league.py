"""Show a run's ratings, who beats whom, and where results are cyclic."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import Any

from sparring.cli import text
from sparring.core.errors import SparringError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder, or its URL")
    parser.add_argument("--mode", help="the mode to show (default: the one with the most rated matches)")


def run(arguments: Namespace) -> dict[str, Any]:
    from sparring.league.plan import RANDOM
    from sparring.league.ratings import return_intervals
    from sparring.league.standings import best_snapshot, standings
    from sparring.league.store import LeagueStore
    from sparring.settings import suggest
    from sparring.storage.location import Location

    with closing(LeagueStore.of_run(Location(arguments.run))) as store:
        modes = store.modes()
        mode = arguments.mode or next(iter(modes), "")
        if arguments.mode and mode not in modes:
            raise SparringError(f"the run has no rated matches in mode {mode!r}; {suggest(mode, modes)}")
        names = [entry.name for entry in store.members() if not entry.retired]
        table, returns = standings(store.records(mode), names, RANDOM), store.returns()
        bounds = return_intervals(returns)
        rows = [
            {"name": own.name, "mean_return": own.mean, "low": low, "high": high, "matches": own.matches}
            for own in sorted(returns, key=lambda own: -own.mean)
            for low, high in [bounds[own.name]]
            if own.name in names
        ]
        return {"mode": mode, "modes": modes, "best": best_snapshot(store), "returns": rows, **vars(table)}


def describe(result: dict[str, Any]) -> str:
    table = text.standings_text(result)
    if result["returns"] and not result["modes"]:
        cells = ("{name}", "{mean_return:.4g}", "{low:.4g} to {high:.4g}", "{matches:,}")
        rows = [[cell.format(**row) for cell in cells] for row in result["returns"]]
        table = text.table([["player", "return", "95% interval", "matches"], *rows])
    if result["best"]:
        table += f"\n\n@best is {result['best']}"
    others = [mode for mode in result["modes"] if mode != result["mode"]]
    return f"Mode {result['mode']} (--mode shows {', '.join(others)})\n{table}" if others else table
