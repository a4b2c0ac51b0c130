"""How many local actors a run has. With `actors = "auto"` it starts with a few, and adds more while the learner waits.

Actors that the learner cannot keep up with gain nothing: they take its cores, and their steps are older when it learns
from them. None is ever ended, since one that is not needed only waits for room in the queue.
"""

import math
import os
import time
from collections.abc import Callable

from sparring.config.settings import Config
from sparring.games.registry import actors_for, options_of

_FIRST_ACTORS = 4
_WINDOW_S = 2
_WAITING_SHARE = 0.1  # of the learner's time, above which actors are added


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def most_actors(config: Config) -> int:
    wanted = 1 if config.single_process else usable_cores() if config.actors is None else config.actors
    return actors_for(config.game, wanted)


class ActorCount:
    def __init__(self, config: Config, clock: Callable[[], float] = time.monotonic) -> None:
        self._most, self._clock = most_actors(config), clock
        options = options_of(config.game)
        # Servers, and Doom's cores, are dealt out to the actors once.
        may_grow = config.actors is None and options.share(0, self._most) == options
        self.wanted = min(self._most, _FIRST_ACTORS) if may_grow else self._most
        self._began, self._waited_s = clock(), 0.0

    def add_wait(self, seconds: float, *, all_started: bool) -> None:
        """The learner has waited this long for a batch. That says nothing while some actor is still starting."""
        now, self._waited_s = self._clock(), self._waited_s + seconds
        if all_started and now - self._began < _WINDOW_S:
            return
        if all_started and (share := self._waited_s / (now - self._began)) > _WAITING_SHARE:
            # Each step at most triples them, because the learner gets slower as it gives up cores.
            self.wanted = min(self._most, math.ceil(self.wanted / max(1 - share, 1 / 3)))
        self._began, self._waited_s = now, 0.0
