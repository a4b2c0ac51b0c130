"""Notices from a game to the user. An actor passes these to its parent, because nobody watches the actor's log."""

import logging

log = logging.getLogger(__name__)


def notify(text: str) -> None:
    log.warning("%s", text)
