"""Rebuilds a league's database that is lost, cut off or damaged, from the snapshots and whatever can still be read."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sparring.core.files import discard, write_atomically
from sparring.league.store import PREFIXES, DamagedLeagueError, Kind, LeagueStore
from sparring.policy.agent import Agent, DamagedFileError
from sparring.run.folder import POLICY_SUFFIX, RunFolder, player_file

log = logging.getLogger(__name__)
_READABLE_PAIRS = """
SELECT mode, first, second, wins, draws, losses FROM pairs
WHERE typeof(mode) || typeof(first) || typeof(second) = 'texttexttext' AND min(wins, draws, losses) >= 0
"""


def mend_league(folder: RunFolder) -> None:
    """Does nothing to a league that is sound or has not begun. The folder's lock must be held."""
    database, players = folder.database, _stored_players(folder.league)
    with suppress(DamagedLeagueError), closing(LeagueStore.open(database)) as store:
        if store.is_sound() or not (players or database.stat().st_size):
            return
    remains, kept = database.read_bytes(), database.with_suffix(".damaged")
    with closing(LeagueStore.of_image(b"", str(database))) as store:
        store.create_tables()
        steps = 0
        for name, kind in players:
            with suppress(DamagedFileError):  # it still needs its entry, or a new snapshot would take its name
                steps = Agent.from_bytes(player_file(folder.league, name).read_bytes(), name)[1].notes.get("steps", 0)
            store.add_player(name, kind, steps)
        store.add_pairs(_readable_pairs(remains))
        matches = sum(record.matches for mode in store.modes() for record in store.records(mode))
        if remains:
            write_atomically(kept, remains)
        discard(database.with_name(f"{database.name}-journal"))  # SQLite would apply it to the new file
        write_atomically(database, store.image())
    log.warning(
        "%s was lost, cut off or damaged, and is rebuilt with %d players and the results of %d matches%s",
        *(database, len(players), matches, f"; the old file is now {kept.name}" if remains else ""),
    )


def _stored_players(league: Path) -> list[tuple[str, Kind]]:
    """Those that the run made, each kind oldest first. The config names all others."""
    names = [path.stem for path in league.glob(f"*{POLICY_SUFFIX}")]
    return [
        (name, kind)
        for kind, prefix in PREFIXES.items()
        for name in sorted((name for name in names if re.fullmatch(rf"{prefix}\d+", name)), key=lambda n: int(n[1:]))
    ]


def _readable_pairs(remains: bytes) -> Iterator[tuple]:
    """Ratings come from this small table alone, which in most runs lies near the file's start."""
    page_bytes = max(512, int.from_bytes(remains[16:18], "big"))  # its place in SQLite's header
    if whole_pages := remains[: len(remains) - len(remains) % page_bytes]:
        with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
            database.deserialize(whole_pages)
            database.execute("PRAGMA writable_schema = ON")  # then it reads a file that is shorter than it should be
            yield from database.execute(_READABLE_PAIRS)
