"""Reads RocketSim's state objects into arrays."""

import copy
import ctypes
import struct
from collections.abc import Iterable, Sequence
from itertools import starmap
from operator import attrgetter
from typing import Any

import numpy as np

_FIRST_MARK = 1234.5


class StateReader:
    """A state object holds the engine's own struct, and copying that whole is twice as fast as asking for each
    attribute. Where each field lies is found by trial. If that fails, as it may in another build, attributes are used.
    """

    def __init__(self, kind: type, fields: Sequence[str]) -> None:
        self._kind, self._fields = kind, fields
        self._get, self._pack = attrgetter(*fields), struct.Struct(f"{len(fields)}f").pack
        self._bytes_at = (ctypes.c_char * kind.__basicsize__).from_address
        is_flag = np.array([isinstance(value, bool) for value in self._get(kind())])
        self._flags = np.flatnonzero(is_flag)
        offsets = np.array([self._find(field, flag) for field, flag in zip(fields, is_flag, strict=True)])
        self.is_direct = bool((offsets >= 0).all())
        self._words, self._flag_bytes = offsets // 4, offsets[self._flags]

    def __call__(self, states: Iterable[Any]) -> np.ndarray:  # [states, fields] float32
        """They must be as the engine gave them: setting a vector changes only its Python side."""
        if not self.is_direct:
            return self.by_attribute(states)
        raw = self._raw(states)
        table = raw.view(np.float32).take(self._words, axis=1)
        table[:, self._flags] = raw.take(self._flag_bytes, axis=1)
        return table

    def by_attribute(self, states: Iterable[Any]) -> np.ndarray:
        packed = bytearray().join(starmap(self._pack, map(self._get, states)))
        return np.frombuffer(packed, np.float32).reshape(-1, len(self._fields))

    def _raw(self, states: Iterable[Any]) -> np.ndarray:  # [states, bytes]
        # In CPython an id is an address. Each state is freed once copied, so that the next takes its warm memory.
        bytes_at = self._bytes_at
        joined = b"".join([bytes_at(id(state)).raw for state in states])
        return np.frombuffer(joined, np.uint8).reshape(-1, self._kind.__basicsize__)

    def _find(self, field: str, is_flag: bool) -> int:
        """The offset of the only place that follows the field through several values, or -1."""
        marks = [True, False] * 4 if is_flag else [_FIRST_MARK, -_FIRST_MARK, 3 * _FIRST_MARK]
        try:
            raw = self._raw([self._marked(field, mark) for mark in marks])
        except (AttributeError, TypeError):
            return -1
        cells = raw if is_flag else raw.view(np.float32)
        places = np.flatnonzero((cells == np.array(marks)[:, None]).all(axis=0))
        return int(places[0]) * cells.itemsize if len(places) == 1 else -1

    def _marked(self, field: str, mark: float) -> Any:
        state = self._kind()
        owner, _, name = field.rpartition(".")
        setattr(attrgetter(owner)(state) if owner else state, name, mark)
        return copy.deepcopy(state)  # which builds the struct anew from the attributes
