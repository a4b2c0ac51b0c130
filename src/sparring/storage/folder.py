"""The run folder: the paths of a run's files, and the lock that gives it one trainer at a time."""

import errno
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sparring.config.loading import Table, read_toml
from sparring.config.settings import CONFIG_FORMAT
from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, discard, require_format, retry_if_in_use, write_atomically, writing
from sparring.own_code.importing import SCRIPT_MODULE

POLICY_SUFFIX = ".safetensors"
CONFIG, DATABASE, IDENTITY, STAGES = "config.toml", "league.sqlite", "run.json", "stages.json"
_LOCK_FILE = ".lock"
_STARTING = ".starting"  # exists from the first write until `config.toml` makes the folder a run
_PARTIAL = rf"\..+\.\d+{re.escape(PARTIAL_SUFFIX)}"
_WRITTEN_AT_START = re.compile(
    r"checkpoints|league(\.sqlite(-journal)?)?|logs|code|requests|tensorboard|(run|stages|status|contributors)\.json"
    rf"|metrics(\.stage\d+)?\.jsonl|{_PARTIAL}"
)


def player_file(folder: Path, name: str) -> Path:
    return folder / f"{name}{POLICY_SUFFIX}"


class _Child:
    """An attribute of `RunFolder` that gives a path inside it, wherever the folder is now."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, folder: "RunFolder", _: type) -> Path:
        return folder.path / self._name


class RunFolder:
    config = _Child(CONFIG)
    identity = _Child(IDENTITY)
    stages = _Child(STAGES)
    checkpoints = _Child("checkpoints")
    league = _Child("league")
    database = _Child(DATABASE)
    metrics = _Child("metrics.jsonl")
    status = _Child("status.json")
    contributors = _Child("contributors.json")
    tensorboard = _Child("tensorboard")
    replays = _Child("replays")
    logs = _Child("logs")
    requests = _Child("requests")

    def __init__(self, path: Path) -> None:
        self._locate: Callable[[], Path] = lambda: path

    @property
    def path(self) -> Path:
        """While the folder is locked, this is its current path, even after it was moved."""
        return self._locate()

    def metrics_of_stage(self, stage: int) -> Path:
        return self.path / f"metrics.stage{stage}.jsonl"

    @staticmethod
    def fresh(base: Path) -> "RunFolder":
        """A folder at `base`, with a number appended if that path exists."""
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
            name = re.sub(rf"{SCRIPT_MODULE.pattern}-", "", name)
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
        """Holds the trainer's lock on the folder."""
        with _lock(self.path) as self._locate:
            try:
                yield
            finally:
                path = self.path
                self._locate = lambda: path

    def is_training(self) -> bool:
        return _is_locked(self.path)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Locks and prepares a new run's folder. A failed start leaves nothing, and a killed one can be repeated."""
        existed = self.path.exists()
        with self.locked():
            self._clear()
            try:
                write_atomically(self.path / _STARTING, b"")
                self.prepare()
                yield
            except BaseException:
                with suppress(OSError, SparringError):  # `_clear` raises once `config.toml` exists
                    self._clear()
                    for name in (_STARTING, _LOCK_FILE):
                        discard(self.path / name)
                    if not existed:
                        self.path.rmdir()
                raise

    def prepare(self) -> None:
        """Creates the subfolders, and deletes what interrupted writes left. The lock must be held."""
        for folder in (self.path, self.checkpoints, self.league, self.logs, self.replays, self.tensorboard):
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):  # first, because they may be what fills the disk
                discard(partial)
        for folder in (self.checkpoints, self.league, self.logs):
            with writing(folder):
                folder.mkdir(exist_ok=True)

    def write_config(self, text: bytes) -> None:
        write_atomically(self.config, text)
        discard(self.path / _STARTING)

    def read_config(self) -> Table:
        table = read_toml(self.config)
        require_format(table.get("format"), CONFIG_FORMAT, self.path)
        return table

    def write_status(self, status: dict[str, Any]) -> None:
        write_atomically(self.status, json.dumps({"format": CONFIG_FORMAT, **status}).encode(), durable=False)

    def read_status(self) -> dict[str, Any]:
        """Returns an empty dict if the file is missing, or was damaged by a power cut."""
        try:
            status = json.loads(retry_if_in_use(self.status.read_bytes))
        except (FileNotFoundError, ValueError):
            return {}
        if not isinstance(status, dict):
            return {}
        require_format(status.get("format"), CONFIG_FORMAT, self.path)
        return status

    def _clear(self) -> None:
        for path in self._leftovers():
            (shutil.rmtree if path.is_dir() else discard)(path)

    def _leftovers(self) -> list[Path]:
        """The files that an interrupted start left. It raises if the folder holds anything else."""
        if self.config.exists():
            raise SparringError(f"{self.path} already holds a run; use `sparring resume {self.path}`, or another --run")
        names = {path.name for path in self.path.glob("*")} - {_LOCK_FILE}
        own = _WRITTEN_AT_START if _STARTING in names else re.compile(_PARTIAL)
        if self.path.is_file() or not all(map(own.fullmatch, names - {_STARTING})):
            raise SparringError(f"{self.path} is not an empty folder; choose another --run")
        return [self.path / name for name in names - {_STARTING}]


@contextmanager
def _lock(folder: Path) -> Iterator[Callable[[], Path]]:
    """Locks `folder`, and yields a function that returns its current path. The lock cannot outlive the process."""
    with ExitStack() as stack:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / _LOCK_FILE, timeout=1))  # `_is_locked` takes it for an instant
            except Timeout:
                raise SparringError(f"another trainer is using {folder}; stop it first") from None
        if sys.platform == "win32":  # Windows cannot move a folder that has an open file
            yield lambda: folder
        else:
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            opened = os.fstat(descriptor)
            yield lambda: folder if _is_at(folder, opened) else _moved_path(folder, descriptor, opened)


def _is_locked(folder: Path) -> bool:
    try:
        if sys.platform == "win32":
            with FileLock(folder / _LOCK_FILE, timeout=0):
                return False
        else:
            import fcntl

            with (folder / _LOCK_FILE).open("rb") as file:  # this needs no write permission
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
    except (Timeout, BlockingIOError):
        return True
    except OSError:
        return False


def _is_at(path: Path, opened: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), opened)
    except OSError as error:  # a network drive that fails for a moment has not moved
        return error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE)


def _moved_path(old: Path, descriptor: int, opened: os.stat_result) -> Path:
    """Where a moved folder is now. A deleted one gets a path that does not exist, as another run may use `old`."""
    with suppress(OSError):
        if sys.platform == "darwin":
            import fcntl

            path = Path(os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")))
        else:
            path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if _is_at(path, opened):
            return path
    return Path(f"{old} (deleted)")
