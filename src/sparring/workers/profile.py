"""Measures where a run's time goes: always by part of the work, and on request by function."""

import cProfile
import re
import threading
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from sparring.core.stopwatch import STOPWATCH, Part, Timings

ACTORS, TRAINER = "actors", "trainer"
_KEPT_FUNCTIONS = 60  # in each sample
_SHOWN_FUNCTIONS = 12
_ADVICE = {
    Part.GAME: "The game takes most. Add cores or workers, or make its step cheaper.",
    Part.POLICY: "Choosing actions takes most. Raise acting.matches, shrink the network, or set acting.gpu=true.",
    Part.ACTING: "The cost of each round of play takes most. Raise acting.matches, so that a round holds more steps.",
    Part.REPORTS: "Moving experience and weights takes most. Raise ppo.batch_steps.",
    Part.LEARNING: "Learning takes most. Lower ppo.epochs, shrink the network, or use a GPU.",
    Part.BOOKKEEPING: "Bookkeeping takes most. Raise league.snapshot_every and checkpoint_every_s.",
}


class Sample(BaseModel):
    """One process's time since its last sample."""

    parts: Timings
    functions: dict[str, float] = {}  # wall-clock seconds in each function, excluding the functions that it calls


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
        """Discards the samples so far, so that start-up is not counted."""
        with self._lock:
            self._parts: dict[str, Timings] = {ACTORS: {}, TRAINER: {}}
            self._functions: dict[str, Counter[str]] = {ACTORS: Counter(), TRAINER: Counter()}

    def add(self, process: str, sample: Sample) -> None:
        with self._lock:
            self._functions[process].update(sample.functions)
            for part, (clock_s, cpu_s) in sample.parts.items():
                earlier = self._parts[process].get(part, (0, 0))
                self._parts[process][part] = earlier[0] + clock_s, earlier[1] + cpu_s
                busy = Part.REPORTS if part == Part.WAITING else part  # other threads read reports meanwhile
                self._recent[busy] = self._recent.get(busy, 0) + cpu_s

    def take_metrics(self, seconds: float) -> dict[str, float]:
        """The mean number of cores that each part has kept busy since the last call, `seconds` ago."""
        with self._lock:
            recent, self._recent = self._recent, {}
        metrics = {f"time/{part}": recent.get(part, 0) / seconds for part in Part if part != Part.WAITING}
        return metrics | {"time/unused": max(0, self._cores - sum(metrics.values()))}

    def report(self, steps: int) -> str:
        """The profile as text. `steps` is the number of steps learned from since `restart`."""
        with self._lock:
            return _profile_text(self._parts, self._functions, steps)


def _name_of(code: object) -> str:
    if isinstance(code, str):  # written in C
        return re.sub(r"^<(?:built-in method )?(.*)>$", r"\1", code)
    path = Path(code.co_filename)  # type: ignore[attr-defined]
    return f"{code.co_qualname} ({'/'.join(path.parts[-2:])}:{code.co_firstlineno})"  # type: ignore[attr-defined]


def _profile_text(parts: dict[str, Timings], functions: dict[str, Counter[str]], steps: int) -> str:
    """`parts` and `functions` hold the seconds that the actors and the trainer spent on `steps` steps."""
    if not steps:
        return "The run ended before its second update, so there is no profile; give it longer."
    lines = [f"Where the time went, over the {steps:,} steps after the first update"]
    for process in (ACTORS, TRAINER):
        lines += _part_lines(process, parts[process], steps)
    for process in (ACTORS, TRAINER):
        lines += _function_lines(process, functions[process], _clock_s(parts[process]))
    return "\n".join([*lines, "", _advice(parts[ACTORS], parts[TRAINER])])


def _advice(actors: Timings, trainer: Timings) -> str:
    if not actors and _waiting_share(trainer) > 0.5:
        return "The trainer mostly waits for experience. Add actors or workers."
    # The side that waits less is the bottleneck.
    slower = min((timings for timings in (actors, trainer) if timings), key=_waiting_share)
    working = {Part(part): clock_s for part, (clock_s, _) in slower.items() if part != Part.WAITING}
    return _ADVICE[max(working, key=working.__getitem__)]


def _clock_s(timings: Timings) -> float:
    return sum(clock_s for clock_s, _ in timings.values())


def _waiting_share(timings: Timings) -> float:
    return timings.get(Part.WAITING, (0, 0))[0] / _clock_s(timings)


def _part_lines(process: str, timings: Timings, steps: int) -> list[str]:
    rows = [
        f"  {part:12} {clock_s / _clock_s(timings):13.0%} {cpu_s / steps * 1e6:14,.1f}"
        for part, (clock_s, cpu_s) in sorted(timings.items(), key=lambda item: -item[1][0])
    ]
    return ["", f"{process.capitalize():14} {'share of time':>13} {'CPU us a step':>14}", *rows] if rows else []


def _function_lines(process: str, seconds: Counter[str], total_s: float) -> list[str]:
    rows = [f"  {own_s / total_s:4.0%}  {name}" for name, own_s in seconds.most_common(_SHOWN_FUNCTIONS)]
    return ["", f"Functions that took most of the time of the {process}", *rows] if rows else []
