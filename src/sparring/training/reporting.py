"""Tells how a run is going: rows of metrics, `status.json`, the terminal's panel and the profile."""

from contextlib import ExitStack, closing

from sparring.core.files import write_atomically
from sparring.league.league import League
from sparring.storage.metrics import MetricsLog
from sparring.training.display import Display
from sparring.training.launch import Launch
from sparring.training.metrics import MetricsAccumulator
from sparring.training.state import Progress
from sparring.training.status import status_of
from sparring.workers.profile import TRAINER, Profile, Sampler


class Reporter:
    def __init__(self, launch: Launch, league: League, display: Display | None, cores: int, stack: ExitStack) -> None:
        self._folder, self._state, self._league, self._display = launch.folder, launch.state, league, display
        self.profile = Profile(cores, by_function=launch.options.profile)
        self.accumulator = MetricsAccumulator(self.profile)
        self._sampler = stack.enter_context(closing(Sampler(by_function=launch.options.profile)))
        self._profiled_from: int | None = None  # the run's steps after this session's first update
        self._logged_steps = 0  # of the last row of metrics, by which the dashboard tells that the file is cut off

    def say(self, text: str) -> None:
        if self._display:
            self._display.say(text)

    def begin_profile(self) -> None:
        """Only the first call counts. It leaves the time of starting up out of the profile."""
        if self._profiled_from is None:
            self._sampler.take()
            self.profile.restart()
            self._profiled_from = self._state.steps

    def write_profile(self) -> None:
        if self.profile.by_function:
            self.profile.add(TRAINER, self._sampler.take())
            text = self.profile.report(self._state.steps - (self._profiled_from or self._state.steps))
            write_atomically(self._folder.logs / "profile.txt", f"{text}\n".encode(), durable=False)
            self.say(text)

    def write_row(
        self, log: MetricsLog, progress: Progress, extra: dict[str, float], *, last: bool
    ) -> dict[str, float]:
        state = self._state
        self.profile.add(TRAINER, self._sampler.take())
        metrics = {"seconds": state.seconds, "updates": state.updates} | extra
        metrics |= self.accumulator.take(last=last) | self._league.metrics(last=last)
        log.write(state.steps, metrics)
        self._logged_steps = state.steps
        self.write_status()
        if self._display:
            self._display.show(state, progress.fraction, progress.session_s, metrics)
        return metrics

    def write_status(self) -> None:
        self._folder.write_status(status_of(self._state) | {"best": self._league.best(), "logged": self._logged_steps})
