"""Errors whose message is written for the user."""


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
