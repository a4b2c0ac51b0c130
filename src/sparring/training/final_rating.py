"""Decides how long the last version of a run is rated."""

import logging
import time

from sparring.config.settings import Config
from sparring.games.common.options import REAL_GAME
from sparring.games.registry import is_called_by_game, played_on
from sparring.league.league import League
from sparring.league.plan import EvaluationPairing
from sparring.training.metrics import MetricsAccumulator

log = logging.getLogger(__name__)

# New series may begin for this share of the training time. A single process counts decisions, so that it repeats.
_SHARE = 0.05
_MIN_S, _MOST_S = 2, 60
_MIN_DECISIONS, _MOST_SINGLE_S = 10_000, 30
_IDLE_S = 0.7  # with no decision, play has stopped: each actor reports twice in this time
# Until there is a first rating it goes on, unless nobody plays or the matches fail.
_SILENCE_S, _CALLERS_SILENCE_S = 30, 3
_MOST_ABORTS = 50
_LONGEST_S, _ENDLESS_S = 900, 60  # the latter while no match at all has ended


class FinalRating:
    def __init__(self, league: League, accumulator: MetricsAccumulator, config: Config, session_s: float) -> None:
        self._league, self._accumulator, self._single = league, accumulator, config.single_process
        self._began = self._heard_at = time.monotonic()
        self._first_decisions, self._first_aborts, self._decisions = accumulator.decisions, accumulator.aborted, -1
        self._budget_s = min(max(_SHARE * session_s, _MIN_S), _MOST_S)
        self._budget_decisions = max(_SHARE * accumulator.decisions, _MIN_DECISIONS)
        is_called = is_called_by_game(config.game) and played_on(config.game) == REAL_GAME
        self._silence_s = _CALLERS_SILENCE_S if is_called else _SILENCE_S

    def pairings(self, is_capturing: bool) -> list[EvaluationPairing] | None:
        """The pairings that should begin a series now, or None when rating is over. Call it after new results.

        The match that is being captured for the last replay is played out.
        """
        league, now, decisions = self._league, time.monotonic(), self._accumulator.decisions
        is_playing, self._decisions = decisions > self._decisions, decisions
        self._heard_at = now if is_playing else self._heard_at
        silent_s, wanted = now - self._heard_at, league.closing_pairings()
        if self._single:
            spent, is_idle = (decisions - self._first_decisions) / self._budget_decisions, not is_playing
            spent = max(spent, (now - self._began) / _MOST_SINGLE_S)
        else:
            spent, is_idle = (now - self._began) / self._budget_s, silent_s > _IDLE_S
        if not wanted or (league.newest_is_rated and (spent > 2 or (spent > 1 and is_idle))):
            return [] if is_capturing and not is_idle and now - self._began < 2 * _MOST_S else None
        has_failed = self._accumulator.aborted > self._first_aborts + _MOST_ABORTS
        if (
            has_failed
            or silent_s > self._silence_s
            or now - self._began > (_LONGEST_S if self._accumulator.matches else _ENDLESS_S)
        ):
            log.warning("the last version's rated matches do not finish; `sparring match` can still play it")
            return None
        if spent <= 1:
            return wanted
        return wanted[-1:] if is_idle else []  # the series that have begun are played out, or they would be wasted
