"""Logs the errors that cost a runner matches, and tells a game with a rare fault from one that is broken."""

import logging
from collections import Counter

import numpy as np

from sparring.core.errors import BrokenGameError, describe, origin

log = logging.getLogger(__name__)

_MOST_ERRORS = 20  # with no match finishing in between
_RARE_POLLS = 1000  # matches that last this long before they raise may simply never end


class ErrorLog:
    def __init__(self, running: np.ndarray, polls: np.ndarray) -> None:
        """`running` and `polls` are the runner's own arrays, by slot."""
        self.last = ""
        self.has_finished = False  # any match, ever
        self.errors = self._lost = self._total_age = self._oldest = 0  # since a match last finished
        self._running, self._polls = running, polls
        self._counts: Counter[str] = Counter()  # by the line that raised

    def raised(self, error: BaseException, slots: np.ndarray) -> None:
        self.last, place = describe(error), origin(error)
        self.errors += 1
        self._lost += len(slots)
        self._total_age += int(self._polls[slots].sum())
        self._oldest = int(self._polls[slots].max(initial=self._oldest))
        self._counts[place] += 1
        count = self._counts[place]
        if str(count).rstrip("0") == "1":  # the 1st, 10th, 100th and so on
            cost = "the match is" if len(slots) == 1 else f"the {len(slots)} matches of that call are"
            times = f" ({count:,} times so far)" if count > 1 else ""
            log.warning("%s; %s aborted%s", self.last, cost, times, extra={"key": f"{place} {count}", "error": error})
        if self.errors >= _MOST_ERRORS and self.has_lost(2 * len(self._running)):
            raise BrokenGameError(self.complaint) from error

    def finished(self) -> None:
        self.has_finished = True
        self.errors = self._lost = self._total_age = self._oldest = 0

    def has_lost(self, matches: int) -> bool:
        """Whether at least `matches` in a row have raised early on, and no running match has lasted longer."""
        is_young = self._total_age < _RARE_POLLS * self._lost
        return self._lost >= matches and is_young and self._polls[self._running].max(initial=0) <= self._oldest

    @property
    def complaint(self) -> str:
        return f"every match fails: {self.last}; fix that, and test the game with `sparring check`"
