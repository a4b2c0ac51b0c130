"""The league's players and results, in SQLite."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.core.report import Result
from sparring.league.ratings import Record
from sparring.run.folder import DATABASE
from sparring.run.storage import Location

LEAGUE_FORMAT = 1
KEPT_RESULTS = 250_000  # rows, to know a repeat by and to look into; `pairs` counts every result for ever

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


_COLUMNS = attrgetter("match_id", "mode", "first", "second", "side", "score", "sender")


class Kind(StrEnum):
    BUILT_IN = "built-in"  # `random` and the game's bots
    IMPORTED = "imported"
    SNAPSHOT = "snapshot"
    EXPLOITER = "exploiter"


@dataclass(frozen=True)
class Member:
    name: str
    kind: Kind
    steps: int  # of the run, when it joined
    retired: bool  # its file is gone and it plays no more; its results still link the ratings of others


class LeagueStore:
    def __init__(self, connection: sqlite3.Connection, label: str) -> None:
        self._connection = connection
        self._label = label
        with self._errors():
            (self._format,) = connection.execute("PRAGMA user_version").fetchone()
        if self._format > LEAGUE_FORMAT:
            raise SparringError(f"{label} has league format {self._format}; upgrade sparring to open it")

    @staticmethod
    def open(path: Path) -> "LeagueStore":
        """Opens it to read and write where that is allowed, which also undoes a write that a crash cut short."""
        try:
            return LeagueStore(sqlite3.connect(path, timeout=30), str(path))
        except sqlite3.Error as error:
            raise SparringError(f"cannot use {path}: {error}") from None

    @staticmethod
    def of_run(run: Location) -> "LeagueStore":
        if not run.is_file(DATABASE):
            raise SparringError(f"{run.label} has no {DATABASE}; give the folder that `sparring train` made")
        if run.is_local:
            return LeagueStore.open(Path(run.path_of(DATABASE)))
        connection = sqlite3.connect(":memory:")
        if image := run.read(DATABASE):
            connection.deserialize(image)
        return LeagueStore(connection, run.label)

    def create_tables(self) -> None:
        if not self._format:
            with self._errors():
                self._connection.executescript(_SCHEMA)
            self._format = LEAGUE_FORMAT

    def add_player(self, name: str, kind: Kind, steps: int) -> None:
        with self._errors(), self._connection:
            self._connection.execute("INSERT OR IGNORE INTO players VALUES (?, ?, ?, 0)", (name, kind.value, steps))

    def retire(self, name: str) -> None:
        with self._errors(), self._connection:
            self._connection.execute("UPDATE players SET retired = 1 WHERE name = ?", (name,))

    def members(self) -> list[Member]:
        """In the order that they joined."""
        rows = self._select("SELECT name, kind, steps, retired FROM players ORDER BY rowid")
        return [Member(name, Kind(kind), steps, bool(retired)) for name, kind, steps, retired in rows]

    def add_results(self, results: Iterable[Result]) -> list[Result]:
        """Stores each match once, however often it arrives, and returns those that were new."""
        insert = "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (match_id) DO NOTHING"
        with self._errors(), self._connection as database:
            new = [result for result in results if database.execute(insert, _COLUMNS(result)).rowcount]
            database.execute(
                "DELETE FROM results WHERE number <= (SELECT max(number) FROM results) - ?", [KEPT_RESULTS]
            )
        return new

    def records(self, mode: str) -> list[Record]:
        rows = self._select("SELECT first, second, wins, draws, losses FROM pairs WHERE mode = ?", mode)
        return [Record(*row) for row in rows]

    def modes(self) -> list[str]:
        """Those with results, the most played first."""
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

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SparringError(f"cannot use {self._label}: {error}") from None
