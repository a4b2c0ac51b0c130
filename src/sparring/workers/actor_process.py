"""The program that each actor runs. It talks to its owner over standard input and output, and ends when that does.

It reads an `Assignment`. Then it sends a report with its timings and is sent the board's news, over and over.
"""

import gc
import logging
import os
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from functools import partial
from typing import IO, TYPE_CHECKING

from sparring.core import notices
from sparring.core.errors import BrokenGameError, SparringError
from sparring.core.masking import mask_output, masked
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.transport.frames import read_frames, write_frames
from sparring.workers import health
from sparring.workers.allocator import keep_freed_memory
from sparring.workers.lifetime import end_with, give_way
from sparring.workers.logs import logging_to

if TYPE_CHECKING:
    from sparring.rollout.actor import Actor

REPORT = b"report"
FAILURE = b"failure"
REPORT_EVERY_S = 0.25  # at the latest, unless one step of its matches takes longer
BY_FUNCTION = "--profile"
_ALL = 1 << 30
_WRITING = threading.Lock()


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
        kind = health.BROKEN if isinstance(error, BrokenGameError) else FAILURE
        _send(outward, [kind, masked(message).encode(errors="replace")])
        os._exit(1)


class OwnerGoneError(Exception):
    """Told apart from an `EOFError` or a broken pipe inside the game."""


def _send(outward: IO[bytes], frames: list[bytes]) -> None:
    with _WRITING:
        write_frames(outward, frames)


def _exchange(inward: IO[bytes], outward: IO[bytes], frames: list[bytes]) -> list[bytes]:
    try:
        _send(outward, frames)
        return read_frames(inward)
    except (EOFError, OSError):
        raise OwnerGoneError from None


def _serve(inward: IO[bytes], outward: IO[bytes]) -> None:
    gc.disable()  # collections would take a quarter of the time of these imports
    import torch

    from sparring.games.common.slots import SlotGame
    from sparring.games.registry import is_caller
    from sparring.rollout import error_log
    from sparring.transport.wire import encode_report
    from sparring.workers.assignment import Assignment, apply_news, build_actor
    from sparring.workers.profile import Sampler

    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    keep_freed_memory()
    (text,) = _exchange(inward, outward, [])
    assignment = Assignment.model_validate_json(text)
    for logger in (error_log.log, notices.log):
        logger.addHandler(health.WarningRelay(partial(_send, outward)))
    game, actor = build_actor(assignment)
    give_way()
    if isinstance(game, SlotGame):
        health.start_heartbeat(game.progress, partial(_send, outward), min(1, assignment.config.acting.timeout_s / 4))
    # Matches begin one, two, four at a time, so that the owner learns a slow game's pace before it has to wait long.
    most_matches, fares = _ALL if is_caller(assignment.config.game) else 1, health.UNTRIED
    sampler = Sampler(by_function=BY_FUNCTION in sys.argv)
    with closing(game), closing(actor), STOPWATCH.timing(Part.REPORTS):
        while True:
            frames = [REPORT, encode_report(actor.report()), fares, sampler.take().model_dump_json().encode()]
            with STOPWATCH.timing(Part.WAITING):
                frames = _exchange(inward, outward, frames)
            apply_news(actor, dict(zip(map(bytes.decode, frames[::2]), frames[1::2], strict=True)))
            due = time.monotonic() + REPORT_EVERY_S
            with STOPWATCH.timing(Part.ACTING):
                while not actor.report_is_due and time.monotonic() < due:
                    if actor.step(most_matches):
                        most_matches = min(2 * most_matches, _ALL)
                    else:
                        with STOPWATCH.timing(Part.WAITING):
                            time.sleep(REPORT_EVERY_S / 5)
            fares = _how_it_fares(actor)


def _how_it_fares(actor: "Actor") -> bytes:
    if not actor.only_fails:
        return health.FINISHES if actor.errors.has_finished else health.STEPS
    is_sure = actor.errors.errors >= health.FEWEST_ERRORS
    return actor.errors.complaint.encode(errors="replace") if is_sure else health.UNTRIED


if __name__ == "__main__":
    main()
