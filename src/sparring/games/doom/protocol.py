"""What the game and its child processes exchange: configs, commands, replies and shared memory.

A child touches only the rows of its slot, and only between a command and its reply.
Shapes: P players (the seats, then the extra bots and the person).
"""

import mmap
import os
import tempfile
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

TICS_PER_S = 35

STEP = b"\n"  # a command. Any longer line is a `MatchSetup` as JSON
RUNNING, TIME_UP, MAP_ENDED = b"r", b"t", b"e"  # replies
_MAX_PLAYERS = 9  # 8 and a person


@dataclass(frozen=True)
class EngineConfig:
    """How to set up the engines. It is sent to the child process as JSON."""

    game_wad: str  # an absolute path
    wad: str  # an absolute path, or empty if the map is in `game_wad`
    map: str
    skill: int
    server_rules: dict[str, str]
    rendering: dict[str, bool]
    screen: list[int]  # the width and height that the engine draws
    buttons: list[str]
    variables: list[str]
    frame_skip: int
    cuts_script: bool = False  # stop the script of the shipped `multi_deathmatch` after it places the players


class PlayerKind(StrEnum):
    AGENT = "agent"
    BOT = "bot"
    PERSON = "person"


@dataclass(frozen=True)
class MatchSetup:
    """The command that starts a match."""

    slot: int
    seed: int
    tics: int
    seats: int
    kinds: list[PlayerKind]  # [P]
    record: str  # the path of the recording's files without a suffix, or empty
    is_seeded: bool = False

    @property
    def needs_own_engines(self) -> bool:
        """An engine takes a seed, or begins a demo, only as it starts."""
        return self.is_seeded or bool(self.record)

    @property
    def engines(self) -> tuple[int, bool]:
        """The number of agents, and whether a person plays. Matches that agree on this can reuse the same engines."""
        return self.kinds.count(PlayerKind.AGENT), PlayerKind.PERSON in self.kinds


class SharedArrays:
    def __init__(
        self, config: EngineConfig, slots: int, seats: int, height: int, width: int, file: int | None = None
    ) -> None:
        layout = np.dtype(
            [
                ("buttons", np.float64, (slots, seats, len(config.buttons))),
                ("variables", np.float32, (slots, seats, len(config.variables))),
                ("frags", np.float32, (slots, _MAX_PLAYERS)),  # since the match began; NaN where nobody plays
                ("tics", np.int32, (slots,)),  # played so far
                ("pixels", np.uint8, (slots, seats, height, width, 3)),
                ("captured", np.bool_, (slots,)),
                ("screens", np.uint8, (slots, seats, *config.screen[::-1], 3)),  # full size; only if captured
            ]
        )
        self.file = _anonymous_file(layout.itemsize) if file is None else file
        self.arguments = [slots, seats, height, width, self.file]
        memory: np.ndarray = np.ndarray((), layout, mmap.mmap(self.file, layout.itemsize))
        self.buttons, self.variables, self.frags = memory["buttons"], memory["variables"], memory["frags"]
        self.tics, self.pixels = memory["tics"], memory["pixels"]
        self.captured, self.screens = memory["captured"], memory["screens"]


def _anonymous_file(size: int) -> int:
    """Creates a file with no name, so that a crash cannot leave it behind."""
    if hasattr(os, "memfd_create"):
        file = os.memfd_create("sparring-doom")
    else:
        file, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(file, size)
    return file
