"""Run folders and policy files at any fsspec URL: reading them, and mirroring a run there."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import fsspec
from fsspec.implementations.local import LocalFileSystem

from sparring.core.errors import SparringError
from sparring.core.files import patiently, write_atomically
from sparring.run.folder import POLICY_SUFFIX, RunFolder
from sparring.run.urls import without_secrets

log = logging.getLogger(__name__)
T = TypeVar("T")
LAST_UPLOAD_TIMEOUT_S = 300


class Location:
    """A local path or a URL."""

    def __init__(self, where: str) -> None:
        self.label = without_secrets(where)
        self.is_local = "://" not in where
        if self.is_local:
            self.system, self.root = fsspec.filesystem("file"), Path(where).absolute().as_posix()
        else:
            self.system, root = self._guarded(lambda: fsspec.core.url_to_fs(where))
            self.root = root.rstrip("/")

    def is_file(self, name: str = "") -> bool:
        return self._guarded(lambda: self.system.isfile(self.path_of(name)))

    def names_in(self, folder: str) -> list[str]:
        self.system.invalidate_cache()
        try:
            paths = self._guarded(lambda: self.system.ls(self.path_of(folder), detail=False))
        except FileNotFoundError:
            return []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def read(self, name: str = "") -> bytes:
        return self._guarded(lambda: patiently(lambda: self.system.cat_file(self.path_of(name))))

    def write(self, name: str, data: bytes) -> None:
        path = self.path_of(name)
        self._guarded(lambda: self.system.makedirs(path.rpartition("/")[0], exist_ok=True))
        if isinstance(self.system, LocalFileSystem):  # an object store shows a file only once it is whole
            write_atomically(Path(path), data)
        else:
            self._guarded(lambda: self.system.pipe_file(path, data))

    def remove(self, name: str) -> None:
        self._guarded(lambda: self.system.rm_file(self.path_of(name)))

    def path_of(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def _guarded(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except FileNotFoundError:
            raise
        except Exception as error:  # each store has errors of its own; fsspec's name a missing package
            raise SparringError(f"cannot use {self.label}: {without_secrets(str(error))}") from None


class Mirror:
    """Copies a run to a URL in the background. A failure is logged, and made good by the next copy."""

    def __init__(self, url: str, folder: RunFolder, *, must_be_unused: bool) -> None:
        self._target = Location(url)
        self._folder = folder
        self._thread: threading.Thread | None = None
        if self._target.root == folder.path.absolute().as_posix():
            raise SparringError(f"mirror {self._target.label} is the run folder itself; choose another")
        if must_be_unused and self._target.is_file(folder.config.name):
            raise SparringError(f"mirror {self._target.label} already holds a run; choose another")

    def copy(self, database: Callable[[], bytes]) -> None:
        """Begin a copy, unless one is under way. `database` gives a consistent image of the league."""
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._upload, args=(database(),), daemon=True)
            self._thread.start()

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join(LAST_UPLOAD_TIMEOUT_S)
            if self._thread.is_alive():
                log.warning("the copy to %s has not finished", self._target.label)

    def _upload(self, database: bytes) -> None:
        folder, target = self._folder, self._target
        try:
            outdated = []
            for local in (folder.checkpoints, folder.league):
                here = {path.name for path in local.glob(f"*{POLICY_SUFFIX}")}
                there = {name for name in target.names_in(local.name) if name.endswith(POLICY_SUFFIX)}
                for name in sorted(here - there):
                    target.write(f"{local.name}/{name}", (local / name).read_bytes())
                outdated += [f"{local.name}/{name}" for name in there - here]
            target.write(folder.database.name, database)
            for path in (folder.metrics, folder.status, folder.config):
                if path.exists():
                    target.write(path.name, path.read_bytes())
            for name in outdated:
                target.remove(name)
        except (SparringError, OSError) as error:
            log.warning("the mirror is behind: %s", error)
