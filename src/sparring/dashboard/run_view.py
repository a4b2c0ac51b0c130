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
from sparring.dashboard.ladder import Ladder, Trend, read_ladders
from sparring.dashboard.rows import Row, as_columns
from sparring.dashboard.run_files import RunFiles, Stamp
from sparring.dashboard.scores import Scores
from sparring.dashboard.symptoms import FIRST_ROWS, RECENT_ROWS, Evidence, diagnose
from sparring.dashboard.verdict import verdict_on

_REST_FACTOR = 100  # after fitting ratings it rests this many times as long, so a large league costs training little
_LONGEST_REST_S = 120


class RunView:
    def __init__(self, name: str, files: RunFiles) -> None:
        self.name, self.files = name, files
        self._table_lock, self._scores_lock, self._ladders_lock = (threading.Lock() for _ in range(3))
        self._last_table: dict[str, Any] = {}
        self._table_stretch = (0, "")
        self._scores = Scores()
        self._ladders: list[Ladder] = []
        self._best: str | None = None
        self._ladders_stamp: Stamp = None
        self._ladders_due = 0.0

    def read_ahead(self) -> None:
        """Does the slow parts while the browser is still loading the page."""
        with _noting([]):
            self.metrics()
            self.ladders()

    def stamp(self) -> int:
        """A number that changes when there is something new to show. It reads no file."""
        folder = self.files.folder
        stamps = map(self.files.stamp, (folder.config, folder.metrics, folder.status, folder.replays))
        return zlib.crc32(repr([*stamps, self._league_stamp(), self.files.is_training()]).encode())

    def parts(self, known: Collection[str] = ()) -> dict[str, Any]:
        """Each has a `digest`, and a `value` unless the digest is among those that the page already knows."""
        with self._scores_lock:
            parts = self._read_parts()
        digests = {name: f"{name}{zlib.crc32(json.dumps(value).encode())}" for name, value in parts.items()}
        return {
            name: {"digest": digest} | ({} if digest in known else {"value": parts[name]})
            for name, digest in digests.items()
        }

    def metrics(self, after: str = "", within: tuple[str, float, float] | None = None) -> dict[str, Any]:
        """The rows since the bookmark `after` if it still holds, and else all. `within` is an axis and its range."""
        with self.files.metrics() as file:
            start, stop = file.around(*within) if within else (0, file.end)
            known = file.offset_of(after)
            if known is not None and known <= stop and not (added := file.table(known, stop))["sampled"]:
                return added | {"adds": True, "bookmark": file.bookmark(stop)}
            with self._table_lock:
                if (stretch := (start, file.bookmark(stop))) != self._table_stretch:
                    self._last_table, self._table_stretch = file.table(start, stop), stretch
                return self._last_table | {"adds": False, "bookmark": stretch[1]}

    def ladders(self) -> list[Ladder]:
        path = self.files.folder.database
        with self._ladders_lock:
            if (stamp := self._league_stamp()) != self._ladders_stamp:
                began = time.thread_time()
                self._ladders, self._best = read_ladders(path) if self.files.has(path) else ([], None)
                self._ladders_stamp = stamp
                rest_s = min(_LONGEST_REST_S, _REST_FACTOR * (time.thread_time() - began))
                self._ladders_due = time.monotonic() + rest_s
            return self._ladders

    def _league_stamp(self) -> Stamp:
        is_resting = time.monotonic() < self._ladders_due and self.files.is_training()
        return self._ladders_stamp if is_resting else self.files.stamp(self.files.folder.database)

    def _read_parts(self) -> dict[str, Any]:
        folder, training = self.files.folder, self.files.is_training()
        problems = self.files.problems()
        config = self._read_shareable(folder.config, folder.read_config, problems)
        status = self._read_shareable(folder.status, folder.read_status, problems)
        first: list[Row] = []
        recent: list[Row] = []
        has_more_scores = False  # the page asks again at once while it has
        with _noting(problems), self.files.metrics() as file:
            first, recent = file.first_rows(FIRST_ROWS), file.last_rows(RECENT_ROWS)
            has_more_scores = self._scores.catch_up(file)
        with _noting(problems):
            self.ladders()
        ladders = self._ladders
        trends, outcomes = {own.mode: own.trend for own in ladders}, {own.mode: own.outcomes for own in ladders}
        workers = status.pop("workers", None)
        return {
            "status": status | {"training": training, "best": self._best},
            "workers": [own for own in workers if isinstance(own, dict)] if isinstance(workers, list) else [],
            "config": config,
            "verdict": asdict(verdict_on(ladders[0].trend if ladders else Trend(), training=training)),
            "warnings": [asdict(symptom) for symptom in diagnose(Evidence(first, recent, trends, outcomes))],
            "problems": problems,
            "league": [{"mode": own.mode, "versions": own.versions, "fixed": own.fixed} for own in ladders],
            "scores": {"columns": as_columns(self._scores.rows), "complete": not has_more_scores},
            "replays": self.files.replays(),
        }

    def _read_shareable(self, path: Path, read: Callable[[], dict[str, Any]], problems: list[str]) -> dict[str, Any]:
        with _noting(problems):
            if self.files.has(path):
                return shareable(read())
        return {}


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    """One file that cannot be read does not hide the others."""
    try:
        yield
    except (SparringError, OSError) as error:
        problems.append(str(error))
