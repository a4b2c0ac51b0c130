"""Writes a class or function of a script or notebook as a module, so that other processes can import it.

The module has the source of each definition that is needed, and the present value of each variable. Nothing is pickled,
and the rest of the script does not run again.
"""

import ast
import dataclasses
import enum
import logging
import math
import random
import re
import sys
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from sparring.core.errors import SparringError
from sparring.own_code.importing import importable_name
from sparring.own_code.sources import Definition, attributes_read, definition_of, global_names, sole_binding

_MOST_NUMBERS = 1_000_000  # in one array
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_FILL = """def _filled(target, attributes):
    for name, value in attributes.items():
        object.__setattr__(target, name, value)
    return target"""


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
    head = ['"""Written by sparring from a script or notebook."""', *sorted(writer.imports), _FILL]
    return "\n\n".join([*head, *writer.statements]) + "\n", expression if expression.isidentifier() else "factory"


class _Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()  # sorted, they have `from __future__` first
        self.statements: list[str] = []
        self._values: dict[str, Any] = {}
        self._filled: set[tuple[str, str]] = set()  # each variable and attribute that has been written

    def expression(self, value: Any) -> str:
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, range):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind is dict:
            return "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
        if kind in (list, tuple, set, frozenset):
            texts = list(map(self.expression, value))
            items = ", ".join(texts if kind in (list, tuple) else sorted(texts))
            return f"[{items}]" if kind is list else f"{kind.__name__}([{items}])"
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if name := importable_name(value):
            module, _, attribute = name.partition(":")
            return f"{self._module(module)}.{attribute}"
        if definition := definition_of(value):
            return self._define(value, definition)
        if (attributes := _attributes_of(value)) is not None:
            return f"_filled({self._blank(value)}, {self.expression(attributes)})"
        return self._construction(value)

    def _construction(self, value: Any) -> str:
        kind, kind_name = type(value), f"{type(value).__module__}.{type(value).__name__}"
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufU":
            if value.size > _MOST_NUMBERS:
                raise _NotPlainError
            array = self._call(np.array, value.ravel().tolist(), str(value.dtype))
            return f"{array}.reshape({value.shape})" if kind is np.ndarray else f"{array}[0]"
        if kind_name == "torch.Tensor":
            return f"{self._module('torch')}.from_numpy({self.expression(value.detach().cpu().numpy())})"
        if kind_name == "torch.dtype":
            return self._module("torch") + str(value).removeprefix("torch")
        if kind_name == "torch.device" or isinstance(value, PurePath | np.dtype):
            return self._call(np.dtype if isinstance(value, np.dtype) else kind, str(value))
        if kind is partial:
            return self._call(kind, value.func, *value.args, **value.keywords)
        if kind is OrderedDict:
            return self._call(kind, dict(value))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._call(kind, *value)
        if isinstance(value, enum.Enum):
            return self._call(kind, value.value)
        if isinstance(value, re.Pattern):
            return self._call(re.compile, value.pattern, value.flags)
        if isinstance(value, logging.Logger):
            return self._call(logging.getLogger, value.name)
        raise _NotPlainError

    def _call(self, function: Any, /, *arguments: Any, **named: Any) -> str:
        parts = [*map(self.expression, arguments), *(f"{key}={self.expression(item)}" for key, item in named.items())]
        return f"{self.expression(function)}({', '.join(parts)})"

    def _blank(self, value: Any) -> str:
        """An instance with no attributes. Its `__init__` has run in the script, and must not run again."""
        kind = self.expression(type(value))
        return f"{kind}.__new__({kind})"

    def _module(self, name: str) -> str:
        """Imports it under an alias, since the script may use its name for something else."""
        if name == "__main__":
            raise _NotPlainError
        alias = "_" + name.replace(".", "_")
        self.imports.add(f"import {name} as {alias}")
        return alias

    def _define(self, value: Any, definition: Definition) -> str:
        node = definition.node
        name = getattr(node, "name", None) or f"function_{sum(key.startswith('function_') for key in self._values)}"
        if self._is_new(name, value):
            if definition.postpones_annotations:
                self.imports.add("from __future__ import annotations")
            text = f"{name} = {ast.unparse(node)}" if isinstance(node, ast.Lambda) else ast.unparse(node)
            self._add(text, definition.namespace, name)
            if isinstance(node, ast.ClassDef):
                self._set_class_attributes(value, node)
            elif not getattr(node, "decorator_list", None):
                self._set_defaults(name, value)
        return name

    def _add(self, text: str, namespace: Mapping[str, Any], name: str) -> None:
        """Names that only functions use come after the statement, so that two definitions may use each other."""
        at_once, later = ([n for n in names if n in namespace and n != name] for names in global_names(text))
        for used in at_once:
            self._bind(used, namespace, text)
        self.statements.append(text)
        for used in later:
            self._bind(used, namespace, text)

    def _bind(self, name: str, namespace: Mapping[str, Any], user: str) -> None:
        """Writes the variable `name`, as far as the statement `user` needs it."""
        value, read = namespace[name], attributes_read(user, name)
        try:
            if getattr(value, "__name__", None) == name and not importable_name(value) and definition_of(value):
                self.expression(value)
            elif (attributes := _attributes_of(value)) is not None:
                # Only those that are read: a script's options also hold its seed, and perhaps a secret.
                wanted = read if read <= attributes.keys() else attributes.keys()
                new = {key: own for key, own in attributes.items() if key in wanted and (name, key) not in self._filled}
                self._filled |= {(name, key) for key in new}
                if self._is_new(name, value):
                    self.statements.append(f"{name} = {self._blank(value)}")
                if new:
                    self.statements.append(f"_filled({name}, {self.expression(new)})")
            elif self._is_new(name, value):
                self.statements.append(f"{name} = {self.expression(value)}")
        except (_NotPlainError, RecursionError):
            statement = sole_binding(name, namespace)
            # Any other assignment might open a file again, or give each process another value.
            if not statement or not (isinstance(statement, ast.ImportFrom) or isinstance(value, _GENERATORS)):
                raise _not_copied(name, value) from None
            self._add(ast.unparse(statement), namespace, name)
        for attribute in read if isinstance(value, ModuleType) else ():  # `import scipy.signal` binds only `scipy`
            submodule = f"{value.__name__}.{attribute}"
            if isinstance(getattr(value, str(attribute), None), ModuleType) and submodule in sys.modules:
                self.imports.add(f"import {submodule} as _")

    def _set_defaults(self, name: str, function: FunctionType) -> None:
        """The variables that they were taken from may have changed since."""
        for key in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, key):
                self._set(f"{name}.{key}", defaults, has_source=True)

    def _set_class_attributes(self, kind: type, node: ast.ClassDef) -> None:
        """They may be random, or have been set since."""
        defined = {own.name: own for own in node.body if isinstance(own, ast.FunctionDef | ast.ClassDef)}
        assigned = {own.id for line in node.body for own in ast.walk(line) if isinstance(own, ast.Name)}
        for key, value in () if issubclass(kind, enum.Enum | tuple) else vars(kind).items():
            name, is_function = f"{node.name}.{key}", isinstance(value, FunctionType)
            if key in defined:
                if not is_function or defined[key].decorator_list:
                    continue
                if value.__qualname__ == f"{kind.__qualname__}.{key}":
                    self._set_defaults(name, value)
                    continue
            elif key.startswith(("__", "_abc_")) or (hasattr(value, "__get__") and not is_function):
                continue
            self._set(name, value, has_source=key in assigned and key not in defined)

    def _set(self, target: str, value: Any, *, has_source: bool) -> None:
        try:
            self.statements.append(f"{target} = {self.expression(value)}")
        except (_NotPlainError, RecursionError):
            if not has_source or hasattr(value, "state_dict"):
                raise _not_copied(target, value) from None

    def _is_new(self, name: str, value: Any) -> bool:
        if name not in self._values:
            self._values[name] = value
            return True
        if self._values[name] is not value:
            raise SparringError(
                f"your code uses two different things named {name}; rename one or, in a notebook, run its cells again"
            )
        return False


def _attributes_of(value: Any) -> dict[str, Any] | None:
    """Those of a plain record: options, a dataclass, a Gymnasium space, or an instance of the script's own class."""
    kind = type(value)
    if kind.__module__.startswith("gymnasium.spaces."):
        return vars(value) | {"_np_random": None}
    is_own = all(base is object or not importable_name(base) for base in kind.__mro__) and kind.__module__ == "__main__"
    if kind in (Namespace, SimpleNamespace) or dataclasses.is_dataclass(kind) or is_own:
        slots = [key for key in getattr(kind, "__slots__", ()) if not key.startswith("__") and hasattr(value, key)]
        return {key: getattr(value, key) for key in slots} | getattr(value, "__dict__", {})
    return None


def _not_copied(name: str, value: Any) -> SparringError:
    return SparringError(
        f"your code uses {name}, a {type(value).__name__}, which cannot be copied to other processes; make it inside "
        "your class or function, or move the code to a module of its own"
    )
