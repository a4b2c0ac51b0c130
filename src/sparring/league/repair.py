"""Rebuilds a lost or damaged league database from the snapshots' files and the rows that can still be read."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sparring.core.files import discard, write_atomically
from sparring.league.store import PREFIXES, DamagedLeagueError, Kind, LeagueStore
from sparring.models.agent import Agent, DamagedFileError, trusts_all
from sparring.storage.folder import POLICY_SUFFIX, RunFolder, player_file

log = logging.getLogger(__name__)

# Ratings need only `pairs`. Both tables are small, and usually lie near the start of the file.
_PLAYERS = "SELECT name, steps, retired FROM players WHERE typeof(name) || typeof(steps) = 'textinteger'"
_PAIRS = """
SELECT mode, first, second, wins, draws, losses FROM pairs
WHERE typeof(mode) || typeof(first) || typeof(second) = 'texttexttext' AND min(wins, draws, losses) >= 0
"""


def repair_league(folder: RunFolder) -> None:
    """Rebuilds the database unless it is intact or the league has not begun. The folder's lock must be held."""
    database, files = folder.database, {path.stem for path in folder.league.glob(f"*{POLICY_SUFFIX}")}
    with suppress(DamagedLeagueError), closing(LeagueStore.open(database)) as store:
        if store.is_sound() or not (_snapshots_and_exploiters(files) or database.stat().st_size):
            return
    damaged, kept = database.read_bytes(), database.with_suffix(".damaged")
    entries = {name: (steps, retired) for name, steps, retired in _readable(damaged, _PLAYERS)}
    pairs = list(_readable(damaged, _PAIRS))
    # Every known name gets an entry. Otherwise a new snapshot could take the name, and inherit its results.
    players = _snapshots_and_exploiters({*files, *entries, *(name for pair in pairs for name in pair[1:3])})
    with closing(LeagueStore.of_image(b"", str(database))) as store:
        store.create_tables()
        steps = 0
        for name, kind in players:
            steps, retired = entries.get(name) or (_steps_in(player_file(folder.league, name), steps), False)
            store.add_player(name, kind, steps)
            if retired and name not in files:
                store.retire(name)
        store.add_pairs(pairs)
        if damaged:
            write_atomically(kept, damaged)
        discard(database.with_name(f"{database.name}-journal"))  # SQLite would apply it to the new file
        write_atomically(database, store.image())
    log.warning(
        "%s was lost, cut off or damaged, and is rebuilt with %d players and the results of %d matches%s",
        database,
        len(players),
        sum(sum(pair[3:]) for pair in pairs),
        f"; the old file is now {kept.name}" if damaged else "",
    )


def _snapshots_and_exploiters(names: set[str]) -> list[tuple[str, Kind]]:
    """The snapshots and exploiters among `names`, each kind oldest first. All other players come from the config."""
    return [
        (name, kind)
        for kind, prefix in PREFIXES.items()
        for name in sorted((name for name in names if re.fullmatch(rf"{prefix}\d+", name)), key=lambda n: int(n[1:]))
    ]


def _steps_in(path: Path, otherwise: int) -> int:
    try:
        return Agent.from_bytes(path.read_bytes(), path.name, trusts_all)[1].notes.get("steps", otherwise)
    except (DamagedFileError, FileNotFoundError):
        return otherwise


def _readable(damaged: bytes, query: str) -> Iterator[tuple]:
    """Yields the query's rows up to the first missing page."""
    page_bytes = max(512, int.from_bytes(damaged[16:18], "big"))  # the page size, from SQLite's header
    if whole_pages := damaged[: len(damaged) - len(damaged) % page_bytes]:
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
            database.deserialize(whole_pages)
            database.execute("PRAGMA writable_schema = ON")  # lets SQLite read a truncated file
            yield from database.execute(query)
