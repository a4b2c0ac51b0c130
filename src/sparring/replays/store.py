"""A run's folder of replays, kept within a count and a size."""

import re
import time
from pathlib import Path

import numpy as np

from sparring.core.files import discard
from sparring.replays.file import SUFFIX, Reel

_NAME = re.compile(rf"(\d{{13}})-\d+{re.escape(SUFFIX)}")  # the run's steps, and the time in milliseconds


class Shelf:
    def __init__(self, folder: Path, most: int, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._folder, self._most = folder, most

    @property
    def is_empty(self) -> bool:
        return not self._own_files()

    def put(self, reel: Reel) -> None:
        self._folder.mkdir(exist_ok=True)
        newest = self._folder / f"{reel.header['steps']:013d}-{time.time_ns() // 10**6}{SUFFIX}"
        reel.save(newest)
        sizes = {path: path.stat().st_size for path in self._own_files()}
        while len(sizes) > 1 and (len(sizes) > self._most or sum(sizes.values()) > self.most_bytes):
            redundant = _most_redundant(list(sizes), newest)
            del sizes[redundant]
            discard(redundant)

    def _own_files(self) -> list[Path]:
        """The files that this store wrote, by steps. It leaves alone any that a user has renamed or added."""
        return sorted(path for path in self._folder.glob(f"*{SUFFIX}") if _NAME.fullmatch(path.name))


def _most_redundant(paths: list[Path], newest: Path) -> Path:
    """Picks the replay whose neighbours are closest together, and the first or the last only if no other is left."""
    steps = np.array([int(path.name.partition("-")[0]) for path in paths], float)
    gaps = np.concatenate([[np.inf], steps[2:] - steps[:-2], [np.inf]])
    return min((gap, path) for gap, path in zip(gaps.tolist(), paths, strict=True) if path != newest)[1]
