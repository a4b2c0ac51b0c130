"""The program that each actor runs. It talks to its owner over standard input and output, and ends when that does.

It reads an `Assignment`. Then it sends a report with its timings and is sent the board's news, over and over.
"""

import logging
import os
import sys
import time
import traceback
from contextlib import closing, suppress
from typing import IO

from sparring.core.errors import SparringError
from sparring.core.masking import mask_output, masked
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.training.lifetime import end_with, give_way
from sparring.training.logs import logging_to
from sparring.training.memory import keep_freed_memory
from sparring.transport.frames import read_frames, write_frames

REPORT = b"report"
FAILURE = b"failure"
REPORT_EVERY_S = 0.25  # at the latest; an empty report is the heartbeat
BY_FUNCTION = "--profile"


def main() -> None:
    inward, outward = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a game prints goes to the log
    mask_output(stdout=True)
    end_with(int(sys.argv[1]))
    try:
        with logging_to(logging.StreamHandler()):
            _serve(inward, outward)
    except Exception as error:
        if isinstance(error, OwnerGoneError):
            os._exit(0)
        with suppress(OSError):  # a full disk must not hide the reason
            traceback.print_exc()
        message = str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}"
        write_frames(outward, [FAILURE, masked(message).encode(errors="replace")])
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
    from sparring.training.profile import Sampler
    from sparring.transport.wire import encode_report

    torch.set_num_threads(1)
    keep_freed_memory()
    (text,) = _exchange(inward, outward, [])
    game, actor = build_actor(Assignment.model_validate_json(text))
    give_way()
    sampler = Sampler(by_function=BY_FUNCTION in sys.argv)
    with closing(game), closing(actor), STOPWATCH.timing(Part.REPORTS):
        while True:
            frames = [REPORT, encode_report(actor.report()), sampler.take().model_dump_json().encode()]
            with STOPWATCH.timing(Part.WAITING):
                frames = _exchange(inward, outward, frames)
            apply_news(actor, dict(zip(map(bytes.decode, frames[::2]), frames[1::2], strict=True)))
            due = time.monotonic() + REPORT_EVERY_S
            with STOPWATCH.timing(Part.ACTING):
                while not actor.report_is_due and time.monotonic() < due:
                    if not actor.step():
                        with STOPWATCH.timing(Part.WAITING):
                            time.sleep(REPORT_EVERY_S / 5)


if __name__ == "__main__":
    main()
