"""A worker's frozen opponents on disk, named by their contents, so that each is downloaded once."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sparring.core.errors import BadMessageError
from sparring.core.files import write_atomically
from sparring.storage.folder import POLICY_SUFFIX, player_file
from sparring.transport.remote.publisher import digest_of

LARGEST_CACHE_BYTES = 2 << 30


def default_cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(base) / "sparring"


class PlayerCache:
    def __init__(self, folder: Path, vet: Callable[[bytes], None] = lambda data: None) -> None:
        """`vet` raises for a file that this worker may not play."""
        self.folder = folder
        self._vet = vet
        self._checked: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def has(self, digest: str) -> bool:
        path = player_file(self.folder, digest)
        if digest not in self._checked:
            with suppress(FileNotFoundError):
                if digest_of(data := path.read_bytes()) == digest:
                    self._vet(data)
                    self._checked.add(digest)
        return digest in self._checked and path.exists()

    def add(self, digest: str, data: bytes, needed: set[str]) -> None:
        """Makes room by deleting the oldest files that are not `needed`."""
        if digest_of(data) != digest:
            raise BadMessageError("an opponent's file is not the one that was announced")
        self._vet(data)
        write_atomically(player_file(self.folder, digest), data, durable=False)
        self._checked.add(digest)
        with suppress(FileNotFoundError):  # another worker may be pruning too
            files = sorted((p.stat().st_mtime, p.stat().st_size, p) for p in self.folder.glob(f"h*{POLICY_SUFFIX}"))
            excess = sum(size for _, size, _ in files) - LARGEST_CACHE_BYTES
            for _, size, path in files:
                if excess > 0 and path.stem not in needed:
                    path.unlink()
                    excess -= size
