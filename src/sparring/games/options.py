"""What the trainer must know about a game's settings."""

from contextlib import AbstractContextManager
from typing import ClassVar, Self

from sparring.settings import Settings


class GameOptions(Settings):
    """The base of every game's `GameSettings`."""

    # Keys that make a machine write files, open windows or ports, or call servers. A stranger does not get to set
    # them: they are left out of what a worker takes from a run, and of what a loose policy file says.
    local_keys: ClassVar[tuple[str, ...]] = ()
    # Keys that say how one run was fed, such as by callers. A later match of its player does not inherit them.
    run_keys: ClassVar[tuple[str, ...]] = ()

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

    def declared_by_client(self) -> "GameOptions":
        """If the game learns its spec from a client, it waits for that here."""
        return self

    def serve_simulator(self, host: str, port: int | None) -> AbstractContextManager[list[str]] | None:
        """Speaks the game's own protocol from other threads while it is entered, and gives the addresses."""
        return None


class ClientOptions(GameOptions):
    """The base for a game that calls servers, each of which holds one match. With none it has a simulator."""

    local_keys: ClassVar[tuple[str, ...]] = ("servers",)
    run_keys: ClassVar[tuple[str, ...]] = local_keys

    servers: tuple[str, ...] = ()

    def most_matches(self) -> int | None:
        return len(self.servers) or None

    def most_actors(self) -> int | None:
        return len(self.servers) or None

    def share(self, actor: int, actors: int) -> Self:
        return self.model_copy(update={"servers": self.servers[actor::actors]})
