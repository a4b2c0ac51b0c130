"""Matches to be watched: one at a time and frame by frame, with sides alternating and a tally."""

import itertools
import os
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparring.acting.camera import LiveMatch
from sparring.acting.controllers import Entrant
from sparring.acting.runner import MatchRunner
from sparring.core.errors import GameError, SparringError
from sparring.core.scores import team_scores
from sparring.league.plan import RANDOM
from sparring.league.players import Player
from sparring.replays.records import Record
from sparring.training.following import Follower
from sparring.training.matches import choose_game, load_players, seated

HUMAN = "human"
MOST_ABORTS_IN_A_ROW = 5


@dataclass
class Tally:
    """For the first player."""

    first: str
    second: str
    matches: int = 0
    wins: int = 0
    draws: int = 0
    losses: int = 0

    def count(self, score: float) -> None:
        self.matches += 1
        self.wins += score == 1
        self.draws += score == 0.5
        self.losses += score == 0


@dataclass(frozen=True)
class Showing:
    """One match. Taking `frames` plays it."""

    live: LiveMatch
    frames: Iterator[Record]
    person: int | None  # the seat that a person has


class Exhibition:
    def __init__(
        self,
        runner: MatchRunner,
        players: Sequence[Player],
        entrants: Sequence[Entrant],
        table: Mapping[str, Any],
        mode: int,
        person: int | None,
        stop: threading.Event,
    ) -> None:
        self.runner, self.table, self.mode, self.stop = runner, table, mode, stop
        self.entrants = list(entrants)
        self.teams = list(runner.spec.modes.values())[mode].teams
        self.person = person  # which of the two entrants is one
        names = _short_names([player.name for player in players])
        self.tally = Tally(*("you" if place == person else name for place, name in enumerate(names)))
        self._followers = [player.agent and Follower(player.name, player.agent) for player in players]
        self._aborts = 0

    def start(self, by_seat: Sequence[Entrant], eyes: int | None) -> LiveMatch:
        return LiveMatch(self.runner, by_seat, self.mode, game=self.table["name"], eyes=eyes, stop=self.stop)

    def showings(self, matches: int | None) -> Generator[Showing, None, None]:
        """Until `matches` have ended, or `stop`. Asking for the next one aborts the one before, if it still runs."""
        while not self.stop.is_set() and self.tally.matches != matches:
            if self._aborts == MOST_ABORTS_IN_A_ROW:
                raise GameError(f"the game aborted {self._aborts} matches in a row; `sparring check` tests a game")
            side = self.tally.matches % (max(self.teams) + 1)
            places = [int(team != side) for team in self.teams]  # by seat: 0 for the first player, 1 for the second
            person = None
            if self.person is not None:  # the other player also steers the person's team-mates
                person = places.index(self.person)
                places = [self.person if seat == person else 1 - self.person for seat in range(len(places))]
            entrants = self._newest_entrants()
            with closing(self.start([entrants[place] for place in places], person)) as live:
                yield Showing(live, self._counted(live, side), person)

    def _newest_entrants(self) -> list[Entrant]:
        entrants, names = [], (self.tally.first, self.tally.second)
        for entrant, follower, name in zip(self.entrants, self._followers, names, strict=True):
            if follower:
                follower.refresh()
            steps = f" · {_in_words(follower.steps)} steps" if follower and follower.steps is not None else ""
            entrants.append(replace(entrant, name=name + steps))
        return entrants

    def _counted(self, live: LiveMatch, side: int) -> Iterator[Record]:
        for frame in live:
            if outcome := frame.get("outcome"):
                ranks = outcome["ranks"]  # none if it was aborted
                self._aborts = 0 if ranks else self._aborts + 1
                if ranks:
                    self.tally.count(team_scores(np.array([ranks]), np.array([len(ranks)]), np.array([side])).item())
            yield frame


@contextmanager
def exhibition(
    names: Sequence[str],
    stop: threading.Event,
    *,
    game: str | None,
    seed: int,
    mode: str | None,
    greedy: bool,
    settings: Mapping[str, Any],
) -> Iterator[Exhibition]:
    """Where a name is `human`, `random` holds the place until the caller puts a person there."""
    if names.count(HUMAN) > 1:
        raise SparringError("only one of the two players can be human; give a run, scripted or random as the other")
    players = load_players([RANDOM if name == HUMAN else name for name in names], game, settings)
    table = choose_game(players, game, settings)
    with seated(players, table, 1, seed, mode, greedy, filmed=True) as (runner, entrants, index):
        yield Exhibition(runner, players, entrants, table, index, names.index(HUMAN) if HUMAN in names else None, stop)


def _short_names(names: Sequence[str]) -> list[str]:
    """The ends of the paths, as much as tells them apart: a stream or a video should not show a machine's folders."""
    paths = [Path(os.path.abspath(name) if os.path.exists(name) else name).parts for name in names]
    length = next(n for n in itertools.count(1) if len({path[-n:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-length:]) for path in paths]


def _in_words(steps: int) -> str:
    if steps < 1e6:
        return f"{steps:,}"
    return f"{steps / 1e6:.1f}M" if steps < 1e9 else f"{steps / 1e9:.3f}B"
