"""Imports what a MODULE:NAME points to."""

import importlib
import os
import pkgutil
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from sparring.core.errors import SparringError
from sparring.settings import suggest

CODE_NAME = r"[^\W\d][\w.]*:\w+"  # MODULE:NAME
SCRIPT_MODULE = re.compile(r"script_[0-9a-f]{12}")  # see `store.py`
CODE = "code"  # the folder of a run that holds those
_importing: ContextVar[str | None] = ContextVar("importing", default=None)


def load_module(name: str) -> ModuleType:
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise SparringError(f"{name!r} is not a module's name; write games/duel.py as games.duel")
    _add_working_directory()
    importlib.invalidate_caches()
    token = _importing.set(name)
    try:
        return importlib.import_module(name)
    except ImportError as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{name}.".startswith(f"{missing}."):
            raise SparringError(f"there is no module {name!r}; {_fix_for_missing(missing)}") from None
        fix = f"install the package that provides {missing}" if missing else "fix that import"
        raise SparringError(f"module {name!r} was found, but an import in it failed: {error}; {fix}") from error
    finally:
        _importing.reset(token)


def _fix_for_missing(name: str) -> str:
    if SCRIPT_MODULE.fullmatch(name):
        return f"it was written from a script, so copy {CODE}/{name}.py from its run into the working directory"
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


def defining_module(target: str) -> str:
    """The module that defines MODULE:NAME, which need not be MODULE."""
    return str(getattr(load_factory(target), "__module__", ""))


def importable_name(value: Any) -> str | None:
    """The MODULE:NAME under which a new process would find a class or function, if there is one."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or module == "__main__":
        return None
    if getattr(sys.modules.get(module), name, None) is not value:
        return None
    _add_working_directory()
    package = module.partition(".")[0]
    return f"{module}:{name}" if any(finder.find_spec(package, None) for finder in sys.meta_path) else None


def require_no_import() -> None:
    """A script that trains whenever it is imported would do so again in each of its own actors."""
    if module := _importing.get():
        raise SparringError(
            f'importing {module} starts a run; put that under `if __name__ == "__main__":`, or give `train` the class '
            "or function itself in place of its name"
        )


def _add_working_directory() -> None:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that a stray file cannot hide an installed package
