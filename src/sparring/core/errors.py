"""Errors whose message is written for the user."""

import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path

from sparring.core.masking import masked


class SparringError(Exception):
    """Something the user can put right. The message names the cause and the fix."""


class GameError(SparringError):
    """A game broke the interface: a wrong shape, an empty mask, a value that is not finite."""


class DiskFullError(SparringError):
    """A write found no room."""


class FolderMovedError(SparringError):
    """The folder of a live run is no longer where the trainer began."""


class BrokenUpdateError(SparringError):
    """An update failed half way, so its weights must not be saved. The last checkpoint is from before it."""


class DivergedError(BrokenUpdateError):
    """Training produced a value that is not finite."""


class LostPeerError(BrokenUpdateError):
    """Another learner process has ended."""


class BadMessageError(SparringError):
    """Bytes from another process or machine are not what the protocol allows."""


CAUGHT = (Exception, SystemExit)  # or a game's `sys.exit()` would pass for success
_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<")
_LONGEST_MESSAGE = 500


class MatchError(GameError):
    """A game raised. If `causes` names slots, the same call has played all its other matches."""

    def __init__(self, message: str, causes: Mapping[int, BaseException] | None = None) -> None:
        super().__init__(message)
        self.causes = causes or {}


class BrokenGameError(GameError):
    """Every match raises."""


def is_fatal(error: BaseException) -> bool:
    return isinstance(error, SparringError | MemoryError) and not isinstance(error, MatchError)


def raise_for(causes: Mapping[int, BaseException]) -> None:
    """Call it at the end of a loop over matches, with what each slot raised."""
    for error in causes.values():
        if is_fatal(error):
            raise error
    for error in causes.values():
        raise MatchError(describe(error), causes) from error


def origin(error: BaseException) -> str:
    """FILE:LINE, in the user's own code if the error passed through any."""
    cause = error.__cause__ if isinstance(error, MatchError) and error.__cause__ else error
    frames = traceback.extract_tb(cause.__traceback__)
    frame = next((frame for frame in reversed(frames) if not frame.filename.startswith(_LIBRARIES)), frames[-1])
    return f"{Path(frame.filename).name}:{frame.lineno}"


def describe(error: BaseException) -> str:
    """On one line, and without secrets."""
    text = masked(str(error))
    if isinstance(error, SparringError):
        return text
    return f"the game raised {type(error).__name__} at {origin(error)}: {' '.join(text.split())[:_LONGEST_MESSAGE]}"
