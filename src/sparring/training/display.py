"""Progress on stderr: a live panel in a terminal, and a line now and then anywhere else."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sparring.training.state import RunState

LINE_EVERY_S = 10
_LOSSES = ("policy_loss", "value_loss", "entropy", "kl", "explained_variance")
_MOST_ROWS = 12


def clock_text(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


class _Console(Console):
    """A terminal that has closed, or a pipe that nobody reads any more, must not end a run."""

    def on_broken_pipe(self) -> None:
        self.quiet = True

    def __exit__(self, *arguments: Any) -> None:
        try:
            super().__exit__(*arguments)  # it writes what was printed
        except OSError:
            self.quiet = True


class Display(logging.Handler):
    """Also shows the run's warnings, so that they do not tear the panel."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self._console = _Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        self._figures: dict[str, float] = {}
        self._line_at = 0.0

    def __enter__(self) -> "Display":
        self._console.print(self._title, style="bold", soft_wrap=True)
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(record.getMessage(), style="yellow", soft_wrap=True)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def show(self, state: RunState, fraction: float | None, session_s: float, metrics: Mapping[str, float]) -> None:
        self._figures |= metrics
        headline = f"{clock_text(state.seconds)}  {state.steps:,} steps  {state.steps_per_s:,.0f} steps/s"
        if fraction:
            headline = f"{fraction:4.0%}  {headline}  {clock_text(session_s / fraction - session_s)} left"
        if self._console.is_terminal:
            self._live.update(self._panel(headline, fraction), refresh=True)
        elif state.updates and time.monotonic() >= self._line_at:
            self._line_at = time.monotonic() + LINE_EVERY_S
            strength = "".join(f"  {name} {value}" for name, value in self._strength())
            self._console.print(headline + strength, soft_wrap=True)

    def _panel(self, headline: str, fraction: float | None) -> RenderableType:
        metrics = self._figures
        learner = next((name.rpartition("/")[0] for name in metrics if name.startswith("learner")), "")
        losses = [(name, f"{metrics[key]:.3f}") for name in _LOSSES if (key := f"{learner}/{name}") in metrics]
        rewards = [(name[7:], f"{value:+.5f}") for name, value in metrics.items() if name[:7] == "reward/" and value]
        columns = Table.grid(padding=(0, 3))
        sections = (("Strength", self._strength()), ("Learning", losses), ("Reward a step", rewards))
        columns.add_row(*(_section(title, rows) for title, rows in sections))
        return Group(
            ProgressBar(1, fraction or 0, width=60) if fraction is not None else Text(), Text(headline), columns
        )

    def _strength(self) -> list[tuple[str, str]]:
        rows = []
        for name, value in self._figures.items():
            group, _, last = name.rpartition("/")
            if name.startswith("validation/") and last == "score" and not name.endswith("/reward/score"):
                rows.append((f"vs {group.partition('/')[2]}", f"{value:.2f}"))
            elif name.startswith("rating/") and last == "elo":
                rows.append(
                    (f"Elo {group.partition('/')[2]}", f"{value:.0f} ± {self._figures[f'{group}/high'] - value:.0f}")
                )
            elif name.startswith("evaluation/") and last == "return":
                rows.append(("return", f"{value:.3g} ± {self._figures[f'{group}/high'] - value:.2g}"))
        return sorted(rows)


def _section(title: str, rows: list[tuple[str, str]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold cyan")
    table.add_column(title)
    table.add_column(justify="right")
    for name, value in rows[:_MOST_ROWS]:
        table.add_row(Text(name.replace("_", " ")), Text(value))
    return table
