"""What a package gives sparring to add a game: a `Plugin`, under the entry-point group `sparring.games`.

Every installed plugin is loaded to list the presets, so a plugin names its code as text and imports none of it.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Plugin:
    """The entry point's name is the game's. Code is named as `MODULE:NAME`."""

    settings: str
    """A subclass of `GameOptions`, which checks the `[game]` table."""
    make: str
    """`make(target, settings, slots) -> Game`. `target` is what follows the prefix in an adapter's name, else ""."""
    presets: str | None = None
    """A package whose `NAME.toml` files are presets. The first line of each is a comment that describes it."""
    tools: str | None = None
    """A dict of `Tool` by name: the commands of `sparring tool GAME`."""
    simulator: str | None = None
    """`serve(settings, host, port)` for `sparring sim`: a context manager that gives the addresses that it serves."""
    discover_settings: str | None = None
    """`discover(target, settings)`: keys of `[game]` that are found out once, so that all processes of a run agree."""
    exact_exploitability: str | None = None
    """`measure(table, probabilities)`: the exploitability of a policy, or None if the game is too large."""
    extra: str | None = None
    """The extra of sparring that a game which ships with it needs."""
    forms: Mapping[str, str] = field(default_factory=dict)
    """For an adapter, whose games are named `PREFIX:TARGET`: each form of such a name, and what it means."""
    module_in: Callable[[str], str | None] = lambda target: None
    """For an adapter: the module that making the game `target` would import."""
    names_factory: bool = False
    """For an adapter: `target` may be `MODULE:FACTORY`."""


@dataclass(frozen=True)
class Tool:
    """A command that belongs to one game."""

    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], dict[str, Any]]  # its result is what `--json` prints
    describe: Callable[[dict[str, Any]], str]
