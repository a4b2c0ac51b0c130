"""Measures play for the schedules that follow a metric."""

import logging
from collections.abc import Mapping

from sparring.core.report import Counters
from sparring.settings import suggest
from sparring.training.metrics import game_metrics, match_metrics
from sparring.training.state import Progress

log = logging.getLogger(__name__)

_LEAST_MATCHES = 200  # in each measurement. A schedule never moves back, so a lucky few would leave their mark
_PATIENCE = 5  # measurements before a metric is taken to be misspelt


class Curriculum:
    """It counts matches, not seconds as the logged rows do, so that a run in one process repeats exactly."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._counters = Counters()
        self._seen: set[str] = set()
        self._missing: dict[str, int] = {}  # by schedule: measurements that lacked its metric

    def add_play(self, counters: Counters, validation: Mapping[str, float]) -> None:
        if not self._progress.by_metric:
            return
        self._counters.add(counters)
        if self._counters.matches >= _LEAST_MATCHES:
            metrics = game_metrics(self._counters) | match_metrics(self._counters) | dict(validation)
            self._counters = Counters()
            self._progress.advance_by(metrics)
            self._seen |= metrics.keys()
            self._warn_of_missing()

    def _warn_of_missing(self) -> None:
        for key, points in self._progress.by_metric.items():
            self._missing[key] = 0 if points.metric in self._seen else self._missing.get(key, 0) + 1
            if self._missing[key] == _PATIENCE and not points.metric.startswith("validation/"):
                advice = suggest(points.metric, self._seen)
                log.warning("%s waits for %s, which this run has not logged; %s", key, points.metric, advice)
