"""Run folders and policy files at any fsspec URL."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import fsspec
from fsspec.asyn import AsyncFileSystem
from fsspec.implementations.local import LocalFileSystem

from sparring.config.redaction import without_secrets
from sparring.core.errors import SparringError
from sparring.core.files import PARTIAL_SUFFIX, retry_if_in_use, write_atomically
from sparring.games.common.extras import require_extra

T = TypeVar("T")


class Location:
    """A local path or a URL. A missing file raises `FileNotFoundError`, and any other failure `SparringError`."""

    def __init__(self, where: str) -> None:
        self.label = without_secrets(where)
        self.is_local = "://" not in where
        if self.is_local:
            self.system, self.root = fsspec.filesystem("file"), Path(where).absolute().as_posix()
        else:
            if where.startswith("s3://"):
                require_extra("s3", "an s3:// URL")
            self.system, root = self._call_store(lambda: fsspec.core.url_to_fs(where))
            self.root = root.rstrip("/")

    @property
    def local_path(self) -> Path | None:
        return Path(self.root).resolve() if isinstance(self.system, LocalFileSystem) else None

    def is_file(self, name: str = "") -> bool:
        if self.is_local:
            return self.system.isfile(self.path_of(name))
        try:  # fsspec's `isfile` would return False on a timeout
            return self._call_store(lambda: self.system.info(self.path_of(name)))["type"] == "file"
        except FileNotFoundError:
            return False

    def names_in(self, folder: str) -> list[str]:
        return [path.rstrip("/").rpartition("/")[2] for path in self._listing(folder, detail=False)]

    def sizes_in(self, folder: str) -> dict[str, int | None]:
        """The size of each file in `folder`, by its path from the root."""
        files = (entry for entry in self._listing(folder, detail=True) if entry["type"] != "directory")
        return {f"{folder}/{entry['name'].rpartition('/')[2]}".lstrip("/"): entry.get("size") for entry in files}

    def read(self, name: str = "") -> bytes:
        return self._call_store(lambda: retry_if_in_use(lambda: self.system.cat_file(self.path_of(name))))

    def write(self, name: str, data: bytes) -> None:
        """Writes atomically: a reader sees either the old file or the new one."""
        path = self.path_of(name)
        folder, _, file = path.rpartition("/")
        if isinstance(self.system, AsyncFileSystem):
            # An object store shows a file only once it is whole. It has no folders, and `makedirs` would make a bucket.
            self._call_store(lambda: self.system.pipe_file(path, data))
            return
        self._call_store(lambda: self.system.makedirs(folder, exist_ok=True))
        if self.local_path:
            write_atomically(Path(path), data)
        else:
            partial = f"{folder}/.{file}{PARTIAL_SUFFIX}"
            self._call_store(lambda: self.system.pipe_file(partial, data))
            self._call_store(lambda: self.system.mv(partial, path))

    def remove(self, name: str) -> None:
        self._call_store(lambda: self.system.rm_file(self.path_of(name)))

    def path_of(self, name: str) -> str:
        return f"{self.root}/{name}" if name else self.root

    def _listing(self, folder: str, *, detail: bool) -> list:
        self.system.invalidate_cache()
        try:
            return self._call_store(lambda: self.system.ls(self.path_of(folder), detail=detail))
        except FileNotFoundError:
            return []

    def _call_store(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except FileNotFoundError:
            raise
        except Exception as error:  # each store has its own error classes, and fsspec raises for a missing package
            reason = without_secrets(str(error)) or type(error).__name__
            raise SparringError(f"cannot use {self.label}: {reason}") from None
