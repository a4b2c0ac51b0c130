"""A sweep's results, as a record, a table and a figure."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.core.files import write_atomically
from sparring.training.sweeps.comparison import Trial, compared, pooled
from sparring.training.sweeps.folder import Grid, Outcome, outcome_of, run_of, value_text
from sparring.training.sweeps.plot import svg_of


@dataclass(frozen=True)
class SweepResult:
    run: str
    measure: str  # "score" against the player `against`, or else "return"
    against: str | None
    trials: list[Trial]  # in the order of the grid
    best: dict[str, Any] | None  # the settings with the highest mean
    conclusion: str
    unfinished: int  # runs that the same command would go on with, apart from those that failed
    csv: str
    plot: str


def result_of(folder: Path, grid: Grid, places: Sequence[int], seeds: Sequence[int]) -> SweepResult:
    """For the combinations at these `places` in the grid."""
    trials, unfinished = [], 0
    for place in places:
        runs = {seed: run_of(folder, place, seed) for seed in seeds}
        outcomes = {seed: own for seed, run in runs.items() if (own := outcome_of(run))}
        started = {seed: str(run) for seed, run in runs.items() if run.exists()}
        trials.append(pooled(grid.combinations[place], outcomes, started, is_score=grid.against is not None))
        unfinished += len(runs) - len(outcomes)
    trials, best, conclusion = compared(trials)
    files = str(folder / "results.csv"), str(folder / "results.svg")
    return SweepResult(
        str(folder), grid.measure, grid.against, trials, best.settings if best else None, conclusion, unfinished, *files
    )


def write_report(result: SweepResult, grid: Grid, seeds: Sequence[int]) -> None:
    text, keys = io.StringIO(), list(result.trials[0].settings)
    rows = csv.writer(text)
    rows.writerow([*keys, "mean", "low", "high", "seeds", "failed", "within_noise", *(f"seed{seed}" for seed in seeds)])
    for trial in result.trials:
        pool = (trial.mean, trial.low, trial.high, len(trial.seeds), len(trial.errors), trial.within_noise)
        rows.writerow([*map(_cell, trial.settings.values()), *pool, *map(trial.seeds.get, seeds)])
    write_atomically(Path(result.csv), text.getvalue().encode())
    curves = [[(outcome_of(Path(run)) or Outcome()).curve for run in trial.runs.values()] for trial in result.trials]
    write_atomically(Path(result.plot), svg_of(grid, result.trials, curves).encode())


def _cell(value: Any) -> str:
    """A spreadsheet would take some texts for formulas."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value_text(value)
