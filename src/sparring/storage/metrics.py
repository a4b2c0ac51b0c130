"""Rows of figures, written to `metrics.jsonl`, to TensorBoard and, if asked, to Weights & Biases."""

import importlib.util
import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tensorboardX import summary
from tensorboardX.proto import summary_pb2

from sparring.core.errors import SparringError
from sparring.core.files import write_error
from sparring.core.game import Arrays
from sparring.storage import event_files, metrics_file
from sparring.storage.folder import RunFolder
from sparring.storage.wandb_log import WandbLog

PICTURES_EVERY_S = 30
THIN_AT_BYTES = 16_000_000
_GROWTH = 1.5  # since the last thinning, before the next

log = logging.getLogger(__name__)


class MetricsLog:
    def __init__(self, folder: RunFolder, steps: int, *, wandb: str = "", run_id: str = "") -> None:
        """`steps` is where the run goes on from. Rows beyond it were lost with their weights, and are removed.

        `wandb` names a project, in which the run goes by `run_id`.
        """
        self._folder = folder
        self._pictures_due = 0.0
        self._rows_limit = self._events_limit = float(THIN_AT_BYTES)
        self._events_name = event_files.new_name()
        with _writing(folder.metrics):
            if folder.metrics.exists():
                metrics_file.cut(folder.metrics, steps)
                self._thin_rows(steps)
                # The relay is told where to begin in bytes, so no thinning may come before it has looked.
                self._rows_limit = max(self._rows_limit, _GROWTH * folder.metrics.stat().st_size)
        with _writing(folder.tensorboard):
            self._events_bytes = sum(path.stat().st_size for path in event_files.own_files(folder.tensorboard))
        self._add_record(steps, b"")
        self._wandb = WandbLog(folder, wandb, run_id) if wandb else None

    def write(self, steps: int, figures: Mapping[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        with _writing(self._folder.metrics):
            with self._folder.metrics.open("ab") as file:
                file.write(metrics_file.line_of({"steps": steps, **finite}))
            self._thin_rows(steps)
        self._add_summaries(steps, [summary.scalar(name, float(value)) for name, value in finite.items()])
        if self._wandb:
            self._wandb.check()

    def show(self, steps: int, pictures: Arrays) -> None:
        """To TensorBoard, now and then. It takes Pillow, which the extra of a game that draws brings."""
        if pictures and time.monotonic() >= self._pictures_due and importlib.util.find_spec("PIL"):
            self._pictures_due = time.monotonic() + PICTURES_EVERY_S
            images = [summary.image(f"game/{name}", own, dataformats="HWC") for name, own in pictures.items()]
            self._add_summaries(steps, images)

    def close(self) -> None:
        if self._wandb:
            self._wandb.close()

    def _add_summaries(self, steps: int, summaries: list[Any]) -> None:
        joined = summary_pb2.Summary(value=[value for own in summaries for value in own.value])
        self._add_record(steps, event_files.record(steps, summary=joined))

    def _add_record(self, steps: int, record: bytes) -> None:
        folder = self._folder.tensorboard
        with _writing(folder):
            folder.mkdir(exist_ok=True)
            with (folder / self._events_name).open("ab") as file:
                self._events_bytes += file.write(record if file.tell() else event_files.opening(steps + 1) + record)
        if self._events_bytes > self._events_limit:
            with _thinning(folder):
                self._events_name = event_files.thin(folder, steps)
                self._events_bytes = (folder / self._events_name).stat().st_size
            self._events_limit = max(THIN_AT_BYTES, _GROWTH * self._events_bytes)

    def _thin_rows(self, steps: int) -> None:
        path = self._folder.metrics
        if path.stat().st_size > self._rows_limit:
            with _thinning(path):
                metrics_file.thin(path, steps)
            self._rows_limit = max(THIN_AT_BYTES, _GROWTH * path.stat().st_size)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from None


@contextmanager
def _thinning(path: Path) -> Iterator[None]:
    """Windows replaces no file that a reader holds open, and that is no reason to stop training."""
    log.info("thinning out the older part of %s", path.name)
    try:
        yield
    except (SparringError, OSError) as error:
        log.warning("%s stays as it is for now: %s", path.name, error)
