"""A config as others may see it. The trainer's own keys hold no secret, but those of a user's game may."""

import json
import re
from collections.abc import Mapping
from typing import Any

from sparring.core.secret_args import HIDDEN, SECRET_KEY, shared_game


def config_for_mirror(table: Mapping[str, Any]) -> dict[str, Any]:
    """A config that may leave the machine, and still fits TOML.

    A run resumes from it once its variables are set, and `--set` has given each value that is hidden.
    """
    game = table.get("game")
    return {**table, "game": shared_game(game, keep_variables=True)} if isinstance(game, Mapping) else dict(table)


def shareable(table: Mapping[str, Any]) -> dict[str, Any]:
    """To be looked at, and fit for JSON. It may be no valid config, so any key is judged by its name too."""
    return _cleaned(config_for_mirror(table), is_secret=False)


def _cleaned(value: Any, *, is_secret: bool) -> Any:
    if isinstance(value, Mapping):
        if is_secret and value:
            return HIDDEN
        return {key: _cleaned(item, is_secret=bool(SECRET_KEY.search(key))) for key, item in value.items()}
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


# A password, or a token in a web URL. A lone user name is none (abfs://container@account), and nor is a port.
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:(?!\d+/)\S*@|(?:(?<=http://)|(?<=https://))[^/\s]*@")
_QUERY = re.compile(r"(://\S*?)\?\S*")


def without_secrets(text: str) -> str:
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def holds_secret(url: str) -> bool:
    return without_secrets(url) != url
