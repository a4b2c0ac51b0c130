"""What the trainer must know about a built-in game's settings."""

from typing import ClassVar, Self

from sparring.settings import Settings


class GameOptions(Settings):
    """The base of a built-in game's `GameSettings`."""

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
