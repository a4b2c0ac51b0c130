"""Errors whose message is written for the user."""


class SparringError(Exception):
    """Something the user can put right. The message names the cause and the fix."""


class GameError(SparringError):
    """A game broke the interface: a wrong shape, an empty mask, a value that is not finite."""


class DivergedError(SparringError):
    """Training produced a value that is not finite. The last checkpoint is from before that."""


class BadMessageError(SparringError):
    """Bytes from another process or machine are not what the protocol allows."""
