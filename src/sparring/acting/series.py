"""A fixed number of rated matches between two players."""

import numpy as np

from sparring.acting.controllers import Entrant
from sparring.acting.runner import MatchRunner, Seatings
from sparring.core.errors import GameError


def play_series(runner: MatchRunner, first: Entrant, second: Entrant, mode: int, matches: int) -> np.ndarray:
    """[matches] the first player's scores. In match `i` it plays team `i` modulo the number of teams.

    Every match that starts is played out, because taking the first to finish would favour short ones. One that aborts
    is played again.
    """
    entrants = runner.cast.admit(first), runner.cast.admit(second)
    scores = np.zeros(matches)
    waiting = np.arange(matches)
    playing = np.zeros(len(runner.running), int)
    aborts = 0
    while len(waiting) or runner.running.any():
        idle = np.flatnonzero(~runner.running)[: len(waiting)]
        if len(idle):
            playing[idle], waiting = waiting[: len(idle)], waiting[len(idle) :]
            modes, firsts, seconds = (np.full(len(idle), value) for value in (mode, *entrants))
            sides = playing[idle] % runner.team_counts[mode]
            runner.start(idle, Seatings(modes, firsts, seconds, sides, np.ones(len(idle), bool)))
        endings = runner.step()
        scores[playing[endings.slots]] = endings.scores
        if endings.aborted.any():
            waiting = np.append(waiting, playing[endings.slots[endings.aborted]])
            aborts += int(endings.aborted.sum())
            if aborts > max(20, matches):
                raise GameError(f"the game aborted {aborts} matches; `sparring check` tests a game")
    for entrant in entrants:
        runner.cast.dismiss(entrant)
    return scores
