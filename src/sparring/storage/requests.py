"""Carries changes from `sparring set` to a run's trainer, as files in its folder. So whoever may write there may ask.

A trainer claims `ID.request` by deleting it, and answers with `ID.reply`. The asker deletes both when it gives up.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.files import discard, write_atomically, writing
from sparring.storage.folder import RunFolder

TIMEOUT_S = 600  # one update may take minutes
_POLL_S = 0.05


def ask(folder: RunFolder, request: dict[str, Any]) -> dict[str, Any]:
    """Returns the trainer's reply."""
    name, deadline = f"{time.time_ns()}-{secrets.token_hex(4)}", time.monotonic() + TIMEOUT_S
    asked, reply = (folder.requests / f"{name}.{kind}" for kind in ("request", "reply"))
    if not folder.is_training():
        raise SparringError(f"{folder.path} is not training; use `sparring resume {folder.path} --set KEY=VALUE`")
    with writing(folder.requests):
        folder.requests.mkdir(exist_ok=True)
    try:
        write_atomically(asked, json.dumps(request, default=str).encode(), durable=False)
        while folder.is_training() and not reply.exists() and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        with suppress(FileNotFoundError):
            return json.loads(reply.read_bytes())
        reason = f"did not answer in {TIMEOUT_S} s" if folder.is_training() else "stopped before it answered"
        raise SparringError(
            f"the trainer of {folder.path} {reason}; `sparring status` lists the changes that it stored"
        )
    finally:
        discard(asked)
        discard(reply)


def take_requests(folder: RunFolder) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each request's name and contents, oldest first. One whose asker must have gone is dropped."""
    for path in sorted(folder.requests.glob("*.request")):
        try:
            request, age_s = json.loads(path.read_bytes()), time.time() - path.stat().st_mtime
            path.unlink()
        except (OSError, ValueError):
            discard(path)
            continue
        if isinstance(request, dict) and age_s < TIMEOUT_S:
            yield path.stem, request


def answer(folder: RunFolder, name: str, reply: dict[str, Any]) -> None:
    with suppress(SparringError):
        write_atomically(folder.requests / f"{name}.reply", json.dumps(reply).encode(), durable=False)
