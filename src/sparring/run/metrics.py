"""Rows of figures, written to `metrics.jsonl` and to TensorBoard."""

import importlib.util
import json
import math
import os
import time
from collections.abc import Mapping

from tensorboardX import SummaryWriter

from sparring.core.errors import SparringError
from sparring.core.game import Arrays
from sparring.run.folder import RunFolder

METRICS_FORMAT = 1
PICTURES_EVERY_S = 30


class MetricsLog:
    def __init__(self, folder: RunFolder, steps: int) -> None:
        """`steps` is where the run goes on from. Rows beyond it were lost with their weights, and are removed."""
        self._path = folder.metrics
        self._pictures_due = 0.0
        self._keep_rows_up_to(steps)
        self._board = SummaryWriter(
            str(folder.tensorboard.resolve()), purge_step=steps + 1, flush_secs=10, filename_suffix=f".{os.getpid()}"
        )

    def write(self, steps: int, figures: Mapping[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"format": METRICS_FORMAT, "steps": steps, **finite}) + "\n")
        except OSError as error:
            raise SparringError(f"cannot write {self._path}: {error.strerror}") from None
        for name, value in finite.items():
            self._board.add_scalar(name, float(value), steps)

    def show(self, steps: int, pictures: Arrays) -> None:
        """To TensorBoard, now and then. It takes Pillow, which the extra of a game that draws brings."""
        if pictures and time.monotonic() >= self._pictures_due and importlib.util.find_spec("PIL"):
            self._pictures_due = time.monotonic() + PICTURES_EVERY_S
            for name, picture in pictures.items():
                self._board.add_image(f"game/{name}", picture, steps, dataformats="HWC")

    def close(self) -> None:
        self._board.close()

    def _keep_rows_up_to(self, steps: int) -> None:
        if not self._path.exists():
            return
        with self._path.open("r+b") as file:
            kept = 0
            for line in file:
                if not line.endswith(b"\n") or _steps_of(line) > steps:
                    break
                kept += len(line)
            file.truncate(kept)


def _steps_of(line: bytes) -> int:
    try:
        return int(json.loads(line)["steps"])
    except (ValueError, KeyError, TypeError):
        return 0  # a line that someone else put there is not ours to remove
