"""All that the page shows of one run. It is read again only when its files change."""

import json
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sparring.config.redaction import shareable
from sparring.core.errors import SparringError
from sparring.dashboard.diagnostics import FIRST_ROWS, RECENT_ROWS, RunStats, diagnose, headline_of
from sparring.dashboard.league import ModeLeague, Trend, read_leagues
from sparring.dashboard.rows import Row, ScoreSearch, as_columns
from sparring.dashboard.run_files import RunFiles, Stamp

# The next fit of the ratings waits this many times as long as the last one took, so that it costs training little.
_REFIT_DELAY_FACTOR = 100
_MAX_REFIT_DELAY_S = 120


class RunView:
    def __init__(self, name: str, files: RunFiles) -> None:
        self.name, self.files = name, files
        self._table_lock, self._scores_lock, self._leagues_lock = (threading.Lock() for _ in range(3))
        self._last_table: dict[str, Any] = {}
        self._table_key = (0, "")
        self._scores = ScoreSearch()
        self._leagues: list[ModeLeague] = []
        self._best: str | None = None
        self._fitted_stamp: Stamp = None
        self._next_fit_at = 0.0

    def preload(self) -> None:
        """Does the slow parts while the browser is still loading the page."""
        with _collect_errors([]):
            self.metrics()
            self.leagues()

    def stamp(self) -> int:
        """A number that changes when there is something new to show. It reads no file."""
        folder = self.files.folder
        stamps = map(self.files.stamp, (folder.config, folder.metrics, folder.status, folder.replays))
        return zlib.crc32(repr([*stamps, self._league_stamp(), self.files.is_training()]).encode())

    def parts(self, known: Collection[str] = ()) -> dict[str, Any]:
        """The parts of the page. Each has a `digest`, and a `value` unless the digest is in `known`."""
        with self._scores_lock:
            parts = self._read_parts()
        digests = {name: f"{name}{zlib.crc32(json.dumps(value).encode())}" for name, value in parts.items()}
        return {
            name: {"digest": digest} | ({} if digest in known else {"value": parts[name]})
            for name, digest in digests.items()
        }

    def metrics(self, after: str = "", within: tuple[str, float, float] | None = None) -> dict[str, Any]:
        """The rows since the bookmark `after` if it is still valid, or else all. `within` is an axis and its range."""
        with self.files.metrics() as file:
            start, stop = file.around(*within) if within else (0, file.end)
            known = file.offset_of(after)
            if known is not None and known <= stop and not (added := file.table(known, stop))["sampled"]:
                return added | {"adds": True, "bookmark": file.bookmark(stop)}
            with self._table_lock:
                if (key := (start, file.bookmark(stop))) != self._table_key:
                    self._last_table, self._table_key = file.table(start, stop), key
                return self._last_table | {"adds": False, "bookmark": key[1]}

    def leagues(self) -> list[ModeLeague]:
        path = self.files.folder.database
        with self._leagues_lock:
            if (stamp := self._league_stamp()) != self._fitted_stamp:
                began = time.thread_time()
                self._leagues, self._best = read_leagues(path) if self.files.has(path) else ([], None)
                self._fitted_stamp = stamp
                delay_s = min(_MAX_REFIT_DELAY_S, _REFIT_DELAY_FACTOR * (time.thread_time() - began))
                self._next_fit_at = time.monotonic() + delay_s
            return self._leagues

    def _league_stamp(self) -> Stamp:
        is_waiting = time.monotonic() < self._next_fit_at and self.files.is_training()
        return self._fitted_stamp if is_waiting else self.files.stamp(self.files.folder.database)

    def _read_parts(self) -> dict[str, Any]:
        folder, training = self.files.folder, self.files.is_training()
        problems = self.files.problems()
        config = self._read_shareable(folder.config, folder.read_config, problems)
        status = self._read_shareable(folder.status, folder.read_status, problems)
        first: list[Row] = []
        recent: list[Row] = []
        has_more_scores = False  # if so, the page asks again at once
        with _collect_errors(problems), self.files.metrics() as file:
            first, recent = file.first_rows(FIRST_ROWS), file.last_rows(RECENT_ROWS)
            has_more_scores = self._scores.catch_up(file)
        with _collect_errors(problems):
            self.leagues()
        leagues = self._leagues
        trends, outcomes = {own.mode: own.trend for own in leagues}, {own.mode: own.outcomes for own in leagues}
        workers = status.pop("workers", None)
        return {
            "status": status | {"training": training, "best": self._best},
            "workers": [own for own in workers if isinstance(own, dict)] if isinstance(workers, list) else [],
            "config": config,
            "headline": asdict(headline_of(leagues[0].trend if leagues else Trend(), training=training)),
            "warnings": [asdict(warning) for warning in diagnose(RunStats(first, recent, trends, outcomes))],
            "problems": problems,
            "league": [{"mode": own.mode, "versions": own.versions, "fixed": own.fixed} for own in leagues],
            "scores": {"columns": as_columns(self._scores.rows), "complete": not has_more_scores},
            "replays": self.files.replays(),
        }

    def _read_shareable(self, path: Path, read: Callable[[], dict[str, Any]], problems: list[str]) -> dict[str, Any]:
        with _collect_errors(problems):
            if self.files.has(path):
                return shareable(read())
        return {}


@contextmanager
def _collect_errors(problems: list[str]) -> Iterator[None]:
    """Adds an error to `problems`, so that one unreadable file does not hide the others."""
    try:
        yield
    except (SparringError, OSError) as error:
        problems.append(str(error))
