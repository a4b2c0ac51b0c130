"""`sparring serve`: plays for a game that calls over HTTP, without learning."""

import os
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.core.files import Where
from sparring.evaluation.following import Follower
from sparring.evaluation.seating import choose_game, load_players, open_runner
from sparring.games.registry import listening_table
from sparring.rollout.matches import Lineups

REFRESH_EVERY_S = 1


@dataclass(frozen=True)
class Served:
    """The results are None unless there was an opponent."""

    matches: int
    aborted: int
    wins: int | None = None
    draws: int | None = None
    losses: int | None = None


def serve(
    player: str,
    stop: threading.Event,
    *,
    opponent: Where | None = None,
    game: str | None = None,
    seed: int = 0,
    greedy: bool = False,
    settings: Mapping[str, Any] | None = None,
    allow_changed_code: bool = False,
) -> Served:
    """Serves until `stop` is set, and returns the results of `player`. With an opponent, the two alternate sides."""
    names: list[Where] = [player] if opponent is None else [player, opponent]
    players = load_players(names, game, settings)
    table = listening_table(choose_game(players, game, settings, allow_changed_code))
    followers = [Follower(os.fspath(name), own.agent) for name, own in zip(names, players, strict=True) if own.agent]
    counts, started = dict.fromkeys(("matches", "aborted", "wins", "draws", "losses"), 0), 0
    with open_runner(players, table, 1, seed, None, greedy, contested=opponent is not None) as opened:
        runner, seated_players, mode = opened
        numbers = [runner.policy_map.add(seated) for seated in seated_players]
        refreshed_at = time.monotonic()
        while not stop.is_set():
            if len(idle := np.flatnonzero(~runner.running)):
                modes, firsts, seconds = (np.full(len(idle), value) for value in (mode, numbers[0], numbers[-1]))
                sides = (started + np.arange(len(idle))) % runner.team_counts[mode]
                runner.start(idle, Lineups(modes, firsts, seconds, sides, np.ones(len(idle), bool)))
                started += len(idle)
            endings = runner.step()
            scores = endings.scores[~endings.aborted]
            ended = (len(scores), endings.aborted.sum(), *((scores == score).sum() for score in (1, 0.5, 0)))
            counts = {name: count + int(more) for (name, count), more in zip(counts.items(), ended, strict=True)}
            if time.monotonic() - refreshed_at >= REFRESH_EVERY_S:
                refreshed_at = time.monotonic()
                for follower in followers:
                    follower.refresh()
    return Served(**counts) if opponent is not None else Served(counts["matches"], counts["aborted"])
