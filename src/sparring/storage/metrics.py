"""Writes rows of metrics to `metrics.jsonl`, to TensorBoard and, if asked, to Weights & Biases."""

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
from sparring.core.files import writing
from sparring.core.game import Arrays
from sparring.storage import event_files, metrics_file
from sparring.storage.folder import RunFolder
from sparring.storage.wandb_log import WandbLog

PICTURES_EVERY_S = 30
THIN_AT_BYTES = 16_000_000
_GROWTH = 1.5  # a file is thinned again when it has grown by this factor

log = logging.getLogger(__name__)


class MetricsLog:
    def __init__(self, folder: RunFolder, steps: int, *, wandb: str = "", run_id: str = "") -> None:
        """`steps` is where the run resumes. Later rows are removed, because the weights that they describe were lost.

        `wandb` names a Weights & Biases project, and `run_id` is the run's id in it.
        """
        self._folder = folder
        self._pictures_due = 0.0
        self._rows_limit = self._events_limit = float(THIN_AT_BYTES)
        self._events_name = event_files.new_file_name()
        with writing(folder.metrics):
            if folder.metrics.exists():
                metrics_file.cut(folder.metrics, steps)
                self._thin_rows(steps)
                # The W&B relay starts at a byte offset, so the file must not be thinned before the relay has opened it.
                self._rows_limit = max(self._rows_limit, _GROWTH * folder.metrics.stat().st_size)
        with writing(folder.tensorboard):
            self._events_bytes = sum(path.stat().st_size for path in event_files.own_files(folder.tensorboard))
        self._add_record(steps, b"")
        self._wandb = WandbLog(folder, wandb, run_id) if wandb else None

    def write(self, steps: int, metrics: Mapping[str, float]) -> None:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        with writing(self._folder.metrics):
            with self._folder.metrics.open("ab") as file:
                file.write(metrics_file.encode_row({"steps": steps, **finite}))
            self._thin_rows(steps)
        self._add_summaries(steps, [summary.scalar(name, float(value)) for name, value in finite.items()])
        if self._wandb:
            self._wandb.check()

    def show(self, steps: int, pictures: Arrays) -> None:
        """Writes pictures to TensorBoard, at most every `PICTURES_EVERY_S`. Without Pillow it does nothing."""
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
        with writing(folder):
            folder.mkdir(exist_ok=True)
            with (folder / self._events_name).open("ab") as file:
                self._events_bytes += file.write(record if file.tell() else event_files.file_header(steps + 1) + record)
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
def _thinning(path: Path) -> Iterator[None]:
    """Logs a failure and carries on. Windows cannot replace a file that a reader has open."""
    log.info("thinning out the older part of %s", path.name)
    try:
        yield
    except (SparringError, OSError) as error:
        log.warning("%s stays as it is for now: %s", path.name, error)
