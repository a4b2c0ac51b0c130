"""Reads facts about a game from its name and source code. It imports nothing, so the name may be untrusted."""

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_WORD = re.compile(r"[\w-]{1,16}")


def is_library_game(name: str) -> bool:
    """Whether the game ships with an adapter's library. The parameters of such a game are never secrets."""
    return bool(
        re.fullmatch(r"openspiel:\w+(\(.*)?|gymnasium:[\w/.-]+|pettingzoo:pettingzoo\.[a-z]+\.[a-z_]+_v\d+", name)
    )


def choices_in(name: str) -> frozenset[str]:
    """The short words that the game's module compares with, as in `if kind == "aim"`.

    They are not secrets, because anyone who can play the game has its source.
    """
    module = re.sub(r"^(openspiel|pettingzoo|gymnasium|rlgym):", "", name).partition(":")[0]
    for path in _files_for(module):
        with suppress(OSError, SyntaxError, ValueError):
            return _choices(path.read_bytes())
    return frozenset()


def _files_for(module: str) -> Iterator[Path]:
    parts = module.split(".")
    if not all(map(str.isidentifier, parts)):
        return
    folders = [*sys.path, os.getcwd()]
    with suppress(ImportError, ValueError):  # an editable install need not be on the path
        if spec := find_spec(parts[0]):
            folders += map(os.path.dirname, spec.submodule_search_locations or [spec.origin or ""])
    for folder in folders:
        yield from (Path(folder, *parts, "__init__.py"), Path(folder, *parts).with_suffix(".py"))


@functools.lru_cache(maxsize=8)
def _choices(source: bytes) -> frozenset[str]:
    found: list[ast.AST | None] = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
                found += [item for side in (node.left, *node.comparators) for item in getattr(side, "elts", [side])]
            case ast.Subscript(value=ast.Name(id="Literal") | ast.Attribute(attr="Literal")):
                found += getattr(node.slice, "elts", [node.slice])
            case ast.MatchValue():
                found.append(node.value)
            case ast.Dict():
                found += node.keys
    texts = (node.value for node in found if isinstance(node, ast.Constant))
    return frozenset(text for text in texts if isinstance(text, str) and _WORD.fullmatch(text))
