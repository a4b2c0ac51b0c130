"""Names a user's class or function, and keeps the modules that were written from scripts.

Such a module is named after a hash of its source, so a name always means the same code. A run holds a copy in `code/`.
"""

import atexit
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sparring.core.errors import SparringError
from sparring.core.files import write_atomically, writing
from sparring.own_code.extraction import module_source
from sparring.own_code.importing import CODE, SCRIPT_MODULE, find_factory, importable_name, load_module


def name_of(code: Any) -> Any:
    """A class, function, record or `__main__:NAME` as a MODULE:NAME for other processes. Other values stay."""
    if isinstance(code, str) and (main := re.fullmatch(r"(\w+:)?__main__:(\w+)", code)):
        script = sys.modules["__main__"]
        return (main[1] or "") + name_of(getattr(script, main[2], None) or find_factory(script, main[2]))
    if not (callable(code) or is_dataclass(code)) or isinstance(code, os.PathLike):
        return code
    if name := importable_name(code):
        return name
    source, attribute = module_source(code)
    module = f"script_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    write_atomically(_import_folder() / f"{module}.py", source.encode(), durable=False)
    try:
        load_module(module)
    except Exception as error:
        raise SparringError(
            f"{attribute} does not work without the rest of its script ({error}); define it, and what it uses, outside "
            "any function, or move it to a module of its own"
        ) from error
    return f"{module}:{attribute}"


def with_names(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Settings in which each class or function is replaced by its name. A game's `args` are its own, and stay."""
    named = dict(settings or {})
    for key, value in named.items():
        if "args" not in str(key).split("."):
            named[key] = with_names(value) if isinstance(value, Mapping) else name_of(value)
    return named


def save_code(folder: Path, text: str) -> list[Path]:
    """Copies into a run or sweep each module from a script that `text` names, and returns those files."""
    files = [folder / CODE / f"{module}.py" for module in sorted(set(SCRIPT_MODULE.findall(text)))]
    for file in files:
        if not file.exists() and (source := getattr(sys.modules.get(file.stem), "__file__", None)):
            with writing(file):
                file.parent.mkdir(exist_ok=True)
            write_atomically(file, Path(source).read_bytes())
    return files


def use_code(folder: Path) -> None:
    """Makes a trusted folder's modules importable. They are copied, since a run's folder may move while it trains."""
    for file in (folder / CODE).glob("*.py"):
        if SCRIPT_MODULE.fullmatch(file.stem) and not (copy := _import_folder() / file.name).exists():
            write_atomically(copy, file.read_bytes(), durable=False)


def _import_folder() -> Path:
    folder = _temporary_folder()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="sparring-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
