"""Loads the OpenSpiel game that `[MODULE:]NAME[(PARAMETERS)]` names."""

import contextlib
import json
import os
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pyspiel

from sparring.core.errors import CAUGHT, SparringError, describe
from sparring.games.adapters.openspiel.trial import crash_of
from sparring.games.common.loading import load_module, split_game_string
from sparring.settings import suggest

_LONGEST_REASON = 300


def load(target: str, args: dict[str, Any]) -> tuple[Any, str, dict[str, Any]]:
    """The game, its registered name and its parameters."""
    module, name, rest = split_game_string(target)
    own = None if module is None else load_module(module)
    try:
        with quiet():
            parameters = _checked(pyspiel.game_parameters_from_string(name + rest) | args | {"name": name}, own)
            name = parameters.pop("name")
            if parameters and own is None and (crash := crash_of(name, json.dumps(parameters))):
                raise RuntimeError(crash)
            return pyspiel.load_game(name, parameters), name, parameters
    except SparringError:
        raise
    except CAUGHT as error:
        raise SparringError(f"OpenSpiel cannot load {target}: {explain(error, args)}") from None


def is_engines(error: BaseException) -> bool:
    """Rather than raised in the code of a game in Python."""
    return os.path.dirname(traceback.extract_tb(error.__traceback__)[-1].filename) == os.path.dirname(__file__)


def explain(error: BaseException, args: dict[str, Any]) -> str:
    """On one line: where a game in Python raised, or what the engine objects to."""
    if not is_engines(error):
        return describe(error)
    reason = " ".join(str(error).split())[:_LONGEST_REASON]
    return f"{reason}; check its parameters{' in game.args' if args else ''}"


def _checked(parameters: dict[str, Any], own: ModuleType | None, outer: str = "") -> dict[str, Any]:
    """A game's `name` and parameters, and those of the games that it wraps."""
    name = parameters["name"] if own is None else _registered_name(own, parameters["name"])
    if name not in pyspiel.registered_names():
        import open_spiel.python.games  # noqa: F401  (slow; it registers the games that are written in Python)
    known = {kind.short_name: kind.parameter_specification for kind in pyspiel.registered_games()}
    if name not in known:
        hint = "" if own else f" (one of your own is named openspiel:MODULE:{outer + '(...)' if outer else 'NAME'})"
        raise SparringError(f"OpenSpiel has no game {name!r}{hint}; {suggest(name, known)}")
    checked = parameters | {"name": name}
    for key, value in parameters.items():
        if key != "name" and key not in known[name]:
            raise SparringError(f"openspiel:{name} has no parameter {key!r}; {suggest(key, known[name])}")
        if isinstance(value, dict) and "name" in value:
            checked[key] = _checked(value, own, outer or name)
        elif isinstance(known[name].get(key), float) and type(value) is int:
            checked[key] = float(value)
    return checked


def own_module(game: Any) -> str | None:
    """The module that defines a user's game. None for one of OpenSpiel's."""
    module = type(game).__module__
    return None if module.partition(".")[0] in ("pyspiel", "open_spiel") else module


def module_to_import(name: str, parameters: dict[str, Any]) -> str | None:
    """The user's module that defines this game, or one that it wraps."""
    wrapped = [dict(value) for value in parameters.values() if isinstance(value, dict) and "name" in value]
    modules = (module_to_import(inner.pop("name"), inner) for inner in wrapped)
    return own_module(pyspiel.load_game(name, parameters)) or next(filter(None, modules), None)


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
