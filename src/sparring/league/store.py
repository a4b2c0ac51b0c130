"""The league's players and results, in SQLite."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from pathlib import Path

from sparring.core.errors import DiskFullError, SparringError
from sparring.core.files import DISK_FULL, READ_ONLY, require_format
from sparring.core.report import Result
from sparring.league.ratings import Record, Returns
from sparring.storage.folder import DATABASE, POLICY_SUFFIX
from sparring.storage.location import Location

LEAGUE_FORMAT = 1
KEPT_RESULTS = 250_000  # the newest results are kept, to detect repeats; `pairs` counts all results for ever

# `pairs` sums up `results`, so that rating a league takes no longer as its results pile up.
_SCHEMA = f"""
BEGIN;
CREATE TABLE players (
    name TEXT PRIMARY KEY, kind TEXT NOT NULL, steps INTEGER NOT NULL, retired INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE results (
    number INTEGER PRIMARY KEY, match_id TEXT NOT NULL UNIQUE, mode TEXT NOT NULL, first TEXT NOT NULL,
    second TEXT NOT NULL, side INTEGER NOT NULL, score REAL NOT NULL, sender TEXT NOT NULL
);
CREATE TABLE pairs (
    mode TEXT, first TEXT, second TEXT, wins INTEGER, draws INTEGER, losses INTEGER, PRIMARY KEY (mode, first, second)
) WITHOUT ROWID;
CREATE TRIGGER count_result AFTER INSERT ON results BEGIN
    INSERT INTO pairs VALUES (
        new.mode, min(new.first, new.second), max(new.first, new.second),
        new.score = (new.first < new.second), new.score = 0.5, new.score = (new.first > new.second)
    ) ON CONFLICT (mode, first, second) DO UPDATE SET
        wins = wins + excluded.wins, draws = draws + excluded.draws, losses = losses + excluded.losses;
END;
PRAGMA user_version = {LEAGUE_FORMAT};
COMMIT;
"""
# Rated matches of a mode with one team. `weights` encodes the mode and reward weights, which must match to compare.
_RETURNS = """
CREATE TABLE IF NOT EXISTS returns (
    match_id TEXT, weights TEXT, mode TEXT NOT NULL, player TEXT NOT NULL, value REAL NOT NULL,
    UNIQUE (match_id, weights)
)
"""
_MEAN_RETURNS = """
SELECT mode, player, count(*), avg(value), avg(value * value) FROM returns
WHERE weights = coalesce(nullif(?, ''), (SELECT weights FROM returns ORDER BY rowid DESC LIMIT 1)) GROUP BY player
"""

_COLUMNS = attrgetter("match_id", "mode", "first", "second", "side", "score", "sender")


class DamagedLeagueError(SparringError):
    def __init__(self, label: str) -> None:
        super().__init__(f"{label} is cut off or damaged; `sparring resume` rebuilds it from the run's snapshots")


class Kind(StrEnum):
    BUILT_IN = "built-in"  # `random` and the game's bots
    IMPORTED = "imported"
    SNAPSHOT = "snapshot"
    EXPLOITER = "exploiter"


PREFIXES = {Kind.SNAPSHOT: "v", Kind.EXPLOITER: "x"}  # a player's name is its prefix and a number


@dataclass(frozen=True)
class LeagueEntry:
    name: str
    kind: Kind
    steps: int  # the run's step count when it joined
    retired: bool  # its file is deleted and it plays no more, but its results still inform the ratings


class LeagueStore:
    def __init__(self, connection: sqlite3.Connection, label: str) -> None:
        self._connection = connection
        self._label = label
        self._locate: Callable[[], Path] | None = None
        try:
            with _translated_errors(label):
                (self._format,) = connection.execute("PRAGMA user_version").fetchone()
            require_format(self._format, LEAGUE_FORMAT, label)
        except SparringError:
            connection.close()  # or Windows would not let the file be replaced
            raise

    @staticmethod
    def open(path: Path) -> "LeagueStore":
        """Opens a file, for writing too if that is permitted. This rolls back a write that a crash interrupted."""
        with _translated_errors(str(path)):
            connection = sqlite3.connect(path.absolute(), timeout=30)  # a name that begins with file: would be a URI
        store = LeagueStore(connection, str(path))
        if store._format and not store.has_whole_pages(path):
            store.close()
            raise DamagedLeagueError(str(path))
        return store

    @staticmethod
    def following(locate: Callable[[], Path]) -> "LeagueStore":
        """Opens a file, and reopens it whenever it has moved. Otherwise SQLite would use a journal at the old path."""
        store = LeagueStore.open(locate())
        store._locate = locate
        return store

    @staticmethod
    def of_run(run: Location) -> "LeagueStore":
        if not run.is_file(DATABASE):
            raise SparringError(f"{run.label} has no {DATABASE}; give the folder that `sparring train` made")
        has_begun = f"{PREFIXES[Kind.SNAPSHOT]}0{POLICY_SUFFIX}" in run.names_in("league")
        label = f"{run.label}/{DATABASE}"
        if run.is_local:
            store = LeagueStore.open(Path(run.path_of(DATABASE)))
        else:
            store = LeagueStore.of_image(run.read(DATABASE), label)
        if has_begun and not store._format:
            store.close()
            raise DamagedLeagueError(label)
        return store

    @staticmethod
    def of_image(image: bytes, label: str) -> "LeagueStore":
        """Opens an in-memory copy of a database file's bytes."""
        connection = sqlite3.connect(":memory:")
        if image:
            connection.deserialize(image)
        return LeagueStore(connection, label)

    def has_whole_pages(self, path: Path) -> bool:
        """SQLite would silently pad a truncated last page with zeros."""
        return bool(self._format) and not path.stat().st_size % self._select("PRAGMA page_size")[0][0]

    def is_sound(self) -> bool:
        """Checks the database's integrity, which reads every page."""
        return self._select("PRAGMA quick_check(1)") == [("ok",)]

    def create_tables(self) -> None:
        with self._errors():
            self._connection.executescript(_RETURNS if self._format else _SCHEMA + _RETURNS)
        self._format = LEAGUE_FORMAT

    def add_player(self, name: str, kind: Kind, steps: int) -> None:
        with self._errors(), self._connection:
            self._connection.execute("INSERT OR IGNORE INTO players VALUES (?, ?, ?, 0)", (name, kind.value, steps))

    def remove_player(self, name: str) -> None:
        """Deletes a player and its results, so that another player can take the name."""
        with self._errors(), self._connection as database:
            database.execute("DELETE FROM players WHERE name = ?", (name,))
            database.execute("DELETE FROM results WHERE ? IN (first, second)", (name,))
            database.execute("DELETE FROM pairs WHERE ? IN (first, second)", (name,))

    def retire(self, name: str) -> None:
        with self._errors(), self._connection:
            self._connection.execute("UPDATE players SET retired = 1 WHERE name = ?", (name,))

    def members(self) -> list[LeagueEntry]:
        """All entries, in the order in which they joined."""
        rows = self._select("SELECT name, kind, steps, retired FROM players ORDER BY rowid")
        return [LeagueEntry(name, Kind(kind), steps, bool(retired)) for name, kind, steps, retired in rows]

    def add_results(self, results: Iterable[Result]) -> list[Result]:
        """Stores each match once, however often it arrives, and returns those that were new."""
        insert = "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (match_id) DO NOTHING"
        with self._errors(), self._connection as database:
            new = [result for result in results if database.execute(insert, _COLUMNS(result)).rowcount]
            database.execute(
                "DELETE FROM results WHERE number <= (SELECT max(number) FROM results) - ?", [KEPT_RESULTS]
            )
        return new

    def add_returns(self, results: Iterable[Result], weights: str) -> list[Result]:
        """Like `add_results`, for a mode with one team."""
        insert = "INSERT OR IGNORE INTO returns VALUES (?, ?, ?, ?, ?)"
        with self._errors(), self._connection as database:
            return [
                r for r in results if database.execute(insert, (r.match_id, weights, r.mode, r.first, r.score)).rowcount
            ]

    def returns(self, weights: str = "") -> list[Returns]:
        """Each player's returns under `weights`, or by default under the weights that were used last."""
        if not self._select("SELECT 1 FROM sqlite_master WHERE name = 'returns'"):  # a stored run may lack the table
            return []
        return [Returns.of_moments(*row) for row in self._select(_MEAN_RETURNS, weights)]

    def add_pairs(self, pairs: Iterable[tuple[str, str, str, int, int, int]]) -> None:
        """Inserts rows into `pairs` directly, for a repair that has lost the single results."""
        with self._errors(), self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO pairs VALUES (?, ?, ?, ?, ?, ?)", pairs)

    def records(self, mode: str) -> list[Record]:
        rows = self._select("SELECT first, second, wins, draws, losses FROM pairs WHERE mode = ?", mode)
        return [Record(*row) for row in rows]

    def modes(self) -> list[str]:
        """The modes that have results, most played first."""
        rows = self._select("SELECT mode FROM pairs GROUP BY mode ORDER BY sum(wins + draws + losses) DESC, mode")
        return [mode for (mode,) in rows]

    def image(self) -> bytes:
        with self._errors():
            return self._connection.serialize()

    def close(self) -> None:
        self._connection.close()

    def _select(self, query: str, *arguments: str) -> list[tuple]:
        with self._errors():
            return self._connection.execute(query, arguments).fetchall() if self._format else []

    def _errors(self) -> AbstractContextManager[None]:
        """Reopens the file if it has moved, and returns a context that turns SQLite's errors into the user's."""
        if self._locate and str(path := self._locate()) != self._label:
            moved = LeagueStore.open(path)
            self._connection.close()
            self._connection, self._label = moved._connection, moved._label
        return _translated_errors(self._label)


@contextmanager
def _translated_errors(label: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the primary result code
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedLeagueError(label) from None
        if code == sqlite3.SQLITE_FULL:
            raise DiskFullError(f"cannot write {label}: {DISK_FULL}") from None
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY_ROLLBACK:
            advice = "to roll it back, run `sparring league RUN` or `resume` with permission to write"
            raise SparringError(f"a write to {label} was cut short; {advice}") from None
        advice = f"; {READ_ONLY}" if code == sqlite3.SQLITE_READONLY else ""
        raise SparringError(f"cannot use {label}: {error}{advice}") from None
