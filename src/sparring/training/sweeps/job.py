"""Trains and measures one combination with one seed, in a process of its own. That process runs this module."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from sparring.core.errors import SparringError
from sparring.core.masking import masked, redact_output
from sparring.own_code.store import use_code
from sparring.storage.metrics_file import parse_row
from sparring.training.sweeps.folder import SWEEP_FILE, Grid, Outcome, outcome_of, read_file
from sparring.workers.process_setup import exit_with_parent

_CURVE_POINTS, _CURVE_SNAPSHOTS = 100, 8
_SAVING_S = 60


class Job(BaseModel):
    run: Path
    directory: Path  # the working directory, for the paths and modules that the settings name
    game: str
    settings: dict[str, Any]  # they may hold secrets, so a job is never written to a file
    seed: int


def require_folders(job: Job) -> None:
    if not (job.run.parent / SWEEP_FILE).exists() or not job.directory.is_dir():
        raise SparringError(f"it lacks {job.run.parent} or {job.directory}; put them on a drive that all share")


def run_job(job: Job, stop: threading.Event | None = None) -> Outcome | None:
    """Blocks until the job has ended. None if it was stopped, by `stop` or by `KeyboardInterrupt`, and has saved."""
    stop, log_path = stop or threading.Event(), job.run.with_suffix(".log")
    job.run.with_suffix(".json").unlink(missing_ok=True)
    with log_path.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=job.directory,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OMP_NUM_THREADS": "1"},
            process_group=None if sys.platform == "win32" else 0,  # so that it gets each Ctrl-C once, from here
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    try:
        with suppress(OSError), process.stdin as pipe:  # type: ignore[union-attr]
            pipe.write(job.model_dump_json().encode())
        while process.poll() is None and not stop.wait(0.1):
            pass
    finally:
        for wait_s in (0.5, _SAVING_S):  # the second signal skips the rating of its last version
            process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
            with suppress(subprocess.TimeoutExpired):
                process.wait(wait_s)
        process.kill()
        process.wait()
    died = None if stop.is_set() else Outcome(error=f"it ended with code {process.returncode}; see {log_path}")
    return outcome_of(job.run) or died


def _train_and_measure(job: Job, grid: Grid) -> Outcome:
    from sparring.evaluation.matches import match
    from sparring.evaluation.returns import evaluate

    _train(job, grid)
    play: dict[str, Any] = {"seed": job.seed, "greedy": grid.greedy}
    if grid.against is None:
        own = evaluate(job.run, matches=grid.matches, **play)
        return Outcome(mean=own.mean_return, low=own.low, high=own.high, curve=_training_returns(job.run))
    result, (*earlier, (last_steps, _)) = (
        match(job.run, grid.against, matches=grid.matches, **play),
        _snapshots(job.run),
    )
    matches = max(2, grid.matches // 8 * 2)
    curve = [
        (steps, match(f"{job.run}@{name}", grid.against, matches=matches, **play).score) for steps, name in earlier
    ]
    return Outcome(mean=result.score, low=result.low, high=result.high, curve=[*curve, (last_steps, result.score)])


def _train(job: Job, grid: Grid) -> None:
    from sparring.training.resuming import stored_state
    from sparring.training.runs import resume, train

    if not (job.run / "config.toml").exists():
        train(job.game, run=job.run, minutes=grid.minutes, steps=grid.steps, seed=job.seed, settings=job.settings)
    elif (state := stored_state(job.run)).has_limit:
        resume(job.run)
    elif not state.sessions:  # it was killed before its first checkpoint, which holds the limits
        resume(job.run, minutes=grid.minutes, steps=grid.steps)


def _training_returns(run: Path) -> list[tuple[int, float]]:
    with (run / "metrics.jsonl").open("rb") as file:
        rows = [(row["steps"], row["match/return"]) for row in map(parse_row, file) if row and "match/return" in row]
    parts: list[np.ndarray] = np.array_split(np.array(rows), min(len(rows), _CURVE_POINTS)) if rows else []
    return [(int(part[-1, 0]), float(part[:, 1].mean())) for part in parts]


def _snapshots(run: Path) -> list[tuple[int, str]]:
    """The steps and names of a few, evenly spread, with the first and the last."""
    from contextlib import closing

    from sparring.league.store import Kind, LeagueStore
    from sparring.storage.location import Location

    with closing(LeagueStore.of_run(Location(str(run)))) as store:
        kept = [(own.steps, own.name) for own in store.members() if own.kind == Kind.SNAPSHOT and not own.retired]
    return [kept[place] for place in sorted({*np.linspace(0, len(kept) - 1, _CURVE_SNAPSHOTS).round().astype(int)})]


def main() -> None:
    exit_with_parent(int(sys.argv[1]))
    redact_output(stdout=True)
    job = Job.model_validate_json(sys.stdin.buffer.read())
    grid, result = read_file(job.run.parent / SWEEP_FILE, Grid), job.run.with_suffix(".json")
    assert grid
    use_code(job.run.parent)
    try:
        _train_and_measure(job, grid).write(result)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        reason = str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}"
        Outcome(error=masked(reason)).write(result)
        raise


if __name__ == "__main__":
    main()
