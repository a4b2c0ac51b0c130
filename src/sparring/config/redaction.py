"""Hides secrets in configs and URLs. Sparring's own settings hold none, but those of a user's game may."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sparring.core.secret_args import HIDDEN, SECRET_KEY, shared_game


def config_for_mirror(table: Mapping[str, Any]) -> dict[str, Any]:
    """The config with its secrets hidden, in a form that can still be written as TOML.

    A run can resume from it once its environment variables are set, and `--set` has given each hidden value.
    """
    game = table.get("game")
    return {**table, "game": shared_game(game, keep_variables=True)} if isinstance(game, Mapping) else dict(table)


def shareable(table: Mapping[str, Any]) -> dict[str, Any]:
    """The config for display, as JSON values. It may be invalid, so any key named like a secret is hidden too."""
    return _cleaned(config_for_mirror(table), is_secret=False)


def _cleaned(value: Any, *, is_secret: bool) -> Any:
    if isinstance(value, Mapping):
        if is_secret and value:
            return HIDDEN
        return {key: _cleaned(item, is_secret=bool(SECRET_KEY.search(str(key)))) for key, item in value.items()}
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


# Matches a URL's password, or a web URL's token. It skips a lone user name (abfs://container@account) and a port.
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:(?!\d+/)\S*@|(?:(?<=http://)|(?<=https://))[^/\s]*@")
_QUERY = re.compile(r"(://\S*?)\?\S*")


def without_secrets(text: str) -> str:
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def holds_secret(url: str) -> bool:
    return without_secrets(url) != url
