"""What a game has to tell the user. An actor's log is a file that nobody watches, so its owner repeats these."""

import logging
from collections import deque

log = logging.getLogger(__name__)
_unsent: deque[str] = deque(maxlen=16)


def notify(text: str) -> None:
    log.warning("%s", text)
    _unsent.append(text)


def take_notices() -> list[bytes]:
    return [_unsent.popleft().encode(errors="backslashreplace") for _ in range(len(_unsent))]
