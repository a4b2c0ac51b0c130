"""Decides which rated matches to play, and stores their results.

There is seldom time to rate every version, so one player at a time, the subject, is rated well. The newest snapshot
comes first, and the others follow if there is time.
"""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean

from sparring.core.report import REPEAT, Result
from sparring.core.scores import score_interval
from sparring.league.matchmaking import best_pairing
from sparring.league.plan import RANDOM, EvaluationPairing
from sparring.league.ratings import Ratings, Returns, fit_ratings, return_intervals
from sparring.league.store import LeagueStore


def with_interval(group: str, name: str, value: float, low: float, high: float) -> dict[str, float]:
    """A metric and its 95% interval, under their logged names."""
    return {f"{group}/{name}": value, f"{group}/low": low, f"{group}/high": high}


class Validation:
    """Plays one snapshot at a time, the subject, against fixed opponents on every side."""

    def __init__(self, mode: str, sides: int, opponents: list[str], matches_per_side: int, *, greedy: bool) -> None:
        self.subject: str | None = None
        self._steps = 0  # of the run, when the subject was saved
        self._mode = mode
        self._greedy = greedy
        self._sides = sides
        self._opponents = opponents
        self._matches = matches_per_side
        self._results: dict[tuple[str, int], list[Result]] = defaultdict(list)  # by opponent and side
        self._games: dict[str, set[str]] = defaultdict(set)  # the ids of the matches against each opponent
        self._waiting: list[str] = []
        self._metrics: dict[str, float] = {}
        self.latest_scores: dict[str, float] = {}  # by their metrics' names

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def begin(self, subject: str, steps: int) -> None:
        self.subject, self._steps, self._waiting = subject, steps, list(self._opponents)
        self._results.clear()
        self._games.clear()

    def pairings(self) -> list[EvaluationPairing]:
        first = str(self.subject)
        return [
            EvaluationPairing(mode=self._mode, first=first, second=other, greedy=self._greedy)
            for other in self._waiting
        ]

    def note(self, results: list[Result]) -> None:
        for result in results:
            is_own = (result.first, result.mode, result.greedy) == (self.subject, self._mode, self._greedy)
            if is_own and result.second in self._waiting:
                self._results[result.second, result.side].append(result)
                self._games[result.second].add(result.match_id)
        for opponent in list(self._waiting):
            sides = [self._results[opponent, side] for side in range(self._sides)]
            if min(map(len, sides)) >= self._matches:
                self._waiting.remove(opponent)
                means = [fmean(result.score for result in own) for own in sides]
                score, group = sum(means) / len(means), f"validation/{opponent}"
                interval = score_interval(score, len(self._games[opponent] - {REPEAT}))
                self.latest_scores[f"{group}/score"] = score
                self._metrics |= with_interval(group, "score", score, *interval)
                self._metrics |= {f"{group}/version": int(str(self.subject)[1:]), f"{group}/steps": self._steps}
                self._metrics |= {f"{group}/side{side}": mean for side, mean in enumerate(means)}
                self._metrics |= {
                    f"{group}/reward/{term}": fmean(fmean(one.rewards.get(term, 0) for one in own) for own in sides)
                    for term in sides[0][-1].rewards
                }

    def take_metrics(self) -> dict[str, float]:
        """The metrics for the opponents whose matches were completed since the last call."""
        metrics, self._metrics = self._metrics, {}
        return metrics


ENOUGH_MATCHES = 100  # a player with this many matches counts as well rated
_MAX_SUBJECT_MATCHES = 400  # the most matches that are spent on one subject while a newer snapshot waits
_MAX_REPEATS = 100  # after this many repeated games, a pair is taken to have no new ones


