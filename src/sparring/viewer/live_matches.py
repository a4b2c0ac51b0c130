"""Matches to be watched: one at a time and frame by frame, with sides alternating and a tally."""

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
from sparring.evaluation.seating import choose_game, load_players, seated
from sparring.games.registry import played_on
from sparring.league.plan import RANDOM
from sparring.players.loading import Player
from sparring.replays.records import Record
from sparring.rollout.controllers import Entrant
from sparring.rollout.runner import MatchRunner

HUMAN = "human"
MOST_ABORTS_IN_A_ROW = 5


@dataclass
class Tally:
    """For the first player."""

    first: str
    second: str
    played_on: str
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
        first, second = _short_names([player.name for player in players])
        self.tally = Tally("you" if person == 0 else first, "you" if person == 1 else second, played_on(table))
        self._followers = [Follower(player.name, player.agent) if player.agent else None for player in players]
        self._aborts = 0

    def start(self, by_seat: Sequence[Entrant], eyes: int | None) -> LiveMatch:
        return LiveMatch(self.runner, by_seat, self.mode, game=self.table["name"], eyes=eyes, stop=self.stop)

    def showings(self, matches: int | None) -> Generator[Showing, None, None]:
        """Until `matches` have ended, or `stop`. Asking for the next one aborts the one before, if it still runs."""
        while not self.stop.is_set() and self.tally.matches != matches:
            if self._aborts == MOST_ABORTS_IN_A_ROW:
                raise GameError(f"the game aborted {self._aborts} matches in a row; `sparring check` tests a game")
            # One player has the team `side`: the first, or else a person, who has just one seat of it.
            entrants, place = self._newest_entrants(), self.person or 0
            side = (self.tally.matches + place) % (max(self.teams) + 1)
            seats = [seat for seat, team in enumerate(self.teams) if team == side]
            seats, person = (seats, None) if self.person is None else (seats[:1], seats[0])
            by_seat = [entrants[place if seat in seats else 1 - place] for seat in range(len(self.teams))]
            with closing(self.start(by_seat, person)) as live:
                yield Showing(live, self._counted(live, side), person)

    def _newest_entrants(self) -> list[Entrant]:
        entrants, names = [], (self.tally.first, self.tally.second)
        for entrant, follower, name in zip(self.entrants, self._followers, names, strict=True):
            if follower:
                follower.refresh()
            steps = f" ({_in_words(follower.steps)} steps)" if follower and follower.steps is not None else ""
            entrants.append(replace(entrant, name=name + steps))
        return entrants

    def _counted(self, live: LiveMatch, side: int) -> Iterator[Record]:
        for frame in live:
            if outcome := frame.get("outcome"):
                ranks = outcome["ranks"]  # none if it was aborted
                self._aborts = 0 if ranks else self._aborts + 1
                if ranks:
                    rival = (side + 1 + self.tally.matches // len(ranks) % max(1, len(ranks) - 1)) % len(ranks)
                    score = duel_scores(np.array([ranks]), np.array([side]), np.array([rival])).item()
                    self.tally.count(1 - score if self.person == 1 else score)
            yield frame


@contextmanager
def exhibition(
    names: Sequence[str],
    stop: threading.Event,
    *,
    game: str | None,
    seed: int | None,
    mode: str | None,
    greedy: bool,
    settings: Mapping[str, Any],
    allow_changed_code: bool = False,
) -> Iterator[Exhibition]:
    """Where a name is `human`, `random` holds the place until the caller puts a person there."""
    if names.count(HUMAN) > 1:
        raise SparringError("only one of the two players can be human; give a run, scripted or random as the other")
    if seed is None:  # a person should not be dealt the same cards every time
        seed = secrets.randbits(32) if HUMAN in names else 0
    players = load_players([RANDOM if name == HUMAN else name for name in names], game, settings)
    table = choose_game(players, game, settings, allow_changed_code)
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
