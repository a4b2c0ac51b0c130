"""Errors whose message is written for the user, and the handling of those that a game's own code raises."""

import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path

from sparring.core.masking import masked


class SparringError(Exception):
    """An error that the user can fix. The message names the cause and the fix."""


class GameError(SparringError):
    """A game broke the interface: a wrong shape, an empty mask, a value that is not finite."""


class DiskFullError(SparringError):
    """A write failed because the disk is full."""


class FolderMovedError(SparringError):
    """The folder of a live run was moved or deleted."""


class BrokenUpdateError(SparringError):
    """An update failed half way, so its weights must not be saved. The last checkpoint is from before it."""


class DivergedError(BrokenUpdateError):
    """Training produced a value that is not finite."""


class LostLearnerError(BrokenUpdateError):
    """Another learner process has ended."""


class BadMessageError(SparringError):
    """Bytes from another process or machine are not what the protocol allows."""


# Caught around a game's code, so that its `sys.exit()` does not look like success.
GAME_EXCEPTIONS = (Exception, SystemExit)
_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<")
_LONGEST_MESSAGE = 500


class MatchError(GameError):
    """A game raised an exception. If `causes` names slots, the call did step the matches in all other slots."""

    def __init__(self, message: str, causes: Mapping[int, BaseException] | None = None) -> None:
        super().__init__(message)
        self.causes = causes or {}


class BrokenGameError(GameError):
    """Every match of the game raises an exception."""


def is_fatal(error: BaseException) -> bool:
    return isinstance(error, SparringError | MemoryError) and not isinstance(error, MatchError)


def raise_match_errors(causes: Mapping[int, BaseException]) -> None:
    """Raises a `MatchError` for `causes`, the exception of each failed slot, if any. A fatal one is raised as it is."""
    for error in causes.values():
        if is_fatal(error):
            raise error
    for error in causes.values():
        raise MatchError(describe(error), causes) from error


def origin(error: BaseException) -> str:
    """Where the error was raised, as FILE:LINE. It prefers the user's own code to libraries."""
    cause = error.__cause__ if isinstance(error, MatchError) and error.__cause__ else error
    frames = traceback.extract_tb(cause.__traceback__)
    frame = next((frame for frame in reversed(frames) if not frame.filename.startswith(_LIBRARIES)), frames[-1])
    return f"{Path(frame.filename).name}:{frame.lineno}"


def describe(error: BaseException) -> str:
    """The error as one line, with secrets masked."""
    text = masked(str(error))
    if isinstance(error, SparringError):
        return text
    return f"the game raised {type(error).__name__} at {origin(error)}: {' '.join(text.split())[:_LONGEST_MESSAGE]}"