class RatedMode:
    """The evaluation of a mode with several teams, by ratings."""

    def __init__(self, store: LeagueStore, mode: str, target_width: float) -> None:
        self.mode = mode
        self._store, self._target_width = store, target_width
        self._ratings: Ratings | None = None
        self._repeats: Counter[frozenset[str]] = Counter()  # by pair: its repeated games less its new ones

    @property
    def ratings(self) -> Ratings:
        self._ratings = self._ratings or fit_ratings(self._store.records(self.mode), RANDOM)
        return self._ratings

    def record(self, results: list[Result]) -> list[Result]:
        """Stores results, and returns those that were new."""
        new = self._store.add_results(result for result in results if result.match_id != REPEAT)
        self._repeats.update(frozenset((result.first, result.second)) for result in results)
        self._repeats.subtract(2 * [frozenset((result.first, result.second)) for result in new])
        if new:
            self._ratings = None
        return new

    def matches(self) -> dict[str, int]:
        """The number of matches of each player that has a rating."""
        return dict(zip(self.ratings.names, self.ratings.matches.tolist(), strict=True))

    def pairings(self, player: str, active: list[str], slack: float) -> list[EvaluationPairing]:
        """The pairings that `player` needs to narrow its interval to `slack` times the target width.

        `active` is oldest first.
        """
        ratings = self.ratings
        if player not in ratings.places:  # the newest rated player is the best guess at an even match
            rival = [name for name in active if name in ratings.places][-1]
            return [EvaluationPairing(mode=self.mode, first=player, second=rival)]
        place = ratings.places[player]
        is_new = ratings.matches[place] < ENOUGH_MATCHES
        is_wide = 2 * ratings.margins[place] > slack * self._target_width
        if not (is_new or is_wide):
            return []
        spent = {pair for pair, count in self._repeats.items() if count >= _MAX_REPEATS}
        pairing = best_pairing(self.mode, ratings, player, active, spent, own=is_new)
        return [pairing] if pairing else []

    def metrics(self, player: str) -> dict[str, float]:
        place = self.ratings.places[player]
        elo, margin = float(self.ratings.elo[place]), float(self.ratings.margins[place])
        return with_interval(f"rating/{self.mode}", "elo", elo, elo - margin, elo + margin)


class ReturnMode:
    """The evaluation of a mode with one team, by mean return. It has the same methods as `RatedMode`."""

    def __init__(self, store: LeagueStore, mode: str, weights: dict[str, float]) -> None:
        self.mode = mode
        self._store, self._label = store, json.dumps([mode, weights], sort_keys=True)
        self._returns: list[Returns] = store.returns(self._label)

    def record(self, results: list[Result]) -> list[Result]:
        new = self._store.add_returns(results, self._label)
        if new:
            self._returns = self._store.returns(self._label)
        return new

    def matches(self) -> dict[str, int]:
        return {own.name: own.matches for own in self._returns}

    def pairings(self, player: str, active: list[str], slack: float) -> list[EvaluationPairing]:
        is_wanted = self.matches().get(player, 0) < ENOUGH_MATCHES * 2 / slack
        return [EvaluationPairing(mode=self.mode, first=player, second=player)] if is_wanted else []

    def metrics(self, player: str) -> dict[str, float]:
        mean = next(own.mean for own in self._returns if own.name == player)
        return with_interval(f"evaluation/{self.mode}", "return", mean, *return_intervals(self._returns)[player])


class Evaluation:
    def __init__(self, modes: list[RatedMode | ReturnMode]) -> None:
        """The most played mode comes first."""
        self.modes = modes
        self.subject: str | None = None
        self._spent = 0  # matches since the subject was chosen

    def record(self, results: list[Result]) -> list[Result]:
        """Stores results, and returns them all. Those that were not new get `REPEAT` as their id."""
        self._spent += len(results)
        new = {id(r) for own in self.modes for r in own.record([r for r in results if r.mode == own.mode])}
        return [result if id(result) in new else replace(result, match_id=REPEAT) for result in results]

    def pairings(self, snapshots: list[str], others: list[str]) -> list[EvaluationPairing]:
        """The pairings to play next. `others` lists the players that are not snapshots, with the anchor first."""
        active, subject = [*others, *snapshots], self.subject
        if len(snapshots) == 1:  # the untrained snapshot gets one series of matches, as a baseline
            return [] if self.is_rated(snapshots[0]) else self.pairings_for(snapshots[0], active)
        is_due = subject in active and self._spent < _MAX_SUBJECT_MATCHES * len(self.modes)
        if subject and is_due and (needs := self.pairings_for(subject, active)):
            return needs
        for slack in (2, 1):
            for player in (snapshots[-1], *others[1:], *reversed(snapshots[:-1])):
                if needs := self.pairings_for(player, active, slack):
                    if player != subject:
                        self.subject, self._spent = player, 0
                    return needs
        return []

    def pairings_for(self, player: str, active: list[str], slack: float = 2) -> list[EvaluationPairing]:
        return [pairing for own in self.modes for pairing in own.pairings(player, active, slack)]

    def is_rated(self, player: str) -> bool:
        return player in self.modes[0].matches()

    def metrics(self, snapshots: list[str], *, last: bool) -> dict[str, float]:
        """The metrics of the newest well-rated snapshot, which keeps them steady. If `last`, those of the newest."""
        metrics: dict[str, float] = {}
        for own in self.modes:
            matches = own.matches()
            rated = [name for name in reversed(snapshots[-1:] if last else snapshots) if name in matches]
            if rated:
                metrics |= own.metrics(max(rated, key=lambda n: min(matches[n], ENOUGH_MATCHES)))
        return metrics
