"""Decides which of a game's `args` may be secrets, and hides them wherever a config is shared.

Users do not mark secrets, so every text is hidden unless it is known to be safe. See docs/secrets.md.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.game_source import choices_in, is_library_game

Table = Mapping[str, Any]
HIDDEN = "(hidden)"
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_NO_ADDRESS = re.compile(r"([^\W\d][\w -]*|\d+v\d+)?")
SECRET_KEY = re.compile(
    r"(?i:passw(or)?d|passphrase|pwd|secret|credential|cookie|licen[cs]e|(token|^tokens|api.?key|auth(orization)?)$"
    r"|(^|[_.-])(key|pass|pin)$)|[a-z]Key$"
)


def shared_game(game: Table, *, keep_variables: bool = False) -> dict[str, Any]:
    """A `[game]` table with possible secrets hidden. `keep_variables` keeps `${NAME}`, for the owner's own copies."""

    def hide(key: str, value: Any) -> Any:
        if keep_variables and isinstance(value, str) and VARIABLE.fullmatch(value):
            return value
        return value if _is_shareable(game, key, value) else HIDDEN

    return _map_args(game, hide)


def without_variables(table: Any) -> Any:
    """Hides each `${NAME}`. A policy file or another machine must not choose what is read from the environment."""
    if isinstance(table, Mapping):
        return {key: without_variables(value) for key, value in table.items()}
    if isinstance(table, list | tuple):
        return [without_variables(value) for value in table]
    return HIDDEN if isinstance(table, str) and VARIABLE.search(table) else table


def without_addresses(game: Table) -> dict[str, Any]:
    """Hides text that could be an address in an untrusted table, so that the game cannot send a local secret there."""

    def hide(_: str, value: Any) -> Any:
        texts = [item for item in scalars_in(value) if isinstance(item, str)]
        return value if all(map(_NO_ADDRESS.fullmatch, texts)) else HIDDEN

    return _map_args(game, hide)


def shared_fingerprint(fingerprint: Table | None) -> dict[str, Any] | None:
    """A fingerprint with the secrets in its `[game]` table hidden."""
    if fingerprint is None:
        return None
    game = fingerprint.get("game")
    return {**fingerprint, "game": shared_game(game)} if isinstance(game, Mapping) else dict(fingerprint)


def hidden_keys(game: Table) -> list[str]:
    return [key for key, value in _leaves(game.get("args"), "game.args") if _holds_hidden(value)]


def with_hidden_filled(table: Any, own: Any) -> Any:
    """`table`, with each hidden value replaced by the one in `own`."""
    if isinstance(table, Mapping) and isinstance(own, Mapping):
        return {key: with_hidden_filled(value, own[key]) if key in own else value for key, value in table.items()}
    return own if _holds_hidden(table) else table


def with_values(game: Table) -> dict[str, Any]:
    """The table with variables expanded and `public` values unwrapped. Only the game itself may be given this."""
    if missing := hidden_keys(game):
        flags = " ".join(f"--set {key}=VALUE" for key in missing)
        raise SparringError(
            f"there is no value here for {', '.join(missing)}, since text that may be a secret, or say where one goes, "
            f"is not passed on; add {flags}, where a VALUE of '${{NAME}}' reads the environment (see docs/secrets.md)"
        )
    return _map_args(game, _expanded)


def secrets_in(game: Table) -> Iterator[tuple[str, str]]:
    """Yields each text that must be masked, with its key."""
    for key, value in _leaves(game.get("args"), "game.args"):
        if not _is_shareable(game, key, value):
            for text in map(str, scalars_in(value)):
                parts = [os.environ.get(name, "") for name in VARIABLE.findall(text)]
                yield from ((part, key) for part in parts or [text] if part != HIDDEN)


def variables_in(value: Any) -> set[str]:
    return {name for text in scalars_in(value) for name in VARIABLE.findall(str(text))}


def _is_shareable(game: Table, key: str, value: Any) -> bool:
    if _is_public(value):
        return True
    if isinstance(value, Mapping):
        return all(_is_shareable(game, f"{key}.{inner}", item) for inner, item in value.items())
    if isinstance(value, list | tuple):
        return all(_is_shareable(game, key, item) for item in value)
    if value is None or value == "" or isinstance(value, bool | float):
        return True
    is_named_secret = any(map(SECRET_KEY.search, key.split(".")))
    if isinstance(value, int):  # `tokens = 3` is a game rule, but a long number may be an account's
        return abs(value) < 1000 if is_named_secret else len(str(abs(value)).strip("0")) < 10
    if is_named_secret or not isinstance(value, str) or VARIABLE.search(value):
        return False
    name = str(game.get("name"))
    return "://" not in value if is_library_game(name) else value in choices_in(name)


def _expanded(key: str, value: Any) -> Any:
    if _is_public(value):
        return value["public"]
    if isinstance(value, Mapping):
        return {inner: _expanded(key, item) for inner, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_expanded(key, item) for item in value)
    if not isinstance(value, str):
        return value
    for name in VARIABLE.findall(value):
        if name not in os.environ:
            raise SparringError(f"{key} is to come from the environment variable {name}, which is not set; set it")
    return VARIABLE.sub(lambda found: os.environ[found[1]], value)


def _map_args(game: Table, change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Applies `change` to each value that one `--set` can replace. A list is one value, and a table is walked into."""

    def walk(table: Table, prefix: str) -> dict[str, Any]:
        return {
            key: walk(value, f"{prefix}{key}.") if _is_table(value) else change(f"{prefix}{key}", value)
            for key, value in table.items()
        }

    if "args" not in game:
        return dict(game)
    args = game["args"]
    return {**game, "args": walk(args, "game.args.") if isinstance(args, Mapping) else change("game.args", args)}


def _leaves(args: Any, key: str) -> Iterator[tuple[str, Any]]:
    for inner, value in args.items() if isinstance(args, Mapping) else ():
        yield from _leaves(value, f"{key}.{inner}") if _is_table(value) else [(f"{key}.{inner}", value)]


def scalars_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from scalars_in(item)
    else:
        yield value


def _holds_hidden(value: Any) -> bool:
    return any(isinstance(item, str) and item == HIDDEN for item in scalars_in(value))


def _is_public(value: Any) -> bool:
    return isinstance(value, Mapping) and list(value) == ["public"] and not isinstance(value["public"], bool)


def _is_table(value: Any) -> bool:
    return isinstance(value, Mapping) and not _is_public(value)
