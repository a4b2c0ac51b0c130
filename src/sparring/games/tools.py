"""A command that belongs to one game. A game lists its own as `TOOLS`, by name, in its `tools.py`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tool:
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], dict[str, Any]]  # its result is what `--json` prints
    describe: Callable[[dict[str, Any]], str]
