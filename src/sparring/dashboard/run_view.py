"""All that the page shows of one run. It is read again only when its files change."""

import json
import os
import shlex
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
from sparring.dashboard.best import Best
from sparring.dashboard.damage import damaged_files
from sparring.dashboard.diagnostics import FIRST_ROWS, RECENT_ROWS, UNREADABLE, RunStats, diagnose, headline_of
from sparring.dashboard.extremes import Extremes
from sparring.dashboard.league import ModeLeague, Trend, read_leagues
from sparring.dashboard.rows import Row, ScoreSearch, as_columns
from sparring.dashboard.run_files import RunFiles, Stamp
from sparring.league.plan import RANDOM

# The next fit of the ratings waits this many times as long as the last one took, so that it costs training little.
_REFIT_DELAY_FACTOR = 100
_MAX_REFIT_DELAY_S = 120


class RunView:
    def __init__(self, name: str, files: RunFiles) -> None:
        self.name, self.files = name, files
        self._table_lock, self._scores_lock, self._leagues_lock = (threading.Lock() for _ in range(3))
        self._last_table: dict[str, Any] = {}
        self._table_key = (0, "")
        self._scores, self._extremes = ScoreSearch(), Extremes()
        self._leagues: list[ModeLeague] = []
        self._best: Best | None = None
        self._fitted_stamp: Stamp = (-1, -1)  # no file has it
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
                table = self._last_table | {"adds": False, "bookmark": key[1]}
            return table | self._extremes.between(file, start, stop) if table["sampled"] else table

    def leagues(self) -> list[ModeLeague]:
        path = self.files.folder.database
        with self._leagues_lock:
            if (stamp := self._league_stamp()) != self._fitted_stamp:
                began = time.thread_time()
                self._leagues, self._best, has_begun = [], None, self.files.has_snapshots()
                if self.files.has(path):
                    self._leagues, self._best = read_leagues(path, has_begun=has_begun)
                elif has_begun and not os.path.lexists(path):
                    raise SparringError(
                        f"{path.name} is missing; `sparring resume` rebuilds it from the run's snapshots"
                    )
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
        has_more_scores = ends_mid_row = False  # with more scores to find, the page asks again at once
        known = len(problems)
        with _collect_errors(problems), self.files.metrics() as file:
            first, recent = file.first_rows(FIRST_ROWS), file.last_rows(RECENT_ROWS)
            has_more_scores, ends_mid_row = self._scores.catch_up(file), file.ends_mid_row
        replays, bad_replays = self.files.replays()
        last_row = recent[-1] if recent else {}
        damaged = damaged_files(self.files, status, last_row, ends_mid_row=ends_mid_row, replays=bad_replays)
        if len(problems) > known:  # it has its own message
            damaged.pop("metrics", None)
        headline = UNREADABLE
        with _collect_errors(problems):
            headline = headline_of(next((own.trend for own in self.leagues()), Trend()), training=training)
        leagues, best = self._leagues, self._best
        trends, outcomes = {own.mode: own.trend for own in leagues}, {own.mode: own.outcomes for own in leagues}
        workers = status.pop("workers", None)
        return {
            "status": status | {"training": training, "best": best and best.name, "damaged": list(damaged)},
            "best": best and asdict(best) | {"commands": self._commands(best.name, contested=bool(leagues))},
            "workers": [own for own in workers if isinstance(own, dict)] if isinstance(workers, list) else [],
            "config": config,
            "headline": asdict(headline),
            "warnings": [asdict(warning) for warning in diagnose(RunStats(first, recent, trends, outcomes))],
            "problems": [*problems, *damaged.values()],
            "league": [{"mode": own.mode, "versions": own.versions, "fixed": own.fixed} for own in leagues],
            "scores": {"columns": as_columns(self._scores.rows), "complete": not has_more_scores},
            "replays": replays,
        }

    def _commands(self, version: str, *, contested: bool) -> dict[str, str]:
        player = shlex.quote(os.fsencode(f"{Path(self.files.given_path)}@{version}").decode(errors="replace"))
        return {
            "Watch it": f"sparring watch {player} {RANDOM if contested else player}",
            "Play with it, if the game takes a person": f"sparring watch human {player}",
            "Export it": f"sparring export {player} --format onnx --out {version}.onnx",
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
