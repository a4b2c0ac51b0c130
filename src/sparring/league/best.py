"""Which snapshot `@best` names."""

from sparring.league.plan import RANDOM
from sparring.league.ratings import fit_ratings
from sparring.league.standings import best_of
from sparring.league.store import Kind, LeagueStore


def best_snapshot(store: LeagueStore) -> str | None:
    records = next((store.records(mode) for mode in store.modes()), [])
    snapshots = [member.name for member in store.members() if member.kind == Kind.SNAPSHOT and not member.retired]
    return best_of(fit_ratings(records, RANDOM), snapshots)
