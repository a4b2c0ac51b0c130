"""The dashboard of a sweep: its results so far, and each metric as a band over seeds for each combination."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.dashboard.run_files import RunFiles, Stamp
from sparring.training.sweeps.comparison import band
from sparring.training.sweeps.folder import SWEEP_FILE, Grid, label_of, outcome_of, read_file
from sparring.training.sweeps.report import result_of

_CHARTED = ("match/", "validation/", "rating/", "evaluation/", "reward/", "game/", "learner/", "speed/steps")
_MEASURED = "measured"

Curve = list[tuple[float, float]]


def sweep_view(folder: Path) -> dict[str, Any]:
    if (grid := read_file(folder / SWEEP_FILE, Grid)) is None:
        raise SparringError("the sweep's folder has been moved or deleted")
    result = result_of(folder, grid, range(len(grid.combinations)), grid.seeds)
    charts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, trial in enumerate(result.trials):
        seeds = [_curves_of(Path(run), grid) for run in trial.runs.values()]
        for name in dict.fromkeys(name for curves in seeds for name in curves):
            x, values = band([curves.get(name, []) for curves in seeds])
            if len(x):
                line = {"x": x, "y": values.mean(0), "low": values.min(0), "high": values.max(0)}
                charts[name].append({"trial": number} | {key: own.tolist() for key, own in line.items()})
    names = sorted(charts, key=lambda name: [not name.startswith(prefix) for prefix in (_MEASURED, *_CHARTED)])
    return {
        "title": f"{folder.name}: {grid.game}",
        "measure": grid.measure_text,
        "conclusion": result.conclusion,
        "unfinished": result.unfinished,
        "trials": [asdict(own) | {"label": label_of(own.settings), "runs": len(own.runs)} for own in result.trials],
        "charts": [{"name": grid.measure_text if name == _MEASURED else name, "lines": charts[name]} for name in names],
    }


def _curves_of(run: Path, grid: Grid) -> dict[str, Curve]:
    with suppress(SparringError):  # it has not begun
        files, outcome = RunFiles(str(run)), outcome_of(run)
        curves = _logged_curves(files.folder.path, files.stamp(files.folder.metrics))
        return curves | ({_MEASURED: list(outcome.curve)} if outcome and grid.against else {})
    return {}


@lru_cache(maxsize=1024)
def _logged_curves(run: Path, _: Stamp) -> dict[str, Curve]:
    """The stamp is part of the cache's key, so a file that has changed is read again."""
    with RunFiles(str(run)).metrics() as file:
        columns = file.table(0, file.end)["columns"]
    return {
        name: [(steps, value) for steps, value in zip(columns["steps"], column, strict=True) if value is not None]
        for name, column in columns.items()
        if name.startswith(_CHARTED) and not name.endswith(("/low", "/high", "/version", "/steps"))
    }
