"""Writes a class or function of a script or notebook as a module, so that other processes can import it.

The module has the source of each definition that is needed, and the present value of each variable. Nothing is pickled,
and the rest of the script does not run again.
"""

import ast
import dataclasses
import enum
import inspect
import math
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.own_code.importing import importable_name
from sparring.own_code.sources import Definition, definition_of, global_names, sole_binding

_MOST_NUMBERS = 1_000_000  # in one array
_FIX = "make it inside your class or function, or move the code to a module of its own"


class _NotPlainError(Exception):
    """No expression is known for a value."""


def module_source(value: Any) -> tuple[str, str]:
    """The source of a module, and the name under which it has `value`."""
    writer = _Writer()
    try:
        expression = writer.expression(value)
    except _NotPlainError:
        raise SparringError(
            f"cannot use an instance of {type(value).__name__}; give its class, or a function that makes one"
        ) from None
    if not expression.isidentifier():
        writer.statements.append(f"factory = {expression}")
    parts = ['"""Written by sparring from a script or notebook."""', *sorted(writer.imports), *writer.statements]
    return "\n\n".join(parts) + "\n", expression if expression.isidentifier() else "factory"


class _Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()  # sorted, they have `from __future__` first
        self.statements: list[str] = []
        self._values: dict[str, Any] = {}

    def expression(self, value: Any) -> str:
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, range):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind is dict:
            return "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
        if kind in (list, tuple, set, frozenset):
            items = ", ".join((list if kind in (list, tuple) else sorted)(map(self.expression, value)))
            return f"[{items}]" if kind is list else f"{kind.__name__}([{items}])"
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if name := importable_name(value):
            module, _, attribute = name.partition(":")
            return f"{self._module(module)}.{attribute}"
        if definition := definition_of(value):
            return self._define(value, definition)
        return self._construction(value)

    def _construction(self, value: Any) -> str:
        kind = type(value)
        if kind is np.ndarray or isinstance(value, np.generic):
            if value.size <= _MOST_NUMBERS and value.dtype.kind in "biufU":
                array = self._call(f"{self._module('numpy')}.array", value.ravel().tolist(), str(value.dtype))
                return f"{array}.reshape({value.shape})" if kind is np.ndarray else f"{array}[0]"
        elif importable_name(kind) == "torch:Tensor":
            return self._call(f"{self._module('torch')}.from_numpy", value.detach().cpu().numpy())
        elif kind is partial:
            return self._call(self.expression(kind), value.func, *value.args, **value.keywords)
        elif isinstance(value, enum.Enum):
            return self._call(self.expression(kind), value.value)
        elif isinstance(value, PurePath):
            return self._call(self.expression(kind), str(value))
        elif kind in (Namespace, SimpleNamespace):
            return self._call(self.expression(kind), **vars(value))
        elif dataclasses.is_dataclass(kind) and all(field.init for field in dataclasses.fields(value)):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self._call(self.expression(kind), **fields)
        raise _NotPlainError

    def _call(self, function: str, /, *arguments: Any, **named: Any) -> str:
        parts = [*map(self.expression, arguments), *(f"{key}={self.expression(item)}" for key, item in named.items())]
        return f"{function}({', '.join(parts)})"

    def _module(self, name: str) -> str:
        """Imports it under an alias, since the script may use its name for something else."""
        if name == "__main__":
            raise _NotPlainError
        alias = "_" + name.replace(".", "_")
        self.imports.add(f"import {name} as {alias}")
        return alias

    def _define(self, value: Any, definition: Definition) -> str:
        node = definition.node
        name = getattr(node, "name", f"function_{node.lineno}_{node.col_offset}")
        if self._is_new(name, value):
            if definition.postpones_annotations:
                self.imports.add("from __future__ import annotations")
            text = f"{name} = {ast.unparse(node)}" if isinstance(node, ast.Lambda) else ast.unparse(node)
            self._add(text, definition.namespace, name, value)
        return name

    def _bind(self, name: str, namespace: Mapping[str, Any]) -> None:
        value = namespace[name]
        if getattr(value, "__name__", None) == name and not importable_name(value) and definition_of(value):
            self.expression(value)
        elif self._is_new(name, value):
            try:
                self.statements.append(f"{name} = {self.expression(value)}")
            except _NotPlainError:
                is_network = hasattr(value, "state_dict")  # its statement would give each process other weights
                if is_network or not (statement := sole_binding(name, namespace)):
                    raise SparringError(
                        f"your code uses {name}, a {type(value).__name__}, which cannot be copied to other processes; "
                        f"{_FIX}"
                    ) from None
                self._add(ast.unparse(statement), namespace, name, None)

    def _add(self, text: str, namespace: Mapping[str, Any], name: str, value: Any) -> None:
        """Names that only functions use come after the statement, so that two definitions may use each other."""
        at_once, later = ([n for n in names if n in namespace and n != name] for names in global_names(text))
        for used in at_once:
            self._bind(used, namespace)
        self.statements.append(text)
        for used in later:
            self._bind(used, namespace)
        for node in ast.walk(ast.parse(text)):  # `import scipy.signal` binds only `scipy`
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                package = namespace.get(node.value.id)
                if isinstance(package, ModuleType) and isinstance(getattr(package, node.attr, None), ModuleType):
                    self.imports |= {
                        f"import {own} as _" for own in [f"{package.__name__}.{node.attr}"] if own in sys.modules
                    }
        if inspect.isclass(value) and not issubclass(value, enum.Enum):
            for key, attribute in vars(value).items():  # they may be random, or have been set since
                if not key.startswith("_") and not callable(attribute):
                    with suppress(_NotPlainError):
                        self.statements.append(f"{name}.{key} = {self.expression(attribute)}")

    def _is_new(self, name: str, value: Any) -> bool:
        if name not in self._values:
            self._values[name] = value
            return True
        if self._values[name] is not value:
            raise SparringError(
                f"your code uses two different things named {name}; rename one or, in a notebook, run its cells again"
            )
        return False
