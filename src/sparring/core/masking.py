"""Keeps the secrets that this process knows of out of what it prints. A game's own errors may well quote them."""

import re
import sys
from collections.abc import Iterable
from typing import Any

_BY_CHANCE = re.compile(r".{0,5}|[a-z]{6,7}", re.DOTALL)  # masking these would garble ordinary messages
_INSIDE_URL = re.compile(r"(?<=://)([^/@:]*):?([^/@]*)@|[?&][^=&]*=([^&]*)")
_keys: dict[str, str] = {}  # by secret


def remember(secrets: Iterable[tuple[str, str]]) -> None:
    """Each is a text, and the key whose name is shown in its place."""
    for secret, key in secrets:
        parts = [part for found in _INSIDE_URL.findall(secret) for part in found]
        _keys.update({text: key for text in (secret, repr(secret)[1:-1], *parts) if not _BY_CHANCE.fullmatch(text)})


def masked(text: str) -> str:
    if not _keys:
        return text
    keys = dict(_keys)  # another thread may add to it
    longest_first = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"<{keys[found[0]]}>", text)


def mask_output(*, stdout: bool = False) -> None:
    """For the start of a program. It holds to the end, so that the traceback of a crash is masked too."""
    _keys.clear()
    for stream in (sys.stderr, sys.stdout) if stdout else (sys.stderr,):
        _mask(stream)


def _mask(stream: Any) -> None:
    """In place, because handlers and libraries hold on to the stream."""
    if hasattr(stream, "__dict__") and "write" not in vars(stream):
        write = stream.write
        stream.write = lambda text: write(masked(text))
