"""What `sparring league` shows of a run."""

import os
from contextlib import closing
from dataclasses import dataclass

from sparring.core.errors import SparringError
from sparring.core.files import Where
from sparring.league import standings as tables
from sparring.league.plan import RANDOM
from sparring.league.ratings import return_intervals
from sparring.league.store import LeagueStore
from sparring.settings import suggest
from sparring.storage.location import Location


@dataclass(frozen=True)
class VersionReturn:
    name: str
    mean_return: float
    low: float
    high: float
    matches: int


@dataclass(frozen=True)
class LeagueReport(tables.Standings):
    mode: str
    modes: list[str]  # that have rated matches, the most played first
    best: str | None  # the version that `RUN@best` names
    returns: list[VersionReturn]  # in a game with one team, highest first


def standings(run: Where, *, mode: str | None = None) -> LeagueReport:
    """A run's ratings. `mode` defaults to the one with the most rated matches."""
    with closing(LeagueStore.of_run(Location(os.fspath(run)))) as store:
        modes = store.modes()
        if mode and mode not in modes:
            raise SparringError(f"the run has no rated matches in mode {mode!r}; {suggest(mode, modes)}")
        mode = mode or next(iter(modes), "")
        names = [entry.name for entry in store.members() if not entry.retired]
        table, returns = tables.standings(store.records(mode), names, RANDOM), store.returns()
        bounds = return_intervals(returns)
        rows = [
            VersionReturn(own.name, own.mean, *bounds[own.name], own.matches)
            for own in sorted(returns, key=lambda own: -own.mean)
            if own.name in names
        ]
        return LeagueReport(**vars(table), mode=mode, modes=modes, best=tables.best_snapshot(store), returns=rows)
