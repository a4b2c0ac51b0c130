"""Finds statements in the source of a running script or notebook."""

import __future__

import ast
import inspect
import linecache
import symtable
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from sparring.core.errors import SparringError

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(frozen=True)
class Definition:
    node: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    namespace: Mapping[str, Any]  # the globals and closures that it sees
    postpones_annotations: bool


def definition_of(value: Any) -> Definition | None:
    """None unless `value` comes straight from a `class`, a `def` or a `lambda`."""
    if inspect.isclass(value):
        return _class_definition(value)
    function = inspect.unwrap(value) if callable(value) else None
    if not isinstance(function, FunctionType) or inspect.ismethod(value):
        return None
    code = function.__code__
    nodes = [
        node
        for node in ast.walk(_tree(code.co_filename))
        if isinstance(node, _FUNCTIONS)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) == code.co_firstlineno
    ]
    if len(nodes) > 1:
        raise SparringError(f"line {code.co_firstlineno} has several lambdas; give each a line of its own")
    if not nodes:
        raise _no_source(function)
    if function is not value and not getattr(nodes[0], "decorator_list", None):
        return None  # it was wrapped by a call
    return Definition(nodes[0], ChainMap(_closure(function), function.__globals__), _postpones([function]))


def sole_binding(name: str, namespace: Mapping[str, Any]) -> ast.stmt | None:
    """The statement that imports or assigns a global. None if there are several."""
    found: dict[str, ast.stmt] = {}
    for node in (node for tree in _trees(namespace) for node in _outside_functions(tree)):
        match node:
            case ast.Import() | ast.ImportFrom() if name in [alias.asname or alias.name for alias in node.names]:
                found[ast.unparse(node)] = node
            case ast.Assign(targets=[ast.Name(id=bound)]) | ast.AnnAssign(target=ast.Name(id=bound)) if bound == name:
                found[ast.unparse(node)] = node
    return found.popitem()[1] if len(found) == 1 else None


def attributes_read(text: str, name: str) -> set[str | None]:
    """Those that a statement takes of a variable, and None if it uses the variable itself."""
    nodes = list(ast.walk(ast.parse(text)))
    attributes = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return {attributes.get(node) for node in nodes if isinstance(node, ast.Name) and node.id == name}


def global_names(text: str) -> tuple[list[str], list[str]]:
    """The globals that a statement reads as it runs, and those that only its functions read."""
    try:
        tables, names = [symtable.symtable(text, "your code", "exec")], set[str]()
    except SyntaxError as error:  # a `nonlocal` has lost its enclosing function
        raise SparringError(f"your code cannot stand alone ({error.msg}); define it outside any function") from None
    for table in tables:
        tables += table.get_children()
        is_class = isinstance(table, symtable.Class)  # there, `size = size` reads a global
        names |= {
            own.get_name() for own in table.get_symbols() if own.is_referenced() and (own.is_global() or is_class)
        }
    at_once = {node.id for node in _outside_functions(ast.parse(text)) if isinstance(node, ast.Name)}
    names.discard("__name__")
    return sorted(names & at_once), sorted(names - at_once)


def _class_definition(kind: type) -> Definition:
    members = (inspect.unwrap(getattr(member, "fget", member)) for member in vars(kind).values() if _is_code(member))
    methods = [
        member
        for member in members
        if isinstance(member, FunctionType) and member.__code__.co_qualname.startswith(f"{kind.__qualname__}.")
    ]
    outer = methods[0].__globals__ if methods else vars(sys.modules.get(kind.__module__, sys))
    line = methods[0].__code__.co_firstlineno if methods else None
    for tree in [_tree(methods[0].__code__.co_filename)] if methods else _trees(outer):
        nodes = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.ClassDef)
            and node.name == kind.__name__
            and (line is None or node.lineno <= line <= (node.end_lineno or 0))
        ]
        if len(nodes) == 1:
            bases = {base.__name__: base for base in kind.__bases__}
            return Definition(nodes[0], ChainMap(*map(_closure, methods), outer, bases), _postpones(methods, outer))
    raise _no_source(kind)


def _is_code(member: Any) -> bool:
    return isinstance(member, FunctionType | property | staticmethod | classmethod)


def _closure(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            cells[name] = cell.cell_contents
    cells.pop("__class__", None)
    return cells


def _postpones(functions: list[FunctionType], outer: Mapping[str, Any] | None = None) -> bool:
    flags = (function.__code__.co_flags & __future__.annotations.compiler_flag for function in functions)
    return any(flags) or (outer or {}).get("annotations") is __future__.annotations


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the bodies of functions."""
    yield node
    body = node.body if isinstance(node, _FUNCTIONS) else []
    for child in ast.iter_child_nodes(node):
        if child not in (body if isinstance(body, list) else [body]):
            yield from _outside_functions(child)


def _trees(namespace: Mapping[str, Any]) -> Iterator[ast.Module]:
    """The script's file, or else a notebook's cells, newest first. IPython keeps those in `linecache`."""
    cells = [name for name, entry in linecache.cache.items() if len(entry) == 4 and entry[1] is None]
    return map(_tree, [namespace["__file__"]] if "__file__" in namespace else [*reversed(cells), "<string>"])


def _tree(filename: str) -> ast.Module:
    text = "".join(linecache.getlines(filename))
    if not text and filename == "<string>" and "-c" in sys.orig_argv:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    with suppress(SyntaxError):  # a cell that never ran
        return ast.parse(text)
    return ast.Module([], [])


def _no_source(value: Any) -> SparringError:
    return SparringError(
        f"the source of {value.__name__} cannot be found, and other processes need it; define it once, in a script, a "
        "notebook or a module"
    )
