"""The files of a run that the dashboard may read: regular files that are inside its folder once links are resolved."""

import functools
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.dashboard.rows import MetricsFile
from sparring.replays.file import SUFFIX, read_header
from sparring.storage.folder import POLICY_SUFFIX, RunFolder

MAX_REPLAYS = 500
_LISTED_KEYS = ("mode", "created", "steps", "rated", "teams", "seats", "frames", "seconds", "clock_start", "outcome")

Stamp = tuple[int, int] | None  # it changes when a file does


class RunFiles:
    def __init__(self, path: str) -> None:
        self.given_path = path
        self.folder = RunFolder(RunFolder.existing(path).path.resolve())

    def has(self, path: Path) -> bool:
        """Whether it may be read. A run may come from a stranger, and a link in it could lead anywhere."""
        return os.path.isfile(path) and Path(os.path.realpath(path)).is_relative_to(self.folder.path)

    def stamp(self, path: Path) -> Stamp:
        try:
            status = path.lstat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    def is_training(self) -> bool:
        return self.has(self.folder.path / ".lock") and self.folder.is_training()

    def problems(self) -> list[str]:
        folder = self.folder
        if not os.path.lexists(folder.config):
            return ["the run's folder, or its config.toml, has been moved or deleted"]
        wanted = (folder.config, folder.metrics, folder.status, folder.database)
        odd = [path.name for path in wanted if os.path.lexists(path) and not self.has(path)]
        return [f"{name} is not a plain file inside the run's folder, so it is not read" for name in odd]

    @contextmanager
    def metrics(self) -> Iterator[MetricsFile]:
        path = self.folder.metrics
        try:
            with path.open("rb") if self.has(path) else io.BytesIO() as file:
                yield MetricsFile(file)
        except OSError as error:
            raise SparringError(f"cannot read {path.name}: {error.strerror}") from None

    def replay_paths(self) -> dict[str, Path]:
        return {path.name: path for path in self.folder.replays.glob(f"*{SUFFIX}") if self.has(path)}

    def replays(self) -> tuple[list[dict[str, Any]], list[str]]:
        """Lists the newest first, and then the names of those that are damaged."""
        listed, damaged = [], []
        for name, path in sorted(self.replay_paths().items()):
            if listing := _listing(path, self.stamp(path)):
                listed.append(listing)
            elif path.exists():  # else the run has just thinned it out
                damaged.append(name)
        return sorted(listed, key=itemgetter("created", "name"), reverse=True)[:MAX_REPLAYS], damaged

    def has_snapshots(self) -> bool:
        return any(self.folder.league.glob(f"v[0-9]*{POLICY_SUFFIX}"))


@functools.lru_cache(maxsize=4096)
def _listing(path: Path, _: Stamp) -> dict[str, Any] | None:
    """The stamp is part of the cache's key, so a file that has changed is read again."""
    with suppress(SparringError):
        return {"name": path.name} | {key: value for key, value in read_header(path).items() if key in _LISTED_KEYS}
    return None
