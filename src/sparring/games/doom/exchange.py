"""The memory that a game shares with the processes of its matches, and the words that they say to each other.

A process touches only the rows of its slot, and only between an order and its answer.
Shapes: S seats, P players (the seats, then those beside them), B buttons, V of the engine's variables.
"""

import mmap
import os
import tempfile
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from sparring.games.doom.rules import Rules

STEP = b"\n"  # any longer line is a `Lineup` to start
RUNNING, TIME_UP, MAP_ENDED = b"r", b"t", b"e"
_MOST_PLAYERS = 9  # with a person beside 8


class Kind(StrEnum):
    AGENT = "agent"
    BOT = "bot"
    PERSON = "person"


@dataclass(frozen=True)
class Lineup:
    slot: int
    seed: int
    tics: int
    seats: int
    kinds: list[Kind]  # [P]
    record: str  # the path of its files, less their suffixes; or empty

    @property
    def engines(self) -> tuple[int, bool]:
        """The number of agents, and whether there is a person. Matches that agree in this can use the same engines."""
        return self.kinds.count(Kind.AGENT), Kind.PERSON in self.kinds


class Exchange:
    def __init__(self, rules: Rules, slots: int, seats: int, height: int, width: int, file: int | None = None) -> None:
        layout = np.dtype(
            [
                ("buttons", np.float64, (slots, seats, len(rules.buttons))),
                ("variables", np.float32, (slots, seats, len(rules.variables))),
                ("frags", np.float32, (slots, _MOST_PLAYERS)),  # since the match began; NaN where nobody plays
                ("tics", np.int32, (slots,)),  # played so far
                ("pixels", np.uint8, (slots, seats, height, width, 3)),
                ("filmed", np.bool_, (slots,)),
                ("screens", np.uint8, (slots, seats, *rules.screen[::-1], 3)),  # as drawn; untouched unless filmed
            ]
        )
        self.file = _nameless_file(layout.itemsize) if file is None else file
        self.arguments = [slots, seats, height, width, self.file]
        memory: np.ndarray = np.ndarray((), layout, mmap.mmap(self.file, layout.itemsize))
        self.buttons, self.variables, self.frags = memory["buttons"], memory["variables"], memory["frags"]
        self.tics, self.pixels = memory["tics"], memory["pixels"]
        self.filmed, self.screens = memory["filmed"], memory["screens"]


def _nameless_file(size: int) -> int:
    """It cannot be left behind."""
    if hasattr(os, "memfd_create"):
        file = os.memfd_create("sparring-doom")
    else:
        file, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(file, size)
    return file
