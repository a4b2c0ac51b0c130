"""A config as others may see it. The trainer's own keys hold no secret, but those of a user's game may."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sparring.run.urls import without_secrets

HIDDEN = "(hidden)"
_SECRET_KEY = re.compile(
    r"(?i:passw(or)?d|passphrase|pwd|secret|credential|cookie|(token|^tokens|api.?key|auth(orization)?)$"
    r"|(^|[_.-])(key|pass)$)|[a-z]Key$"
)


def shareable(table: Mapping[str, Any]) -> dict[str, Any]:
    """Fit for JSON, without the values of keys that are named like a secret, and without logins in URLs."""
    return {key: _cleaned(value, is_secret=bool(_SECRET_KEY.search(key))) for key, value in table.items()}


def _cleaned(value: Any, *, is_secret: bool) -> Any:
    if isinstance(value, Mapping):
        return HIDDEN if is_secret and value else shareable(value)
    if isinstance(value, list):
        return [_cleaned(item, is_secret=is_secret) for item in value]
    if is_secret and value != "" and not isinstance(value, bool):
        return HIDDEN
    if isinstance(value, str):
        return without_secrets(value)
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return str(value)  # TOML also has dates and infinities
    return value
