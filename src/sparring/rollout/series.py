"""A fixed number of rated matches between two players. Shapes: N matches of the series, M of them, S seats.

A series counts only when all its matches have ended, because taking the first to finish would favour short ones.
"""

from collections.abc import Callable, Set

import numpy as np

from sparring.core.errors import GameError
from sparring.core.game import Arrays
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.match_hashes import BY_CHANCE
from sparring.rollout.matches import Endings, Lineups
from sparring.rollout.runner import MatchRunner

_LONGEST_OPENING = 8  # random actions of each seat; a third of a match at most, so that skill still decides it
_PROBE_MATCHES = 64  # the first so many matches show whether random openings are needed
_IDLE = -1


class Series:
    """Matches come in pairs. One player takes one team and the other all the rest, and then they change places.

    That is fair to both with any number of teams. Unless `mirrored`, the first player always has the single team.
    """

    def __init__(
        self,
        runner: MatchRunner,
        players: tuple[int, int],
        mode: int,
        matches: int,
        *,
        opening: int = 0,
        mirrored: bool = True,
        turn: int = 0,
    ) -> None:
        """`turn` says where in the cycle of seatings it begins."""
        self.players, self.mode, self.opening, self.aborts = players, mode, opening, 0
        self._runner = runner
        teams, numbers = runner.team_counts[mode], np.arange(matches)
        self._swapped = (numbers % 2 == 1) & mirrored & (teams > 2)
        turns = turn + (numbers // 2 if mirrored and teams > 2 else numbers)
        self._alone = turns % teams
        other = (self._alone + 1 + turns // teams % max(teams - 1, 1)) % teams
        self.sides = np.where(self._swapped, other, self._alone)  # [N] the first player's team that is scored
        self.rivals = np.where(self._swapped, self._alone, other)
        self.scores = np.zeros(matches)  # with one team, returns
        self.match_hashes, self.lengths = np.zeros(matches, np.uint64), np.zeros(matches, int)
        self.seat_returns = np.zeros((matches, runner.spec.seats), np.float32)
        self.term_returns = np.zeros((matches, len(runner.spec.rewards)))  # of the first player
        self.team_stats: Arrays = {}  # name: [N, 2] of the first player's team, and of its rival
        self.waiting = numbers
        self._playing = np.full(len(runner.running), _IDLE)

    @property
    def slots(self) -> np.ndarray:
        """The slots that its matches are running in."""
        return np.flatnonzero(self._playing != _IDLE)

    @property
    def is_over(self) -> bool:
        return not len(self.waiting) and not len(self.slots)

    @property
    def has_failed(self) -> bool:
        return self.aborts > max(20, len(self.scores))

    def fill(self) -> None:
        """Starts as many of its matches as there are idle slots."""
        runner = self._runner
        idle = np.flatnonzero(~runner.running)[: len(self.waiting)]
        if len(idle):
            numbers = self._playing[idle] = self.waiting[: len(idle)]
            self.waiting = self.waiting[len(idle) :]
            modes, firsts, seconds = (np.full(len(idle), value) for value in (self.mode, *self.players))
            first_seats = (runner.seat_teams[modes] == self._alone[numbers, None]) != self._swapped[numbers, None]
            sides, rivals, rated = self.sides[numbers], self.rivals[numbers], np.ones(len(idle), bool)
            runner.start(idle, Lineups(modes, firsts, seconds, sides, rated, first_seats, rivals, self.opening))

    def note(self, endings: Endings, void: np.ndarray) -> None:
        """A match that is `void` [M] is played again."""
        own = self._playing[endings.slots] != _IDLE
        numbers = self._playing[endings.slots[own]]
        self._playing[endings.slots] = _IDLE
        self.scores[numbers] = (endings.scores if self._runner.team_counts[self.mode] > 1 else endings.returns)[own]
        self.match_hashes[numbers], self.lengths[numbers] = endings.match_hashes[own], endings.lengths[own]
        self.seat_returns[numbers], self.term_returns[numbers] = endings.seat_returns[own], endings.term_returns[own]
        for name, values in endings.team_stats.items():
            self.team_stats.setdefault(name, np.zeros((len(self.scores), 2)))[numbers] = values[own]
        if void[own].any():
            self.waiting = np.append(self.waiting, numbers[void[own]])
            self.aborts += 1 if endings.raised else int(void[own].sum())  # one error may cost a whole batch

    def new_games(self, known: Set[int] = frozenset(), among: slice | np.ndarray = slice(None)) -> list[int]:
        """The hash of each match that is new evidence, `among` some or all."""
        hashes = self.match_hashes[among].tolist()
        return [BY_CHANCE] * hashes.count(BY_CHANCE) + sorted(set(hashes) - {BY_CHANCE} - known)

    def opening_needed(self, known: Set[int] = frozenset()) -> int:
        """How many random actions should open a match: 0 unless a third of the first matches were repeats."""
        lengths = self.lengths[:_PROBE_MATCHES]
        if self.opening or 3 * len(self.new_games(known, slice(_PROBE_MATCHES))) > 2 * len(lengths):
            return self.opening
        return min(_LONGEST_OPENING, int(np.median(lengths)) // 3)

    def has_played(self, count: int) -> bool:
        """Whether the first so many matches have ended."""
        return not (self.waiting < count).any() and not (self._playing[self.slots] < count).any()


def play_series(
    runner: MatchRunner,
    first: SeatedPlayer,
    second: SeatedPlayer,
    mode: int,
    matches: int,
    *,
    mirrored: bool = True,
    on_restart: Callable[[], None] | None = None,
) -> Series:
    """With `on_restart`, a series whose first matches repeat each other is begun again, with varied openings."""
    number = runner.policy_map.add(first)
    players = number, number if second is first else runner.policy_map.add(second)
    series = Series(runner, players, mode, matches, mirrored=mirrored)
    while not series.is_over:
        series.fill()
        endings = runner.step()
        series.note(endings, endings.aborted)
        if series.has_failed:
            reason = f"most matches fail: {runner.errors.last}" if endings.raised else ""
            raise GameError(f"{reason or f'the game aborted {series.aborts} matches'}; `sparring check` tests a game")
        if on_restart and len(endings.slots) and series.has_played(_PROBE_MATCHES):
            if opening := series.opening_needed():
                runner.abort(series.slots)
                on_restart()
                series = Series(runner, players, mode, matches, opening=opening, mirrored=mirrored)
            on_restart = None
    for player in set(players):
        runner.policy_map.remove(player)
    return series
