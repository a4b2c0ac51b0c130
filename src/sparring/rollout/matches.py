"""What a runner is told of matches that start, and tells of those that go on or end. Shapes: M matches, S seats."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from sparring.core.game import Arrays, Setups, Step


@dataclass(frozen=True)
class Lineups:
    """`first` plays team `side` and `second` all others, unless `first_seats` [M, S] deals the seats out."""

    mode: np.ndarray  # [M]
    first: np.ndarray  # [M] the player that is scored, as numbered by `PolicyMap.add`; not who moves first
    second: np.ndarray  # its opponent; the same number in self-play
    side: np.ndarray
    rated: np.ndarray
    first_seats: np.ndarray | None = None
    rival: np.ndarray | None = None  # the team that `side` is scored against; else one of the others, at random
    opening: int = 0  # each seat's first so many actions are random, where the game allows it


@dataclass(frozen=True)
class Endings:
    slots: np.ndarray  # [M]
    aborted: np.ndarray
    scores: np.ndarray  # of team `side`
    human_intervened: np.ndarray  # a person took some seat's action, so the score is not the players' own
    match_hashes: np.ndarray
    returns: np.ndarray  # the mean over all seats, under the weights for rating
    lengths: np.ndarray  # the most decisions of any seat. A bot's are not seen, so the seats are taken to move in turn
    seat_returns: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)), kw_only=True)  # [M, S]
    # [M, R] of a rated match: each weighted reward term, for the mean seat of team `side`.
    term_returns: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)), kw_only=True)
    team_stats: Arrays = field(default_factory=dict, kw_only=True)  # name: [M, 2] of team `side`, and of its rival
    raised: bool = field(default=False, kw_only=True)  # they are all aborted, because the game raised


NO_ENDINGS = Endings(*(np.zeros(0, kind) for kind in (int, bool, float, bool, np.uint64, float, int)))


class MatchObserver(Protocol):
    """Watches matches without changing them. At each call the game is still in the state that the arguments show."""

    def starting(self, slots: np.ndarray, setups: Setups, player_numbers: np.ndarray) -> None: ...  # [M], [M, S]

    def polled(self, step: Step) -> None: ...

    def chosen(self, step: Step, actions: dict[str, Arrays]) -> None: ...  # view, head: [M, S, ...]
