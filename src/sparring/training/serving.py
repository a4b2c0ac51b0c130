"""Answers the matches of a game that calls over HTTP, without learning."""

import logging
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparring.acting.runner import Seatings
from sparring.core.errors import SparringError
from sparring.games.registry import listening_table
from sparring.league.players import Player, load_player
from sparring.policy.agent import Agent
from sparring.run.checkpoints import newest_first
from sparring.training.matches import choose_game, load_players, seated

log = logging.getLogger(__name__)
LOOK_EVERY_S = 1


def serve(
    player: str,
    stop: threading.Event,
    *,
    opponent: str | None = None,
    game: str | None = None,
    seed: int = 0,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Until `stop`. With an opponent, the two take turns at each side. The counts are for `player`."""
    names = [player] if opponent is None else [player, opponent]
    players = load_players(names, game, settings)
    table = listening_table(choose_game(players, game, settings))
    followers = [_Follower(name, own.agent) for name, own in zip(names, players, strict=True) if own.agent]
    counts, started = dict.fromkeys(("matches", "aborted", "wins", "draws", "losses"), 0), 0
    with seated(players, table, 1, seed, None, greedy, contested=opponent is not None) as (runner, entrants, mode):
        numbers = [runner.admit(entrant) for entrant in entrants]
        while not stop.is_set():
            if len(idle := np.flatnonzero(~runner.running)):
                modes, firsts, seconds = (np.full(len(idle), value) for value in (mode, numbers[0], numbers[-1]))
                sides = (started + np.arange(len(idle))) % runner.team_counts[mode]
                runner.start(idle, Seatings(modes, firsts, seconds, sides, np.ones(len(idle), bool)))
                started += len(idle)
            endings = runner.step()
            scores = endings.scores[~endings.aborted]
            ended = (len(scores), endings.aborted.sum(), *((scores == score).sum() for score in (1, 0.5, 0)))
            counts = {name: count + int(more) for (name, count), more in zip(counts.items(), ended, strict=True)}
            for follower in followers:
                follower.refresh()
    return counts if opponent is not None else {name: counts[name] for name in ("matches", "aborted")}


class _Follower:
    """Keeps an agent at the newest checkpoint of its run, if its name is that of a local run. No match restarts."""

    def __init__(self, name: str, agent: Agent) -> None:
        self._name, self._agent = name, agent
        self._newest: list[str] = []
        self._due = time.monotonic() + LOOK_EVERY_S

    def refresh(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + LOOK_EVERY_S
        try:
            newest = newest_first(path.name for path in Path(self._name).glob("checkpoints/*"))[:1]
            if newest and newest != self._newest:
                self._newest = newest
                self._take(load_player(self._name))
        except (SparringError, OSError) as error:
            log.warning("%s keeps the weights that it has: %s", self._name, error)

    def _take(self, player: Player) -> None:
        fresh = player.require_agent("serve")
        fresh.require_fit(self._agent.spec, self._name)
        if fresh.settings != self._agent.settings:
            raise SparringError("its network has changed")
        for key, policy in self._agent.policies.items():
            policy.load_state_dict(fresh.policies[key].state_dict())
