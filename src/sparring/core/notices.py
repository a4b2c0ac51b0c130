"""What a game has to tell the user. An actor's log is a file that nobody watches, so its owner repeats these."""

import logging

log = logging.getLogger(__name__)


def notify(text: str) -> None:
    log.warning("%s", text)
