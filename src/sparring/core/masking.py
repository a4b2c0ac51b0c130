"""Masks known secrets in this process's output, because a game's own errors may quote them."""

import re
import sys
from collections.abc import Iterable
from typing import Any

_TOO_COMMON = re.compile(r".{0,5}|[a-z]{6,7}", re.DOTALL)  # masking these would garble ordinary messages
_INSIDE_URL = re.compile(r"(?<=://)([^/@:]*):?([^/@]*)@|[?&][^=&]*=([^&]*)")
_keys: dict[str, str] = {}  # by secret: the config key to show in its place


def register_secrets(secrets: Iterable[tuple[str, str]]) -> None:
    """Registers secrets to mask. Each is a text, and the key whose name is shown in its place."""
    for secret, key in secrets:
        parts = [part for found in _INSIDE_URL.findall(secret) for part in found]
        _keys.update({text: key for text in (secret, repr(secret)[1:-1], *parts) if not _TOO_COMMON.fullmatch(text)})


def masked(text: str) -> str:
    if not _keys:
        return text
    keys = dict(_keys)  # another thread may add to it
    longest_first = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"<{keys[found[0]]}>", text)


def redact_output(*, stdout: bool = False) -> None:
    """Masks the output streams from now on, including a crash's traceback. Call it when a program starts."""
    _keys.clear()
    for stream in (sys.stderr, sys.stdout) if stdout else (sys.stderr,):
        _mask(stream)


def _mask(stream: Any) -> None:
    """Patches the stream in place, because log handlers and libraries keep references to it."""
    if hasattr(stream, "__dict__") and "write" not in vars(stream):
        write = stream.write
        stream.write = lambda text: write(masked(text))
