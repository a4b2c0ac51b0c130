"""Finds the module and the factory that a game's name points to."""

import importlib
import inspect
import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache
from types import ModuleType
from typing import Any

from sparring.core.errors import SparringError
from sparring.settings import suggest


def load_module(name: str) -> ModuleType:
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise SparringError(f"{name!r} is not a module's name; write games/duel.py as games.duel")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that a stray file cannot hide an installed package
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except ImportError as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{name}.".startswith(f"{missing}."):
            raise SparringError(f"there is no module {name!r}; {_fix_for_missing(missing)}") from None
        fix = f"install the package that provides {missing}" if missing else "fix that import"
        raise SparringError(f"module {name!r} was found, but an import in it failed: {error}; {fix}") from error


def _fix_for_missing(name: str) -> str:
    package, _, leaf = name.rpartition(".")
    folders = getattr(sys.modules.get(package), "__path__", None)
    if folders is None:
        return "check the name, install it, or run from the folder that holds it"
    return suggest(leaf, [module.name for module in pkgutil.iter_modules(folders)])


def find_factory(module: ModuleType, name: str) -> Callable[..., Any]:
    factory = getattr(module, name, None)
    if not callable(factory):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise SparringError(f"module {module.__name__!r} has no function or class {name!r}; {suggest(name, known)}")
    return factory


def load_factory(target: str) -> Callable[..., Any]:
    """`target` is MODULE:FACTORY."""
    module, _, name = target.partition(":")
    if not name:
        raise SparringError(f"{target!r} names no factory; write MODULE:FACTORY, such as my_game:make_game")
    return find_factory(load_module(module), name)


def split_game_string(target: str) -> tuple[str | None, str, str]:
    """Splits OpenSpiel's `[MODULE:]NAME[(PARAMETERS)]` into those three parts. The last may hold colons too."""
    head, bracket, rest = target.partition("(")
    module, colon, name = head.partition(":")
    return (module, name, bracket + rest) if colon else (None, head, bracket + rest)


def defining_module(target: str) -> str:
    """The module that defines MODULE:NAME, which need not be MODULE."""
    return str(getattr(load_factory(target), "__module__", ""))


def with_args(factory: Callable[..., Any], args: Mapping[str, Any]) -> Callable[..., Any]:
    """Binds `factory` to `game.args`, and raises a clear error if they do not fit its signature."""
    try:
        inspect.signature(factory).bind(**args)
    except TypeError as error:
        fix = "set each as game.args.KEY=VALUE"
        raise SparringError(f"game.args does not fit {_name_of(factory)}: {error}; {fix}") from None
    except ValueError:  # compiled code may have no signature
        pass
    return checked_factory(factory, args)


def checked_factory(factory: Callable[..., Any], args: Mapping[str, Any]) -> Callable[..., Any]:
    """A function that calls `factory` with `args` and its own keywords, and checks that each result is a new object."""
    name, previous = _name_of(factory), None

    def build(**more: Any) -> Any:
        nonlocal previous
        try:
            with redirect_stdout(sys.stderr):  # stdout is kept for results, and rlgym-ppo's wrapper prints
                made = factory(**{**args, **more})
        except TypeError as error:  # a factory that passes **kwargs on fails only here
            if any(f"keyword argument {key!r}" in str(error) for key in args):
                raise SparringError(f"game.args does not fit {name}: {error}") from None
            raise
        except ImportError as error:
            raise SparringError(f"{name} needs a package that is missing: {error}") from error
        if made is previous and made is not None:
            raise SparringError(f"{name} returned the same object twice; matches run side by side, so make a new one")
        previous = made
        return made

    return build


def _name_of(factory: Callable[..., Any]) -> str:
    return getattr(factory, "__name__", "the factory")


log = logging.getLogger(__name__)


@cache
def warn_once(message: str) -> None:
    log.warning("%s", message)
