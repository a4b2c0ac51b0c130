"""Warnings about a game, which is made many times over."""

import logging
from functools import cache

log = logging.getLogger(__name__)


@cache
def warn_once(message: str) -> None:
    log.warning("%s", message)
