"""What the trainer must know about a game's settings, and checks of the paths in them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BeforeValidator

from sparring.core.errors import SparringError
from sparring.settings import Settings

# What a match is played on. Of a user's own game or a library's, sparring cannot tell what it stands for.
SIMULATOR, REAL_GAME, ENVIRONMENT = "simulator", "real game", "environment"
_ADDRESS = re.compile(r"(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
ONE_OR_MORE = BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)  # for a tuple of texts


class GameOptions(Settings):
    """The base of every game's `GameSettings`."""

    # Keys that make a machine write files, open windows or ports, or call servers. A stranger does not get to set
    # them: they are left out of what a worker takes from a run, and of what a loose policy file says.
    local_keys: ClassVar[tuple[str, ...]] = ()
    # Keys that say how one run was fed, such as by callers. A later match of its player does not inherit them.
    run_keys: ClassVar[tuple[str, ...]] = ()
    # Keys that say what a player sees, what it can do and how often.
    view_fields: ClassVar[tuple[str, ...]] = ()
    # Whether `--init` takes those from its player, over a preset's. Not where they also choose what is played.
    init_keeps_view: ClassVar[bool] = False
    # Keys that do not change who wins a rated match, so that its players need not agree on them.
    training_keys: ClassVar[tuple[str, ...]] = ()
    # The keys of the view that `random` keeps whoever it meets, in a game that supports extra views.
    bot_view: ClassVar[Mapping[str, Any]] = {}
    # For a game that has both a simulator and a real one: the key, and its value as TOML, that choose the simulator.
    simulator_choice: ClassVar[tuple[str, str] | None] = None

    @property
    def view_keys(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(self.view_fields))

    def played_on(self) -> str:
        return ENVIRONMENT

    def settle(self, others: Sequence[Self]) -> dict[str, Any]:
        """Rules that suit players of all these settings, where theirs differ. Their order must not matter."""
        return {}

    def user_code(self) -> tuple[str, ...]:
        """Each `MODULE:NAME` that making the game would import. Checking the settings imports nothing."""
        return ()

    def most_matches(self) -> int | None:
        """That one game can hold at once, such as one for each server."""
        return None

    def most_actors(self) -> int | None:
        """That can share what these settings name."""
        return None

    def share(self, actor: int, actors: int) -> Self:
        """The settings for one of a machine's actors, such as its own servers."""
        return self

    def slots_needed(self) -> int | None:
        """A game that is called needs a slot for each match that may call, however many are wanted."""
        return None

    def listening(self) -> Self | None:
        """The settings under which the game waits for callers. None unless the real game is the client."""
        return None

    def prepare_to_play(self) -> dict[str, str]:
        """Called before this machine plays, to refuse what is unsafe here. Gives what its actors' environment needs."""
        return {}


class ClientOptions(GameOptions):
    """The base for a game that calls servers, each of which holds one match. With none it has a simulator."""

    local_keys: ClassVar[tuple[str, ...]] = ("servers",)
    run_keys: ClassVar[tuple[str, ...]] = local_keys
    simulator_choice: ClassVar[tuple[str, str] | None] = ("servers", "[]")

    servers: tuple[str, ...] = ()

    def played_on(self) -> str:
        return REAL_GAME if self.servers else SIMULATOR

    def most_matches(self) -> int | None:
        return len(self.servers) or None

    def most_actors(self) -> int | None:
        return len(self.servers) or None

    def share(self, actor: int, actors: int) -> Self:
        return self.model_copy(update={"servers": self.servers[actor::actors]})


def with_port(address: str, default_port: int) -> str | None:
    """HOST:PORT for a HOST or a HOST:PORT, and None for any other text."""
    found = _ADDRESS.fullmatch(address.strip())
    port = int(found[2] or default_port) if found else 0
    return f"{found[1].lower()}:{port}" if found and 1 <= port <= 65535 else None


def require_writable_folder(key: str, name: str) -> None:
    """The folder need not exist yet. An empty `name` means that nothing is written."""
    if name:
        folder = Path(name).expanduser().absolute()
        nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise SparringError(f"{key} is {name}, but {nearest} is not a writable folder; choose another")


def require_writable_file(key: str, name: str) -> None:
    path = Path(name).expanduser().absolute()
    target = path if os.path.exists(path) else path.parent
    if name and (os.path.isdir(path) or not os.path.isdir(path.parent) or not os.access(target, os.W_OK)):
        raise SparringError(f"{key} is {name}, which cannot be written; name a file in a folder that exists")
