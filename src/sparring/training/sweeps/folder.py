"""A sweep's folder: `sweep.json`, and for each combination and seed a run, a log and an outcome."""

import json
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from sparring.core.errors import SparringError
from sparring.core.files import require_format, write_atomically

SWEEP_FORMAT = 1
SWEEP_FILE = "sweep.json"


class _File(BaseModel):
    format: int = SWEEP_FORMAT

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1).encode())


class Grid(_File):
    """All but `combinations` and `seeds` must stay the same for a sweep to go on."""

    game: str
    settings: dict[str, Any]  # with secrets hidden
    minutes: float | None
    steps: int | None
    against: str | None  # None if returns are measured
    matches: int
    greedy: bool
    combinations: list[dict[str, Any]]  # a new one is added at the end, since its place names its runs
    seeds: list[int]

    @property
    def measure(self) -> Literal["score", "return"]:
        return "return" if self.against is None else "score"

    @property
    def measure_text(self) -> str:
        return "mean return" if self.against is None else f"score against {self.against}"


class Outcome(_File):
    """Of one run. `low` to `high` is the 95% interval over its matches."""

    error: str = ""
    mean: float = 0
    low: float = 0
    high: float = 0
    curve: list[tuple[int, float]] = []  # by steps


FileT = TypeVar("FileT", Grid, Outcome)


def read_file(path: Path, kind: type[FileT]) -> FileT | None:
    try:
        stored = kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise SparringError(f"{path} is cut off or damaged; put a copy back") from None
    require_format(stored.format, SWEEP_FORMAT, path)
    return stored


def run_of(sweep: Path, combination: int, seed: int) -> Path:
    return sweep / f"trial{combination + 1}-seed{seed}"


def outcome_of(run: Path) -> Outcome | None:
    return read_file(run.with_suffix(".json"), Outcome)


def value_text(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, separators=(",", ":"))


def label_of(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value_text(value)}" for key, value in settings.items()) or "as given"
