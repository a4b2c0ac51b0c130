"""A stranger's file or run may name Python code. It is imported only if this machine's owner has allowed it."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.common.loading import home_of
from sparring.games.registry import factory_home, named_module, user_code_of, without_local_keys
from sparring.players.external import summary_of


def covers(allowed: Iterable[str], module: str | None) -> bool:
    return any(f"{module}.".startswith(f"{entry}.") for entry in allowed)


def first_unallowed(targets: Iterable[str], allowed: tuple[str, ...]) -> str | None:
    """Each target is MODULE:NAME. `allowed` holds such targets, and whole modules or packages."""
    return next((target for target in targets if not _allows(allowed, target, target.partition(":")[0], home_of)), None)


def code_of(game: Mapping[str, Any], bot: str | None = None) -> tuple[str, ...]:
    """What seating a player of this table might import. A table that cannot be read is never given to a game."""
    code: tuple[str, ...] = (bot,) if bot else ()
    with suppress(SparringError):
        code += user_code_of(without_local_keys(game))
    return code


def require_allowed(targets: Iterable[str], allowed: tuple[str, ...], who: str) -> None:
    """On a worker."""
    if code := first_unallowed(targets, allowed):
        raise _not_allowed(f"{who} needs", code)


def require_allowed_game(name: str, allowed: tuple[str, ...]) -> None:
    """On a worker. A built-in game needs no leave."""
    module = named_module(name)
    if module is not None and not _allows(allowed, name, module, factory_home):
        raise _not_allowed("the run's game is", name)


def vet_opponent(data: bytes, allowed: tuple[str, ...], game: str | None = None) -> None:
    """`data` is a policy file that a worker was sent, to be seated in `game`."""
    summary = summary_of(data, "an opponent of the run")
    require_allowed(code_of({"name": game, **summary.game}, summary.code), allowed, "an opponent of the run")


def code_named_in(table: Any) -> Iterator[str]:
    """Each MODULE:NAME among the keys and values of a table that the owner wrote."""
    if isinstance(table, str):
        yield from [table] * (":" in table)
    elif isinstance(table, Mapping | list | tuple):
        for item in table.items() if isinstance(table, Mapping) else table:
            yield from code_named_in(item)


def _allows(allowed: tuple[str, ...], name: str, module: str, home: Callable[[str], str | None]) -> bool:
    """A module also holds whatever it has imported, and allowing the module does not allow that. `home` imports it."""
    return name in allowed or (covers(allowed, module) and covers(allowed, home(name)))


def _not_allowed(lead: str, code: str) -> SparringError:
    return SparringError(
        f"{lead} {code!r}, which is code that you have not allowed; if you trust it, add --allow {shlex.quote(code)}"
    )
