"""Rebuilds a league's database that is lost, cut off or damaged, from the snapshots and whatever can still be read."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sparring.core.files import discard, write_atomically
from sparring.league.store import PREFIXES, DamagedLeagueError, Kind, LeagueStore
from sparring.models.agent import Agent, DamagedFileError
from sparring.storage.folder import POLICY_SUFFIX, RunFolder, player_file

log = logging.getLogger(__name__)

# Ratings come from `pairs` alone. Both tables are small, and in most runs lie near the file's start.
_PLAYERS = "SELECT name, steps, retired FROM players WHERE typeof(name) || typeof(steps) = 'textinteger'"
_PAIRS = """
SELECT mode, first, second, wins, draws, losses FROM pairs
WHERE typeof(mode) || typeof(first) || typeof(second) = 'texttexttext' AND min(wins, draws, losses) >= 0
"""


def mend_league(folder: RunFolder) -> None:
    """Does nothing to a league that is sound or has not begun. The folder's lock must be held."""
    database, files = folder.database, {path.stem for path in folder.league.glob(f"*{POLICY_SUFFIX}")}
    with suppress(DamagedLeagueError), closing(LeagueStore.open(database)) as store:
        if store.is_sound() or not (_made_by_the_run(files) or database.stat().st_size):
            return
    remains, kept = database.read_bytes(), database.with_suffix(".damaged")
    entries = {name: (steps, retired) for name, steps, retired in _readable(remains, _PLAYERS)}
    pairs = list(_readable(remains, _PAIRS))
    # Each name that is known at all needs its entry, or a new snapshot would take it, and its results.
    players = _made_by_the_run({*files, *entries, *(name for pair in pairs for name in pair[1:3])})
    with closing(LeagueStore.of_image(b"", str(database))) as store:
        store.create_tables()
        steps = 0
        for name, kind in players:
            steps, retired = entries.get(name) or (_steps_in(player_file(folder.league, name), steps), False)
            store.add_player(name, kind, steps)
            if retired and name not in files:
                store.retire(name)
        store.add_pairs(pairs)
        if remains:
            write_atomically(kept, remains)
        discard(database.with_name(f"{database.name}-journal"))  # SQLite would apply it to the new file
        write_atomically(database, store.image())
    log.warning(
        "%s was lost, cut off or damaged, and is rebuilt with %d players and the results of %d matches%s",
        database,
        len(players),
        sum(sum(pair[3:]) for pair in pairs),
        f"; the old file is now {kept.name}" if remains else "",
    )


def _made_by_the_run(names: set[str]) -> list[tuple[str, Kind]]:
    """Each kind oldest first. The config names all other players."""
    return [
        (name, kind)
        for kind, prefix in PREFIXES.items()
        for name in sorted((name for name in names if re.fullmatch(rf"{prefix}\d+", name)), key=lambda n: int(n[1:]))
    ]


def _steps_in(path: Path, otherwise: int) -> int:
    try:
        return Agent.from_bytes(path.read_bytes(), path.name)[1].notes.get("steps", otherwise)
    except (DamagedFileError, FileNotFoundError):
        return otherwise


def _readable(remains: bytes, query: str) -> Iterator[tuple]:
    """The rows before the first page that is gone."""
    page_bytes = max(512, int.from_bytes(remains[16:18], "big"))  # its place in SQLite's header
    if whole_pages := remains[: len(remains) - len(remains) % page_bytes]:
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
            database.deserialize(whole_pages)
            database.execute("PRAGMA writable_schema = ON")  # then it reads a file that is shorter than it should be
            yield from database.execute(query)
