"""The run folder: where everything of a run is, and who may write there."""

import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sparring.config.loading import Table, read_toml
from sparring.config.settings import CONFIG_FORMAT
from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, discard, patiently, require_format, write_atomically, write_error
from sparring.storage.locking import LOCK_NAME, holding, is_held

POLICY_SUFFIX = ".safetensors"
CONFIG, DATABASE, IDENTITY, STAGES = "config.toml", "league.sqlite", "run.json", "stages.json"
_STARTING = ".starting"  # there from the first write until `config.toml` makes the folder a run
_PARTIAL = rf"\..+\.\d+{re.escape(PARTIAL_SUFFIX)}"
_OF_A_START = re.compile(
    r"checkpoints|league(\.sqlite(-journal)?)?|logs|tensorboard|(run|stages|status|contributors)\.json"
    rf"|metrics(\.stage\d+)?\.jsonl|{_PARTIAL}"
)


def player_file(folder: Path, name: str) -> Path:
    return folder / f"{name}{POLICY_SUFFIX}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._locate: Callable[[], Path] = lambda: path

    @property
    def path(self) -> Path:
        """While it is locked, this follows the folder when somebody moves it."""
        return self._locate()

    @property
    def config(self) -> Path:
        return self.path / CONFIG

    @property
    def identity(self) -> Path:
        return self.path / IDENTITY

    @property
    def stages(self) -> Path:
        return self.path / STAGES

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def league(self) -> Path:
        return self.path / "league"

    @property
    def database(self) -> Path:
        return self.path / DATABASE

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def status(self) -> Path:
        return self.path / "status.json"

    @property
    def contributors(self) -> Path:
        return self.path / "contributors.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def replays(self) -> Path:
        return self.path / "replays"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def metrics_of_stage(self, stage: int) -> Path:
        return self.path / f"metrics.stage{stage}.jsonl"

    @staticmethod
    def fresh(base: Path) -> "RunFolder":
        """At `base`, with a number added if that exists."""
        path, number = base, 1
        while path.exists():
            number += 1
            path = base.with_name(f"{base.name}-{number}")
        return RunFolder(path)

    @staticmethod
    def unused(path: str | Path | None, game: str) -> "RunFolder":
        """A place for a new run: `path`, or else a fresh name under `runs/`. Nothing is written yet."""
        if path is None:
            name = re.sub(r"[^\w-]+", "-", Path(game).name.removesuffix(".toml")).strip("-")
            return RunFolder.fresh(Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
        folder = RunFolder(Path(path))
        folder._leftovers()
        return folder

    @staticmethod
    def existing(path: str | Path) -> "RunFolder":
        folder = RunFolder(Path(path))
        if folder.config.is_file():
            return folder
        if (folder.path / _STARTING).exists():
            raise SparringError(f"the run in {path} has not begun; if it was stopped, give its first command again")
        reason = "has no config.toml, so it is not a run folder" if folder.path.exists() else "does not exist"
        raise SparringError(f"{path} {reason}; give the folder that `sparring train` made")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one trainer."""
        with holding(self.path) as self._locate:
            try:
                yield
            finally:
                path = self.path
                self._locate = lambda: path

    def is_training(self) -> bool:
        return is_held(self.path)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Be the trainer of a new run. A start that fails leaves nothing, and one that is killed can be repeated."""
        existed = self.path.exists()
        with self.locked():
            self._clear()
            try:
                write_atomically(self.path / _STARTING, b"")
                self.prepare()
                yield
            except BaseException:
                with suppress(OSError, SparringError):  # once it is a run, it refuses to be cleared
                    self._clear()
                    for name in (_STARTING, LOCK_NAME):
                        discard(self.path / name)
                    if not existed:
                        self.path.rmdir()
                raise

    def prepare(self) -> None:
        """Make the folders, and clear what an interrupted write left. The lock must be held."""
        for folder in (self.path, self.checkpoints, self.league, self.logs, self.replays, self.tensorboard):
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):  # first, since they may hold the last room on the disk
                discard(partial)
        for folder in (self.checkpoints, self.league, self.logs):
            try:
                folder.mkdir(exist_ok=True)
            except OSError as error:
                raise write_error(folder, error) from None

    def write_config(self, text: bytes) -> None:
        write_atomically(self.config, text)
        discard(self.path / _STARTING)

    def read_config(self) -> Table:
        table = read_toml(self.config)
        self._require_known_format(table)
        return table

    def write_status(self, status: dict[str, Any]) -> None:
        write_atomically(self.status, json.dumps({"format": CONFIG_FORMAT, **status}).encode(), durable=False)

    def read_status(self) -> dict[str, Any]:
        """Empty before the first is written, and where a power cut spoiled it."""
        try:
            status = json.loads(patiently(self.status.read_bytes))
        except (FileNotFoundError, ValueError):
            return {}
        if not isinstance(status, dict):
            return {}
        self._require_known_format(status)
        return status

    def _clear(self) -> None:
        for path in self._leftovers():
            (shutil.rmtree if path.is_dir() else discard)(path)

    def _leftovers(self) -> list[Path]:
        """Of a start that was cut short. A folder that holds anything else is refused."""
        if self.config.exists():
            raise SparringError(f"{self.path} already holds a run; use `sparring resume {self.path}`, or another --run")
        names = {path.name for path in self.path.glob("*")} - {LOCK_NAME}
        own = _OF_A_START if _STARTING in names else re.compile(_PARTIAL)
        if self.path.is_file() or not all(map(own.fullmatch, names - {_STARTING})):
            raise SparringError(f"{self.path} is not an empty folder; choose another --run")
        return [self.path / name for name in names - {_STARTING}]

    def _require_known_format(self, table: Table) -> None:
        stored = table.get("format")
        require_format(stored, CONFIG_FORMAT, self.path)
