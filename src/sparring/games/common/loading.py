"""Reads a game's name, and calls its factory."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache
from typing import Any

from sparring.core.errors import SparringError


def split_game_string(target: str) -> tuple[str | None, str, str]:
    """Splits OpenSpiel's `[MODULE:]NAME[(PARAMETERS)]` into those three parts. The last may hold colons too."""
    head, bracket, rest = target.partition("(")
    module, colon, name = head.partition(":")
    return (module, name, bracket + rest) if colon else (None, head, bracket + rest)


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
