"""Where a run's time goes: by part of the work always, and by function when that is asked for."""

import cProfile
import re
import threading
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from sparring.core.stopwatch import STOPWATCH, Laps, Part
from sparring.training.profile_text import ACTORS, TRAINER, profile_text

_KEPT_FUNCTIONS = 60  # of each sample


class Sample(BaseModel):
    """One process's time since its last sample."""

    parts: Laps
    functions: dict[str, float] = {}  # seconds of the clock in each, without those that it calls


class Sampler:
    def __init__(self, *, by_function: bool) -> None:
        self._profiler = cProfile.Profile() if by_function else None
        STOPWATCH.take()
        if self._profiler:
            self._profiler.enable()

    def take(self) -> Sample:
        seconds: Counter[str] = Counter()
        if self._profiler:
            self._profiler.disable()
            for entry in self._profiler.getstats():
                seconds[_name_of(entry.code)] += entry.inlinetime  # type: ignore[assignment]
            self._profiler.clear()
            self._profiler.enable()
        return Sample(parts=STOPWATCH.take(), functions=dict(seconds.most_common(_KEPT_FUNCTIONS)))

    def close(self) -> None:
        if self._profiler:
            self._profiler.disable()


class Profile:
    """Adds up the samples of the trainer and its local actors, from any thread."""

    def __init__(self, cores: int, *, by_function: bool) -> None:
        self.by_function = by_function
        self._cores = cores
        self._lock = threading.Lock()
        self._recent: dict[str, float] = {}
        self.restart()

    def restart(self) -> None:
        """Starting up says nothing about the run."""
        with self._lock:
            self._parts: dict[str, Laps] = {ACTORS: {}, TRAINER: {}}
            self._functions: dict[str, Counter[str]] = {ACTORS: Counter(), TRAINER: Counter()}

    def add(self, process: str, sample: Sample) -> None:
        with self._lock:
            self._functions[process].update(sample.functions)
            for part, (clock_s, cpu_s) in sample.parts.items():
                earlier = self._parts[process].get(part, (0, 0))
                self._parts[process][part] = earlier[0] + clock_s, earlier[1] + cpu_s
                busy = Part.REPORTS if part == Part.WAITING else part  # threads read reports while the main one waits
                self._recent[busy] = self._recent.get(busy, 0) + cpu_s

    def take_figures(self, seconds: float) -> dict[str, float]:
        """The cores that each part has kept busy since the last call, `seconds` ago."""
        with self._lock:
            recent, self._recent = self._recent, {}
        figures = {f"time/{part}": recent.get(part, 0) / seconds for part in Part if part != Part.WAITING}
        return figures | {"time/unused": max(0, self._cores - sum(figures.values()))}

    def report(self, steps: int) -> str:
        """Of all since the restart, in which `steps` were learned from."""
        with self._lock:
            return profile_text(self._parts, self._functions, steps)


def _name_of(code: object) -> str:
    if isinstance(code, str):  # written in C
        return re.sub(r"^<(?:built-in method )?(.*)>$", r"\1", code)
    path = Path(code.co_filename)  # type: ignore[attr-defined]
    return f"{code.co_qualname} ({'/'.join(path.parts[-2:])}:{code.co_firstlineno})"  # type: ignore[attr-defined]
