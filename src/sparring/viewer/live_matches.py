"""Plays matches to be watched, one at a time and frame by frame. Sides alternate, and the results are counted."""

import itertools
import os
import secrets
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import GameError, SparringError
from sparring.core.scores import duel_scores
from sparring.evaluation.capture import LiveMatch
from sparring.evaluation.following import Follower
from sparring.evaluation.seating import choose_game, load_players, open_runner
from sparring.games.registry import played_on
from sparring.league.plan import RANDOM
from sparring.players.loading import Player
from sparring.replays.records import Record
from sparring.rollout.controllers import SeatedPlayer
from sparring.rollout.runner import MatchRunner

HUMAN = "human"
MAX_ABORTS_IN_A_ROW = 5


@dataclass
class Results:
    """Wins and losses are the first player's."""

    first: str
    second: str
    played_on: str
    matches: int = 0
    wins: int = 0
    draws: int = 0
    losses: int = 0
    chips: float | None = None  # that it has won in all, in a game such as poker

    def add(self, score: float) -> None:
        self.matches += 1
        self.wins += score == 1
        self.draws += score == 0.5
        self.losses += score == 0


@dataclass(frozen=True)
class CurrentMatch:
    """Iterating over `frames` plays the match."""

    live: LiveMatch
    frames: Iterator[Record]
    human_seat: int | None
    first_team: int  # the first player's, if there are two teams


class LiveMatches:
    def __init__(
        self,
        runner: MatchRunner,
        players: Sequence[Player],
        seated_players: Sequence[SeatedPlayer],
        table: Mapping[str, Any],
        mode: int,
        human_index: int | None,
        stop: threading.Event,
    ) -> None:
        self.runner, self.table, self.mode, self.stop = runner, table, mode, stop
        self.seated_players = list(seated_players)
        self.teams = list(runner.spec.modes.values())[mode].teams
        self.human_index = human_index  # 0 if the first player is human, and 1 if the second is
        first, second = _short_names([player.name for player in players])
        first, second = "you" if human_index == 0 else first, "you" if human_index == 1 else second
        self.results = Results(first, second, played_on(table))
        self._followers = [Follower(player.name, player.agent) if player.agent else None for player in players]
        self._aborts = 0

    def start(self, by_seat: Sequence[SeatedPlayer], viewpoint: int | None) -> LiveMatch:
        """`viewpoint` is the seat for which scenes are drawn, or None for a spectator."""
        return LiveMatch(
            self.runner, by_seat, self.mode, game=self.table["name"], viewer_seat=viewpoint, stop=self.stop
        )

    def play(self, count: int | None) -> Generator[CurrentMatch, None, None]:
        """Yields matches until `count` have ended or `stop` is set. Taking the next one aborts an unfinished one."""
        while not self.stop.is_set() and self.results.matches != count:
            if self._aborts == MAX_ABORTS_IN_A_ROW:
                raise GameError(f"the game aborted {self._aborts} matches in a row; `sparring check` tests a game")
            # The first player has the team `side`. If there is a human, they have one seat of that team instead.
            seated_players, index = self._newest_entrants(), self.human_index or 0
            side = (self.results.matches + index) % (max(self.teams) + 1)
            seats = [seat for seat, team in enumerate(self.teams) if team == side]
            seats, human_seat = (seats, None) if self.human_index is None else (seats[:1], seats[0])
            by_seat = [seated_players[index if seat in seats else 1 - index] for seat in range(len(self.teams))]
            with closing(self.start(by_seat, human_seat)) as live:
                yield CurrentMatch(live, self._count_result(live, side), human_seat, side ^ index)

    def _newest_entrants(self) -> list[SeatedPlayer]:
        seated_players, names = [], (self.results.first, self.results.second)
        for seated, follower, name in zip(self.seated_players, self._followers, names, strict=True):
            if follower:
                follower.refresh()
            steps = f" ({_format_steps(follower.steps)} steps)" if follower and follower.steps is not None else ""
            seated_players.append(replace(seated, name=name + steps))
        return seated_players

    def _count_result(self, live: LiveMatch, side: int) -> Iterator[Record]:
        for frame in live:
            if outcome := frame.get("outcome"):
                ranks = outcome["ranks"]  # empty if the match was aborted
                self._aborts = 0 if ranks else self._aborts + 1
                if ranks:
                    opponent = (side + 1 + self.results.matches // len(ranks) % max(1, len(ranks) - 1)) % len(ranks)
                    score = duel_scores(np.array([ranks]), np.array([side]), np.array([opponent])).item()
                    self.results.add(1 - score if self.human_index == 1 else score)
                if chips := outcome.get("chips"):
                    won = -chips[side] if self.human_index == 1 else chips[side]
                    self.results.chips = (self.results.chips or 0) + won
            yield frame


@contextmanager
def open_live_matches(
    names: Sequence[str],
    stop: threading.Event,
    *,
    game: str | None,
    seed: int | None,
    mode: str | None,
    greedy: bool,
    settings: Mapping[str, Any],
    search: int | None = None,
    allow_changed_code: bool = False,
) -> Iterator[LiveMatches]:
    """Loads the players and the game. `random` stands in for `human` until a `HumanPlayer` replaces it."""
    if names.count(HUMAN) > 1:
        raise SparringError("only one of the two players can be human; give a run, scripted or random as the other")
    if seed is None:  # a person should not be dealt the same cards every time
        seed = secrets.randbits(32) if HUMAN in names else 0
    players = load_players([RANDOM if name == HUMAN else name for name in names], game, settings)
    searcher = int(names[0] == HUMAN)
    players[searcher] = players[searcher].searching(search)
    table = choose_game(players, game, settings, allow_changed_code)
    with open_runner(players, table, 1, seed, mode, greedy, captured=True, source=game) as opened:
        runner, seated_players, index = opened
        yield LiveMatches(
            runner, players, seated_players, table, index, names.index(HUMAN) if HUMAN in names else None, stop
        )


def _short_names(names: Sequence[str]) -> list[str]:
    """The shortest endings that tell the paths apart, so that a stream or a video does not show a machine's folders."""
    paths = [Path(os.path.abspath(name) if os.path.exists(name) else name).parts for name in names]
    length = next(n for n in itertools.count(1) if len({path[-n:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-length:]) for path in paths]


def _format_steps(steps: int) -> str:
    if steps < 1e6:
        return f"{steps:,}"
    return f"{steps / 1e6:.1f}M" if steps < 1e9 else f"{steps / 1e9:.3f}B"
