"""What a package gives sparring to add a game: a `Plugin`, under the entry-point group `sparring.games`.

Every installed plugin is loaded to list the presets, so a plugin names its code as text and imports none of it.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sparring.core.spec import GameSpec


@dataclass(frozen=True)
class Importer:
    """Reads models that another tool trained. A model file may be a program, so an importer gets local files only."""

    suffixes: tuple[str, ...]
    """In lower case, such as ".pt". A file that the user names is offered to each importer that has its suffix."""
    read: str
    """`read(request)`: an `OnnxImport` or an `Agent` for an `ImportRequest`, or None if the file is of another kind."""
    find: str | None = None
    """`find(folder)`: the file to read in a folder that the user names, or None. Reading it must not run it."""


@dataclass(frozen=True)
class CodeInSettings:
    """For a game whose settings can name a user's observation or actions: how an edit of that code is noticed."""

    outputs: str
    """`outputs(table)`: pairs of a key, which begins with that of a setting, and what its code gives by name."""
    code_keys: Mapping[str, str]
    """Each key that may name code, and how a message says that it has changed."""
    size_keys: tuple[str, ...] = ()
    """The other keys that those outputs depend on."""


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
    """`discover(target, settings)`: keys of `[game]` that are detected once, so that all processes of a run agree."""
    exact_exploitability: str | None = None
    """`measure(table, probabilities)`: the exploitability of a policy, or None if the game is too large."""
    importers: tuple[Importer, ...] = ()
    """They are asked in this order, whichever game is to be played."""
    onnx_view: str | None = None
    """`view(stated, inputs, actions, guess=False)`: the `ModelView` in this game of another tool's ONNX model.

    `stated` holds the keys of `[game]` that are known, and a size is None if the model does not show it. `guess` is for
    a model that is already stored in a league: keys that it lacks get defaults. Without this, a game has one view.
    """
    exporters: Mapping[str, str] = field(default_factory=dict)
    """`export(request)` for an `ExportRequest`, by the name that `sparring export --format` takes."""
    code_in_settings: CodeInSettings | None = None
    extra: str | None = None
    """For a game that ships with sparring: the pip extra that it needs."""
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


@dataclass(frozen=True)
class ImportRequest:
    file: Path
    stated: dict[str, Any]  # the `[game]` of the player file, if there is one
    game: dict[str, Any]  # `stated` on top of the game to be played, unless it names another; it may lack a name
    obs_standardizer: Path | Literal[False] | None  # as in the player file


@dataclass(frozen=True)
class OnnxImport:
    """A model that an importer has converted to ONNX."""

    model: bytes
    game: dict[str, Any]  # the game's name, and the keys of the model's view


@dataclass(frozen=True)
class ModelView:
    """The view of a model that another tool trained."""

    table: dict[str, Any]  # keys of `[game]`; only a suggestion while any key is missing
    missing: tuple[str, ...] = ()  # keys that a player file must state, such as `game.observation`
    notes: Mapping[str, str] = field(default_factory=dict)  # by key of `table`: where the owner finds its value


class UnknownViewError(Exception):
    """An importer raises it to have the user fill in a player file. `view.table` must hold the game's name."""

    def __init__(self, view: ModelView) -> None:
        super().__init__(", ".join(view.missing))
        self.view = view


@dataclass(frozen=True)
class ExportRequest:
    model: bytes  # the finished ONNX file, as `--format onnx` writes it
    game: dict[str, Any]  # the `[game]` table of its training; the code that it names is trusted
    spec: GameSpec
    prefixes: dict[str, list[str]]  # by mode, for each seat: the prefix of the tensors of the policy that plays it
    run_id: str | None  # None unless the player is a run or one of its versions
    out: Path
    force: bool  # without it, only files of an earlier export of the same run may be replaced
    teachers: tuple[str, ...] = ()  # the players that it learned from
    name: str = ""  # the user's choices for a bot; "" where there is none
    author: str = ""
    greedy: bool = False  # it is to take its most probable actions
