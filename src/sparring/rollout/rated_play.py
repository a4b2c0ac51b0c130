"""An actor's rated matches: whole series of the plan's evaluation pairings, within a share of its play."""

import hashlib
import math
import secrets
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from sparring.core.report import REPEAT, Result
from sparring.league.plan import EvaluationPairing, Plan
from sparring.rollout.match_hashes import BY_CHANCE
from sparring.rollout.matches import Endings
from sparring.rollout.player_cache import PlayerCache
from sparring.rollout.runner import MatchRunner
from sparring.rollout.series import Series

_SHORTEST, _LONGEST = 4, 64  # matches of a series; otherwise a quarter of those in play
_OVERHEAD = 8  # what a series' forward passes cost at each poll, in steps of a match
_SAVED_POLLS = 1000  # an unused share is saved up for no longer than this
_KEPT = 1000  # uncounted results of a pair


@dataclass
class _Pair:
    games: set[int] = field(default_factory=set)  # fingerprints
    uncounted: list[Result] = field(default_factory=list)
    opening: int = 0


class RatedPlay:
    def __init__(self, runner: MatchRunner, cache: PlayerCache, share: float, rng: np.random.Generator) -> None:
        self._runner, self._cache, self._share, self._rng = runner, cache, share, rng
        self._modes = list(runner.spec.modes)
        self._begun: list[tuple[str, EvaluationPairing, Series]] = []  # oldest first, each with its pair's key
        self._credit = 0.0  # the unused share. It counts steps, because rated matches may be far longer than others
        self._pairs: dict[str, _Pair] = defaultdict(_Pair)  # by key
        self._results: list[Result] = []
        self._most_in_play = 0

    @property
    def players(self) -> list[int]:
        return [player for *_, series in self._begun for player in series.players]

    def fill(self, plan: Plan, *, may_begin: bool) -> None:
        """Call it before each poll. It takes the idle slots that it needs."""
        self._most_in_play = max(self._most_in_play, self._runner.in_play)
        for *_, series in self._begun:
            if len(series.waiting):
                series.fill()
        # Beside training, one series at a time is in full play, so that its cost is known before the next begins.
        is_busy = self._credit < 0 or sum(len(own.slots) + len(own.waiting) for *_, own in self._begun) > self._size / 2
        if plan.contests and may_begin and not (plan.pools and is_busy) and not self._runner.running.all():
            self._begin(self._next_pairing(plan))
        income = self._share * (len(self._runner.running) + _OVERHEAD)
        cost = sum(len(series.slots) + _OVERHEAD for *_, series in self._begun if not series.is_over)
        self._credit = min(self._credit + income - cost, _SAVED_POLLS * income) if plan.pools else 0

    def note(self, endings: Endings) -> None:
        unfinished, kept = set(), []
        for key, pairing, series in self._begun:
            series.note(endings, endings.aborted | endings.human_intervened)
            if series.has_failed:
                self._runner.abort(series.slots)
            elif series.is_over and key not in unfinished:  # in the order that they began, however long each took
                self._report(key, pairing, series)
            else:
                unfinished.add(key)
                kept.append((key, pairing, series))
        self._begun = kept

    def take_results(self) -> list[Result]:
        results, self._results = self._results, []
        return results

    @property
    def _size(self) -> int:
        return min(max(self._most_in_play // 4, _SHORTEST), _LONGEST)

    def _next_pairing(self, plan: Plan) -> EvaluationPairing:
        """After training there is time for few series, so the first pairing, any validation, is not left to chance."""
        if not plan.pools and all(pairing != plan.contests[0] for _, pairing, _ in self._begun):
            return plan.contests[0]
        weights = np.array([pairing.weight for pairing in plan.contests])
        return plan.contests[int(self._rng.choice(len(weights), p=weights / weights.sum()))]

    def _begin(self, pairing: EvaluationPairing) -> None:
        first, second = (
            self._cache.number_of(pairing.first, greedy=pairing.greedy),
            self._cache.number_of(pairing.second),
        )
        if first is None or second is None:
            return
        mode = self._modes.index(pairing.mode)
        key = repr((pairing.mode, sorted((pairing.first, pairing.second)), pairing.greedy))
        teams = int(self._runner.team_counts[mode])
        cycle = teams if teams <= 2 else 2 * teams  # in which each player has had each side equally often
        matches, turn = cycle * math.ceil(self._size / cycle), teams * int(self._rng.integers(teams))
        series = Series(self._runner, (first, second), mode, matches, opening=self._pairs[key].opening, turn=turn)
        self._begun.append((key, pairing, series))
        series.fill()

    def _report(self, key: str, pairing: EvaluationPairing, series: Series) -> None:
        """Reports one result for each distinct game that the pair has played, taking results in the order of play.

        To drop just the repeats would overrate the rare slips of a player who nearly always plays the same.
        """
        pair = self._pairs[key]
        pair.opening, new = series.opening_needed(pair.games), series.new_games(pair.games)
        pair.games.update(new)
        played = [
            Result(REPEAT, pairing.mode, pairing.first, pairing.second, side, score, "", pairing.greedy, rewards)
            for side, score, rewards in zip(
                series.sides.tolist(), series.scores.tolist(), self._rewards_by_term(series), strict=True
            )
        ]
        counted, pair.uncounted = (pair.uncounted + played)[: len(new)], (pair.uncounted + played)[len(new) : _KEPT]
        # An id made from the game's hash lets the league recognise a repeat from another actor, or after a resume.
        ids = [secrets.token_hex(12) if game == BY_CHANCE else _name_of(key, game) for game in new]
        self._results += [replace(result, match_id=name) for result, name in zip(counted, ids, strict=True)]
        self._results += played[len(new) :]

    def _rewards_by_term(self, series: Series) -> list[dict[str, float]]:
        """For each match, the terms that have a weight. A game's only term would add nothing to the score."""
        names = list(self._runner.spec.rewards)
        columns = np.flatnonzero(self._runner.rewards.weights).tolist() if len(names) > 1 else []
        return [{names[column]: returns[column] for column in columns} for returns in series.term_returns.tolist()]


def _name_of(key: str, match_hash: int) -> str:
    return hashlib.blake2b(f"{key}{match_hash}".encode(), digest_size=12).hexdigest()
