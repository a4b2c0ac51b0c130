"""Fills an actor's idle slots as the plan says, and keeps the outcomes.

Every frozen opponent costs a forward pass of its own. So an actor holds one pairing for each pool, and replaces it only
once the pairing before it has no matches left. At most two are then in play. Shapes: M matches, S seats.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from sparring.config.settings import LeagueSettings
from sparring.core.report import Result, TrainingResults
from sparring.league.plan import Plan
from sparring.rollout.controllers import NOBODY
from sparring.rollout.matches import Endings, Lineups
from sparring.rollout.player_cache import PlayerCache
from sparring.rollout.rated_play import RatedPlay
from sparring.rollout.runner import MatchRunner

# The fewest polls that a pairing is held for. A batch must include many opponents, or the policy overfits each in turn.
HOLD_POLLS = 2
_FEW_IDLE = 1 / 8  # of the matches in play. A start has a fixed cost, so fewer idle slots wait for more
_START_EVERY = 4  # polls, however few are idle
_REMEMBERED_MATCHES = 5000


@dataclass
class _Pairing:
    serial: int
    first: int
    second: int
    drawn_at: int
    previous: int  # the serial of the pairing that it replaced


class Matchmaker:
    def __init__(
        self, runner: MatchRunner, cache: PlayerCache, settings: LeagueSettings, rng: np.random.Generator
    ) -> None:
        self._runner = runner
        self._cache = cache
        self._settings = settings
        self._rng = rng
        self._modes = list(runner.spec.modes)
        self._held: dict[str, _Pairing] = {}
        self._serials = count()
        self._polls = 0
        self._matches_end = False  # if matches never end, a rated one would take its slot from training for good
        slots = len(runner.running)
        self._pairing, self._first, self._second = (np.full(slots, NOBODY) for _ in range(3))
        self._training, self._mixed = np.zeros(slots, bool), np.zeros(slots, bool)
        self._rated = RatedPlay(runner, cache, settings.evaluation, rng)
        self._mode_matches = np.zeros(len(self._modes))
        self._forgotten_steps = np.zeros(len(self._modes))
        self._training_results: dict[tuple[str, str], tuple[int, float]] = {}

    def fill(self, plan: Plan, most: int | None = None) -> None:
        """Training matches start only in the first `most` slots."""
        self._polls += 1
        if not plan.pools and self._training.any():  # training is over, and the last weights need the slots
            self._runner.abort(np.flatnonzero(self._training))
            self._training[:] = False
        self._rated.fill(plan, may_begin=self._matches_end or not plan.pools)
        idle = np.flatnonzero(~self._runner.running[:most])
        if self._polls % _START_EVERY and len(idle) < _FEW_IDLE * self._runner.in_play:
            return
        keys = [key for key, pool in plan.pools.items() if len(idle) and pool.share and self._hold(key, plan)]
        if not keys:
            return
        picks = self._draw([plan.pools[key].share for key in keys], len(idle))
        columns = np.array([(p.serial, p.first, p.second) for p in map(self._held.__getitem__, keys)]).T
        self._pairing[idle], first, second = columns[:, picks]
        mode = self._draw_modes(plan, len(idle))
        side = self._rng.integers(2**31, size=len(idle)) % self._runner.team_counts[mode]
        first_seats = self._deal_seats(idle, mode, side, first != second)
        self._first[idle], self._second[idle], self._training[idle] = first, second, True
        self._runner.start(idle, Lineups(mode, first, second, side, np.zeros(len(idle), bool), first_seats))

    def note(self, endings: Endings) -> None:
        slots, names = endings.slots, self._runner.policy_map.names
        first, second, training = self._first[slots], self._second[slots], self._training[slots]
        self._training[slots], self._matches_end = False, True
        contested = self._runner.team_counts[self._runner.mode[slots]] > 1
        counts_for_win_rate = (
            training
            & ~endings.aborted
            & ~endings.human_intervened
            & ~self._mixed[slots]
            & (first != second)
            & contested
        )
        for serial in np.unique(self._pairing[slots][counts_for_win_rate]):
            rows = np.flatnonzero(counts_for_win_rate & (self._pairing[slots] == serial))
            key = (names[first[rows[0]]], names[second[rows[0]]])
            matches, score = self._training_results.get(key, (0, 0.0))
            self._training_results[key] = (matches + len(rows), score + float(endings.scores[rows].sum()))
        if not training.all():
            self._rated.note(endings)
            self._dismiss_idle_players()

    def take_outcomes(self) -> tuple[list[Result], list[TrainingResults]]:
        training_results, self._training_results = self._training_results, {}
        return self._rated.take_results(), [
            TrainingResults(*pair, *record) for pair, record in training_results.items()
        ]

    def _hold(self, key: str, plan: Plan) -> bool:
        """Draws a new pairing for the pool `key` if one is due. False if it has none."""
        old, pool = self._held.get(key), plan.pools[key]
        if old and (self._polls < old.drawn_at + HOLD_POLLS or (self._pairing[self._training] == old.previous).any()):
            return True
        if old and old.first == old.second and len(pool.opponents) == 1:  # self-play
            return True
        opponent = list(pool.opponents)[self._draw(list(pool.opponents.values()), 1)[0]]
        greedy = bool(self._rng.random() < self._settings.greedy)
        first, second = self._cache.number_of(pool.trainee), self._cache.number_of(opponent, greedy=greedy)
        if first is not None and second is not None:
            self._held[key] = _Pairing(next(self._serials), first, second, self._polls, old.serial if old else NOBODY)
        self._dismiss_idle_players()
        return key in self._held

    def _dismiss_idle_players(self) -> None:
        held = [number for pairing in self._held.values() for number in (pairing.first, pairing.second)]
        self._cache.keep_only([*held, *self._rated.players, *self._second[self._training].tolist()])

    def _draw_modes(self, plan: Plan, matches: int) -> np.ndarray:
        """Shares are of experience, so a mode is drawn by its share over the steps that one of its matches gives."""
        if len(self._modes) == 1:
            return np.zeros(matches, int)
        steps = self._runner.episode_stats.mode_steps - self._forgotten_steps
        if self._mode_matches.sum() > _REMEMBERED_MATCHES:  # matches change length as the policy learns
            self._forgotten_steps += steps / 2
            self._mode_matches /= 2
            steps = steps / 2
        usual = (steps.sum() + 1) / (self._mode_matches.sum() + 1)
        steps_per_match = (steps + usual) / (self._mode_matches + 1)
        shares = np.array([plan.mode_shares.get(name, 0) for name in self._modes])
        # This favours modes that are behind their share. Where matches are long, chance alone would be slow to.
        behind = (shares / shares.sum() * steps.sum() + usual) / (steps + usual)
        modes = self._draw(shares / steps_per_match * np.clip(behind**4, 0.25, 4), matches)
        self._mode_matches += np.bincount(modes, minlength=len(self._modes))
        return modes

    def _deal_seats(self, slots: np.ndarray, mode: np.ndarray, side: np.ndarray, mixable: np.ndarray) -> np.ndarray:
        """[M, S] the seats of the first player."""
        teams = self._runner.seat_teams[mode]
        own = teams == side[:, None]
        self._mixed[slots] = False
        if self._settings.mixed_teams:
            # Shuffling who sits where keeps the number of seats that each player has.
            keys = np.where(teams == NOBODY, np.inf, self._rng.random(teams.shape))
            shuffled = keys.argsort(1).argsort(1) < own.sum(1, keepdims=True)
            mixed = mixable & (own.sum(1) > 1) & (self._rng.random(len(slots)) < self._settings.mixed_teams)
            own[mixed] = shuffled[mixed]
            self._mixed[slots] = mixed
        return own

    def _draw(self, weights: list[float] | np.ndarray, size: int) -> np.ndarray:
        running_sum = np.cumsum(weights)
        return running_sum.searchsorted((1 - self._rng.random(size)) * running_sum[-1])
