"""Logs a warning only once, although a process makes the same game many times."""

import logging
from functools import cache

log = logging.getLogger(__name__)


@cache
def warn_once(message: str) -> None:
    log.warning("%s", message)
