"""What an actor process tells its owner beside its reports: that it lives, how its game fares, and its errors."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

HEARTBEAT, WARNING, BROKEN = b"heartbeat", b"warning", b"broken"
# How its game fares. Anything else is the reason why every match has failed so far.
UNTRIED, STEPS, FINISHES = b"untried", b"steps", b"finishes"
FEWEST_ERRORS = 3  # before a game that has yet to finish a match is blamed

Send = Callable[[list[bytes]], None]


def start_heartbeat(progress: Callable[[], object], send: Send, every_s: float) -> None:
    """It beats only while `progress` changes, so a game that hangs falls silent, and a slow one does not."""

    def beat() -> None:
        seen = progress()
        with suppress(OSError):  # the owner has gone
            while True:
                time.sleep(every_s)
                if seen != (seen := progress()):
                    send([HEARTBEAT])

    threading.Thread(target=beat, daemon=True).start()


class WarningRelay(logging.Handler):
    """Passes notices and the lines of an `ErrorLog` to the owner. A traceback goes to the actor's own log."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        texts = getattr(record, "key", ""), record.getMessage()
        with suppress(OSError):
            self._send([WARNING, *(text.encode(errors="replace") for text in texts)])
            if error := getattr(record, "error", None):
                traceback.print_exception(error)
