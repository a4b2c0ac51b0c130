"""Rows of figures, written to `metrics.jsonl`, to TensorBoard and, if asked, to Weights & Biases."""

import importlib.util
import json
import math
import mmap
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2, summary_pb2

from sparring.core.files import write_error
from sparring.core.game import Arrays
from sparring.run.folder import RunFolder
from sparring.run.wandb_log import WandbLog

METRICS_FORMAT = 1
PICTURES_EVERY_S = 30


class MetricsLog:
    def __init__(self, folder: RunFolder, steps: int, *, wandb: str = "", run_id: str = "") -> None:
        """`steps` is where the run goes on from. Rows beyond it were lost with their weights, and are removed.

        `wandb` names a project, in which the run goes by `run_id`.
        """
        self._folder = folder
        self._pictures_due = 0.0
        with _writing(folder.metrics):
            _keep_rows_up_to(folder.metrics, steps)
        # Not SummaryWriter: on a full disk its thread dies, and its queue then blocks for ever.
        with _writing(folder.tensorboard):
            folder.tensorboard.mkdir(exist_ok=True)
            self._board = EventsWriter(str(folder.tensorboard.resolve() / "events"), f".{os.getpid()}")
        self._add_event(steps + 1, session_log={"status": "START"})  # TensorBoard forgets what lies beyond
        self._wandb = WandbLog(folder, wandb, run_id) if wandb else None

    def write(self, steps: int, figures: Mapping[str, float]) -> None:
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        with _writing(self._folder.metrics), self._folder.metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"format": METRICS_FORMAT, "steps": steps, **finite}) + "\n")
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
        with suppress(OSError):  # the write that failed has said so
            self._board.close()
        if self._wandb:
            self._wandb.close()

    def _add_summaries(self, steps: int, summaries: list[Any]) -> None:
        self._add_event(steps, summary=summary_pb2.Summary(value=[value for own in summaries for value in own.value]))

    def _add_event(self, steps: int, **content: Any) -> None:
        with _writing(self._folder.tensorboard):
            self._board.write_event(event_pb2.Event(wall_time=time.time(), step=steps, **content))
            self._board.flush()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from None


def _keep_rows_up_to(path: Path, steps: int) -> None:
    """It reads from the end, so that resuming takes no longer as the run grows."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            kept = stop = text.rfind(b"\n") + 1
            while stop:
                start = text.rfind(b"\n", 0, stop - 1) + 1
                found = _steps_of(text[start:stop])
                if found is not None and found <= steps:
                    break
                kept, stop = kept if found is None else start, start
        file.truncate(kept)


def _steps_of(line: bytes) -> int | None:
    try:
        return int(json.loads(line)["steps"])
    except (ValueError, KeyError, TypeError, OverflowError):
        return None  # a line that someone else put there is not ours to remove
