"""How a run stands, whether or not it is training."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any

from sparring.core.files import Where
from sparring.storage.checkpoints import checkpoints_of, number_of, steps_in
from sparring.storage.folder import RunFolder
from sparring.storage.location import Location
from sparring.storage.stages import History
from sparring.training.state import RunState


@dataclass(frozen=True)
class Worker:
    name: str
    steps: int
    steps_per_s: float  # recently
    lag: float  # updates
    rejected: int  # reports
    last_seen: float  # seconds since 1970
    last_error: str


@dataclass(frozen=True)
class StageStatus:
    name: str  # as in `RUN@stage2`
    first_step: int
    last_step: int
    changes: dict[str, Any]  # the settings that differ from the stage before


@dataclass(frozen=True)
class ChangeStatus:
    steps: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class RunStatus:
    """It stands for its folder wherever a path or a player is asked for."""

    run: str
    steps: int = 0
    updates: int = 0
    seconds: float = 0
    steps_per_s: float = 0
    training: bool = False
    workers: list[Worker] = field(default_factory=list)
    best: str | None = None  # the version that `RUN@best` names
    stages: list[StageStatus] = field(default_factory=list)
    checkpoints: dict[str, int] = field(default_factory=dict)  # the run's steps, by names as in `RUN@checkpoint12`
    changes: list[ChangeStatus] = field(default_factory=list)  # by `sparring set` or a callback

    def __fspath__(self) -> str:
        return self.run


def status(run: Where) -> RunStatus:
    """The counts and speeds of a run folder. They are a few seconds old at most."""
    folder = RunFolder.existing(os.fspath(run))
    stored = folder.read_status()
    metrics = {name: stored[name] for name in ("steps", "updates", "seconds", "steps_per_s", "best") if name in stored}
    workers = [Worker(**worker) for worker in stored.get("workers", [])]
    history = History.read(Location(str(folder.path)))
    stages = [
        StageStatus(f"stage{number}", own.first_step, own.last_step or metrics.get("steps", 0), changes)
        for number, (own, changes) in enumerate(zip(history.stages, history.changes(), strict=True), 1)
    ]
    steps = {f"checkpoint{number_of(name)}": steps_in(folder.checkpoints / name) for name in checkpoints_of(folder)}
    whole = {name: count for name, count in reversed(steps.items()) if count is not None}
    training = folder.is_training()
    changes = [ChangeStatus(own["steps"], own["settings"]) for own in stored.get("changes", [])]
    return RunStatus(
        str(folder.path),
        **metrics,
        training=training,
        workers=workers,
        stages=stages,
        checkpoints=whole,
        changes=changes,
    )


def status_of(state: RunState) -> dict[str, Any]:
    workers = [
        asdict(Worker(name, c.steps, c.steps_per_s(), c.lag, c.rejected, c.last_seen, c.last_error))
        for name, c in sorted(state.contributions.items(), key=lambda entry: -entry[1].steps)
    ]
    return state.model_dump(include={"steps", "updates", "seconds", "steps_per_s", "changes"}) | {"workers": workers}
