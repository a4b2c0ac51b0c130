"""The program that each actor runs. It talks to its owner over standard input and output, and ends when that does.

It reads an `Assignment`. Then it sends a report and is sent the board's news, over and over.
"""

import os
import sys
import threading
import time
import traceback
from contextlib import closing
from typing import IO

from sparring.core.errors import SparringError
from sparring.training.memory import keep_freed_memory
from sparring.transport.frames import read_frames, write_frames

REPORT = b"report"
FAILURE = b"failure"
REPORT_EVERY_S = 0.25  # at the latest; an empty report is the heartbeat
_NICENESS = 5  # everyone waits for the learner, so it gets a whole core when it wants one


def main() -> None:
    inward, outward = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a game prints goes to the log
    _end_with(int(sys.argv[1]))
    try:
        _serve(inward, outward)
    except Exception as error:
        if isinstance(error, OwnerGoneError):
            os._exit(0)
        traceback.print_exc()
        message = str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}"
        write_frames(outward, [FAILURE, message.encode(errors="replace")])
        os._exit(1)


class OwnerGoneError(Exception):
    """Told apart from an `EOFError` or a broken pipe inside the game."""


def _exchange(inward: IO[bytes], outward: IO[bytes], frames: list[bytes]) -> list[bytes]:
    try:
        write_frames(outward, frames)
        return read_frames(inward)
    except (EOFError, OSError):
        raise OwnerGoneError from None


def _serve(inward: IO[bytes], outward: IO[bytes]) -> None:
    import torch

    from sparring.training.assignment import Assignment, apply_news, build_actor
    from sparring.transport.wire import encode_report

    torch.set_num_threads(1)
    keep_freed_memory()
    (text,) = _exchange(inward, outward, [])
    game, actor = build_actor(Assignment.model_validate_json(text))
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with closing(game):
        while True:
            frames = _exchange(inward, outward, [REPORT, encode_report(actor.report())])
            apply_news(
                actor, {topic.decode(): message for topic, message in zip(frames[::2], frames[1::2], strict=True)}
            )
            due = time.monotonic() + REPORT_EVERY_S
            while not actor.report_is_due and time.monotonic() < due:
                if not actor.step():
                    time.sleep(REPORT_EVERY_S / 5)


def _end_with(owner: int) -> None:
    """A closed pipe ends an actor that is well. This also ends one that is stuck inside its game."""
    if sys.platform == "linux":
        import ctypes
        import signal

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
        if os.getppid() != owner:
            os._exit(0)
    elif sys.platform != "win32":

        def watch() -> None:
            while os.getppid() == owner:
                time.sleep(1)
            os._exit(0)

        threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main()
