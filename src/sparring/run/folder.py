"""The run folder: where everything of a run is, and who may write there."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, discard, patiently, write_atomically, write_error
from sparring.run.config import CONFIG_FORMAT, Config
from sparring.run.loading import Table, read_toml

POLICY_SUFFIX = ".safetensors"
DATABASE = "league.sqlite"
_LOCK_NAME = ".lock"


def player_file(folder: Path, name: str) -> Path:
    return folder / f"{name}{POLICY_SUFFIX}"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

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

    @staticmethod
    def unused(path: str | Path | None, game: str) -> "RunFolder":
        """A place for a new run: `path`, or else a fresh name under `runs/`. Nothing is written yet."""
        if path is None:
            name = re.sub(r"[^\w-]+", "-", Path(game).name.removesuffix(".toml")).strip("-")
            base = Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
            path, number = base, 1
            while path.exists():
                number += 1
                path = base.with_name(f"{base.name}-{number}")
        folder = RunFolder(Path(path))
        folder.require_unused()
        return folder

    @staticmethod
    def existing(path: str | Path) -> "RunFolder":
        folder = RunFolder(Path(path))
        if not folder.config.is_file():
            reason = "has no config.toml, so it is not a run folder" if folder.path.exists() else "does not exist"
            raise SparringError(f"{path} {reason}; give the folder that `sparring train` made")
        return folder

    def require_unused(self) -> None:
        if self.config.exists():
            raise SparringError(f"{self.path} already holds a run; use `sparring resume {self.path}`, or another --run")
        if self.path.is_file() or (self.path.exists() and any(p.name != _LOCK_NAME for p in self.path.iterdir())):
            raise SparringError(f"{self.path} is not an empty folder; choose another --run")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one trainer. The system frees the lock when its process ends, however it ends."""
        lock = FileLock(self.path / _LOCK_NAME)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # `is_training` holds it for an instant
        except Timeout:
            raise SparringError(f"another trainer is using {self.path}; stop it first") from None
        except OSError as error:
            raise write_error(self.path, error) from None
        try:
            yield
        finally:
            lock.release()

    def is_training(self) -> bool:
        try:
            if sys.platform == "win32":
                with FileLock(self.path / _LOCK_NAME, timeout=0):
                    return False
            else:
                import fcntl

                with (self.path / _LOCK_NAME).open("rb") as file:  # someone who may only read can ask too
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return False
        except (Timeout, BlockingIOError):
            return True
        except OSError:
            return False

    def prepare(self, config: Config) -> None:
        """Store `config`, make the folders, and clear what an interrupted write left. The lock must be held."""
        for folder in (self.path, self.checkpoints, self.league, self.logs, self.replays):
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):  # first, since they may hold the last room on the disk
                discard(partial)
        write_atomically(self.config, tomli_w.dumps(config.model_dump(mode="json")).encode())
        for folder in (self.checkpoints, self.league, self.logs):
            folder.mkdir(exist_ok=True)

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

    def _require_known_format(self, table: Table) -> None:
        stored = table.get("format")
        if isinstance(stored, int) and stored > CONFIG_FORMAT:
            raise SparringError(f"{self.path} has run format {stored}; upgrade sparring to open it")
