"""Gives the learner the cores that actors leave free, for as long as that helps."""

import statistics
import time
from collections import deque
from collections.abc import Callable

import torch

_MOST_THREADS = 8
_TRIAL_PASSES = 3
_WORTHWHILE_SHARE = 0.85  # of one thread's time. Idle threads spin, and so take time from actors
_PAUSE = 50  # times what a slow pass lost
_LONGEST_PAUSE_S = 60


class ThreadCount:
    """Threads wait for each other at every operation, so where another program holds a core, two are many times
    slower than one. Passes are timed, and several threads that hardly beat one are given up for a while.
    """

    def __init__(self, free_cores: Callable[[], int], clock: Callable[[], float] = time.monotonic) -> None:
        self._free_cores, self._clock = free_cores, clock
        self._alone_s: deque[float] = deque(maxlen=5)  # the latest passes with one thread
        self._began: float | None = None
        self._paused_until = 0.0

    def before_pass(self) -> None:
        self.after_pass()
        self._began = self._clock()
        may_share = len(self._alone_s) >= _TRIAL_PASSES and self._began >= self._paused_until
        threads = max(1, min(self._free_cores(), _MOST_THREADS)) if may_share else 1
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)

    def after_pass(self) -> None:
        if self._began is None:
            return
        now = self._clock()
        took_s, self._began = now - self._began, None
        if torch.get_num_threads() == 1:
            self._alone_s.append(took_s)
        elif self._alone_s and (lost_s := took_s - _WORTHWHILE_SHARE * statistics.median(self._alone_s)) > 0:
            self._paused_until = now + min(_PAUSE * lost_s, _LONGEST_PAUSE_S)
