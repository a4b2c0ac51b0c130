"""Fills an actor's idle slots as the plan says, and keeps the outcomes.

Every frozen opponent costs a forward pass of its own, so an actor holds one pairing for each pool and one for rated
matches, and draws the next only when the one before has left the table. Shapes: M matches, S seats.
"""

import secrets
from dataclasses import dataclass
from itertools import count

import numpy as np

from sparring.acting.cast import NOBODY
from sparring.acting.roster import Roster
from sparring.acting.runner import Endings, MatchRunner, Seatings
from sparring.core.report import Result, Sparred
from sparring.league.plan import Plan
from sparring.run.config import LeagueSettings

# The least that a pairing is held for. A batch must meet many opponents, or the policy chases each in turn.
HOLD_POLLS, RATED_HOLD_POLLS = 2, 100
_RATED = ""  # the key of the rated pairing, beside the pools' names
_ANY_MODE = -1
_REMEMBERED_MATCHES = 5000


@dataclass
class _Pairing:
    serial: int
    first: int
    second: int
    mode: int
    greedy: bool  # for `first`
    drawn_at: int
    previous: int  # the serial of the pairing that it replaced
    started: int = 0


class Matchmaker:
    def __init__(self, runner: MatchRunner, roster: Roster, settings: LeagueSettings, rng: np.random.Generator) -> None:
        self._runner = runner
        self._roster = roster
        self._settings = settings
        self._rng = rng
        self._modes = list(runner.spec.modes)
        self._held: dict[str, _Pairing] = {}
        self._serials = count()
        self._polls = 0
        slots = len(runner.running)
        self._pairing, self._first, self._second = (np.full(slots, NOBODY) for _ in range(3))
        self._rated, self._mixed, self._greedy = (np.zeros(slots, bool) for _ in range(3))
        self._mode_matches = np.zeros(len(self._modes))
        self._forgotten_steps = np.zeros(len(self._modes))
        self._match_ids = (f"{prefix}-{n}" for prefix in [secrets.token_hex(8)] for n in count())
        self._results: list[Result] = []
        self._sparred: dict[tuple[str, str], tuple[int, float]] = {}

    def fill(self, plan: Plan) -> None:
        self._polls += 1
        idle = np.flatnonzero(~self._runner.running)
        if not len(idle):
            return
        shares = self._shares(plan)
        keys = [key for key, share in shares.items() if share and self._hold(key, plan)]
        if not keys:
            return
        held = [self._held[key] for key in keys]
        picks = self._draw([shares[key] for key in keys], len(idle))
        columns = np.array([(p.serial, p.first, p.second, p.mode, p.greedy) for p in held]).T
        self._pairing[idle], first, second, mode, self._greedy[idle] = columns[:, picks]
        rated = np.array([key == _RATED for key in keys])[picks]
        mode[~rated] = self._draw_modes(plan, int((~rated).sum()))
        turn = self._rng.integers(2**31, size=len(idle))
        if rated.any():  # sides alternate, so that a handful of matches is still fair
            contest = self._held[_RATED]
            turn[rated] = contest.started + np.arange(rated.sum())
            contest.started += int(rated.sum())
        side = turn % self._runner.team_counts[mode]
        first_seats = self._deal_seats(idle, mode, side, ~rated & (first != second))
        self._first[idle], self._second[idle], self._rated[idle] = first, second, rated
        self._runner.start(idle, Seatings(mode, first, second, side, rated, first_seats))

    def note(self, endings: Endings) -> None:
        slots, names = endings.slots, self._runner.cast.names
        first, second = self._first[slots], self._second[slots]
        contested = self._runner.team_counts[self._runner.mode[slots]] > 1
        counted = ~endings.aborted & ~endings.meddled & ~self._mixed[slots] & (first != second) & contested
        if not counted.any():
            return
        rated = counted & self._rated[slots]
        columns = (
            self._runner.mode[slots],
            first,
            second,
            self._runner.side[slots],
            endings.scores,
            self._greedy[slots],
        )
        self._results += [
            Result(next(self._match_ids), self._modes[mode], names[a], names[b], side, score, greedy=greedy)
            for mode, a, b, side, score, greedy in zip(*(column[rated].tolist() for column in columns), strict=True)
        ]
        sparred = counted & ~rated
        for serial in np.unique(self._pairing[slots][sparred]):
            rows = np.flatnonzero(sparred & (self._pairing[slots] == serial))
            key = (names[first[rows[0]]], names[second[rows[0]]])
            matches, score = self._sparred.get(key, (0, 0.0))
            self._sparred[key] = (matches + len(rows), score + float(endings.scores[rows].sum()))

    def take_outcomes(self) -> tuple[list[Result], list[Sparred]]:
        results, self._results = self._results, []
        sparred, self._sparred = self._sparred, {}
        return results, [Sparred(*pair, *record) for pair, record in sparred.items()]

    def _shares(self, plan: Plan) -> dict[str, float]:
        total = sum(pool.share for pool in plan.pools.values())
        rated = 0.0 if not plan.contests else self._settings.evaluation if total else 1.0
        return {key: (1 - rated) * pool.share / total for key, pool in plan.pools.items() if total} | {_RATED: rated}

    def _hold(self, key: str, plan: Plan) -> bool:
        """Draws a new pairing for `key` if one is due. False if it has none."""
        old, running = self._held.get(key), self._runner.running
        least = RATED_HOLD_POLLS if key == _RATED and plan.pools else HOLD_POLLS
        if old and (self._polls < old.drawn_at + least or (self._pairing[running] == old.previous).any()):
            return True
        if old and key != _RATED and old.first == old.second and len(plan.pools[key].opponents) == 1:  # self-play
            return True
        if key == _RATED:
            contest = plan.contests[self._draw([contest.weight for contest in plan.contests], 1)[0]]
            first = self._roster.entrant(contest.first, greedy=contest.greedy)
            second, tested = self._roster.entrant(contest.second), contest.greedy
            mode = self._modes.index(contest.mode)
        else:
            pool = plan.pools[key]
            opponent = list(pool.opponents)[self._draw(list(pool.opponents.values()), 1)[0]]
            greedy = bool(self._rng.random() < self._settings.greedy)
            first, second = self._roster.entrant(pool.trainee), self._roster.entrant(opponent, greedy=greedy)
            mode, tested = _ANY_MODE, False
        if first is not None and second is not None:
            previous, started = (old.serial, old.started) if old else (NOBODY, 0)
            self._held[key] = _Pairing(next(self._serials), first, second, mode, tested, self._polls, previous, started)
        held = [entrant for pairing in self._held.values() for entrant in (pairing.first, pairing.second)]
        self._roster.keep_only([*held, *self._first[running].tolist(), *self._second[running].tolist()])
        return key in self._held

    def _draw_modes(self, plan: Plan, matches: int) -> np.ndarray:
        """Shares are of experience, so a mode is drawn by its share over the steps that one of its matches gives."""
        if len(self._modes) == 1 or not matches:
            return np.zeros(matches, int)
        steps = self._runner.scorekeeper.mode_steps - self._forgotten_steps
        if self._mode_matches.sum() > _REMEMBERED_MATCHES:  # matches change length as the policy learns
            self._forgotten_steps += steps / 2
            self._mode_matches /= 2
            steps = steps / 2
        usual = (steps.sum() + 1) / (self._mode_matches.sum() + 1)
        steps_a_match = (steps + usual) / (self._mode_matches + 1)
        shares = np.array([plan.mode_shares.get(name, 0) for name in self._modes])
        # Where matches are long, chance alone would leave a mode points off its share for a long time.
        behind = (shares / shares.sum() * steps.sum() + usual) / (steps + usual)
        modes = self._draw(shares / steps_a_match * np.clip(behind**4, 0.25, 4), matches)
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
