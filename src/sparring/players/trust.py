"""An untrusted file or run may name Python code. It is imported only if this machine's owner has allowed it."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sparring.core.errors import SparringError
from sparring.games.registry import factory_home, named_module, user_code_of, without_local_keys
from sparring.own_code.importing import defining_module
from sparring.players.external import summary_of


def covers(allowed: Iterable[str], module: str | None) -> bool:
    """Whether `module` is one of the `allowed` modules, or is inside one of the allowed packages."""
    return any(f"{module}.".startswith(f"{entry}.") for entry in allowed)


def first_unallowed(targets: Iterable[str], allowed: tuple[str, ...]) -> str | None:
    """Each target is MODULE:NAME. `allowed` holds such targets, and whole modules or packages."""
    return next(
        (target for target in targets if not _allows(allowed, target, target.partition(":")[0], defining_module)), None
    )


def code_of(game: Mapping[str, Any], bot: str | None = None) -> tuple[str, ...]:
    """Each MODULE:NAME that seating a player might import. An invalid table has none: no game is made from it."""
    code: tuple[str, ...] = (bot,) if bot else ()
    with suppress(SparringError):
        code += user_code_of(without_local_keys(game))
    return code


def require_allowed(targets: Iterable[str], allowed: tuple[str, ...], who: str) -> None:
    """Refuses code that a worker was not given with `--allow`."""
    if code := first_unallowed(targets, allowed):
        raise _not_allowed(f"{who} needs", code)


def require_allowed_game(name: str, allowed: tuple[str, ...]) -> None:
    """Refuses a game whose code a worker was not given with `--allow`. An installed plugin is always allowed."""
    module = named_module(name)
    if module is not None and not _allows(allowed, name, module, factory_home):
        raise _not_allowed("the run's game is", name)


def require_allowed_opponent(data: bytes, allowed: tuple[str, ...], game: str | None = None) -> None:
    """Refuses a policy file that a worker was sent for `game`, if it names code that is not allowed."""
    summary = summary_of(data, "an opponent of the run")
    code = [*code_of({"name": game, **summary.game}, summary.code), *filter(None, [summary.policy.own_encoder])]
    require_allowed(code, allowed, "an opponent of the run")


def code_named_in(table: Any) -> Iterator[str]:
    """Each MODULE:NAME among the keys and values of a table that the owner wrote."""
    if isinstance(table, str):
        yield from [table] * (":" in table)
    elif isinstance(table, Mapping | list | tuple):
        for item in table.items() if isinstance(table, Mapping) else table:
            yield from code_named_in(item)


def _allows(allowed: tuple[str, ...], name: str, module: str, home: Callable[[str], str | None]) -> bool:
    """Allowing a module does not allow names that it only imports, so `home` imports it to see who defines `name`."""
    return name in allowed or (covers(allowed, module) and covers(allowed, home(name)))


def _not_allowed(lead: str, code: str) -> SparringError:
    return SparringError(
        f"{lead} {code!r}, which is code that you have not allowed; if you trust it, add --allow {shlex.quote(code)}"
    )
