"""The program that each actor process runs. It talks to its parent over standard input and output, and exits with it.

It reads an `Assignment`. Then, in a loop, it sends a report with its timings, and receives any new plan and weights.
"""

import gc
import logging
import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import IO, TYPE_CHECKING

from sparring.core import notices
from sparring.core.errors import BrokenGameError, SparringError
from sparring.core.masking import masked, redact_output
from sparring.core.stopwatch import STOPWATCH, Part
from sparring.workers import actor_protocol
from sparring.workers.actor_protocol import read_frames, write_frames
from sparring.workers.logs import logging_to
from sparring.workers.process_setup import exit_with_parent, keep_freed_memory, lower_priority

if TYPE_CHECKING:
    from sparring.rollout.actor import Actor

REPORT_EVERY_S = 0.25  # the longest time between reports, unless one step takes longer
_UNLIMITED = 1 << 30  # stands for no limit on the number of matches
_WRITING = threading.Lock()


def main() -> None:
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a game prints goes to the log
    redact_output(stdout=True)
    exit_with_parent(int(sys.argv[1]))
    try:
        with ExitStack() as stack:
            _serve(reader, writer, stack)
    except Exception as error:
        if isinstance(error, ParentGoneError):
            os._exit(0)
        with suppress(OSError):  # a full disk must not hide the reason
            traceback.print_exc()
        message = str(error) if isinstance(error, SparringError) else f"{type(error).__name__}: {error}"
        kind = actor_protocol.BROKEN if isinstance(error, BrokenGameError) else actor_protocol.FAILURE
        _send(writer, [kind, masked(message).encode(errors="replace")])
        os._exit(1)


class ParentGoneError(Exception):
    """The parent closed its pipe. An `EOFError` or a broken pipe could also come from inside the game."""


def _send(writer: IO[bytes], frames: list[bytes]) -> None:
    with _WRITING:
        write_frames(writer, frames)


def _exchange(reader: IO[bytes], writer: IO[bytes], frames: list[bytes]) -> list[bytes]:
    try:
        _send(writer, frames)
        return read_frames(reader)
    except (EOFError, OSError):
        raise ParentGoneError from None


def _serve(reader: IO[bytes], writer: IO[bytes], stack: ExitStack) -> None:
    gc.disable()  # garbage collection would take a quarter of the time of these imports
    import torch

    from sparring.games.common.slots import SlotGame
    from sparring.games.registry import is_called_by_game
    from sparring.rollout import error_log
    from sparring.transport.wire import encode_report
    from sparring.workers.assignment import Assignment, apply_messages, build_actor
    from sparring.workers.profile import Sampler

    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    keep_freed_memory()
    (text,) = _exchange(reader, writer, [])
    assignment = Assignment.model_validate_json(text)
    stack.enter_context(logging_to(logging.StreamHandler(), assignment.config.log_level))
    for logger in (error_log.log, notices.log):
        logger.addHandler(actor_protocol.WarningRelay(partial(_send, writer)))
    game, actor = build_actor(assignment)
    lower_priority()
    if isinstance(game, SlotGame):
        actor_protocol.start_heartbeat(
            game.progress, partial(_send, writer), min(1, assignment.config.acting.timeout_s / 4)
        )
    # Start 1, 2, 4, ... matches at a time, so that the parent learns how slow a game is before a long step times out.
    most_matches, status = _UNLIMITED if is_called_by_game(assignment.config.game) else 1, actor_protocol.NOT_STARTED
    sampler = Sampler(by_function=actor_protocol.BY_FUNCTION in sys.argv)
    with closing(game), closing(actor), STOPWATCH.timing(Part.REPORTS):
        while True:
            frames = [
                actor_protocol.REPORT,
                encode_report(actor.report()),
                status,
                sampler.take().model_dump_json().encode(),
            ]
            with STOPWATCH.timing(Part.WAITING):
                frames = _exchange(reader, writer, frames)
            apply_messages(actor, dict(zip(map(bytes.decode, frames[::2]), frames[1::2], strict=True)))
            due = time.monotonic() + REPORT_EVERY_S
            with STOPWATCH.timing(Part.ACTING):
                while not actor.report_is_due and time.monotonic() < due:
                    if actor.step(most_matches):
                        most_matches = min(2 * most_matches, _UNLIMITED)
                    else:
                        with STOPWATCH.timing(Part.WAITING):
                            time.sleep(REPORT_EVERY_S / 5)
            status = _game_status(actor)


def _game_status(actor: "Actor") -> bytes:
    if not actor.only_fails:
        return actor_protocol.FINISHED_A_MATCH if actor.errors.has_finished else actor_protocol.PLAYING
    is_sure = actor.errors.errors >= actor_protocol.MIN_ERRORS
    return actor.errors.complaint.encode(errors="replace") if is_sure else actor_protocol.NOT_STARTED


if __name__ == "__main__":
    main()
