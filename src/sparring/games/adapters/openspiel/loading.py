"""Loads the OpenSpiel game that `[MODULE:]NAME[(PARAMETERS)]` names."""

import contextlib
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pyspiel

from sparring.core.errors import SparringError
from sparring.games.adapters.loading import load_module, split_game_string
from sparring.settings import suggest


def load(target: str, args: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The game and its parameters."""
    module, name, rest = split_game_string(target)
    if module is not None:
        name = _registered_name(load_module(module), name)
    if name not in pyspiel.registered_names() or "python_" in rest:
        import open_spiel.python.games  # noqa: F401  (slow; it registers the games that are written in Python)
    known = {kind.short_name: kind.parameter_specification for kind in pyspiel.registered_games()}
    if name not in known:
        hint = "" if module else " (one of your own is named openspiel:MODULE:NAME)"
        raise SparringError(f"OpenSpiel has no game {name!r}{hint}; {suggest(name, known)}")
    try:
        with quiet():
            parameters = pyspiel.game_parameters_from_string(name + rest) | args
            parameters.pop("name", None)
            for key, value in parameters.items():
                if key not in known[name]:
                    raise SparringError(f"openspiel:{name} has no parameter {key!r}; {suggest(key, known[name])}")
                if isinstance(known[name][key], float) and type(value) is int:
                    parameters[key] = float(value)
            return pyspiel.load_game(name, parameters), parameters
    except (pyspiel.SpielError, RuntimeError, TypeError, LookupError, ValueError) as error:
        raise SparringError(f"OpenSpiel cannot load {target}: {error}; check its parameters") from None


def own_module(game: Any) -> str | None:
    """The module that defines a user's game. None for one of OpenSpiel's."""
    module = type(game).__module__
    return None if module.partition(".")[0] in ("pyspiel", "open_spiel") else module


def _registered_name(module: ModuleType, name: str) -> str:
    """`name` is the game's short name or its class's. A game that its module does not register is registered here."""
    if name in pyspiel.registered_names():
        return name
    classes = {
        key: kind for key, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, pyspiel.Game)
    }
    for key in [name] if name in classes else classes:
        try:
            kind = classes[key]().get_type()
        except (TypeError, LookupError) as error:
            if key == name:
                cure = f"register it, and write openspiel:{module.__name__}:SHORT_NAME"
                raise SparringError(f"{name} cannot be made without parameters ({error}); {cure}") from None
            continue
        if name in (key, kind.short_name):
            if kind.short_name not in pyspiel.registered_names():
                pyspiel.register_game(kind, classes[key])
            return kind.short_name
    return name


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """OpenSpiel prints each error before it raises it, and the user should read it once."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
